"""A P300 speller: each flash lights some of the items, and the classifier tells targets from the others."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.markers.flashes import FlashMatrix
from streamguard.paradigms.intentions import UNLABELLED, Intention
from streamguard.paradigms.selections import Selections
from streamguard.preprocessing.epoching.cues import labelled_cues
from streamguard.recordings import Event, Recording
from streamguard.rules.rule import Rule
from streamguard.rules.secret.grid import SecretGrid
from streamguard.rules.selection import Selecting

_MOST_FLASHES = 5000


class Speller(Selections):
    witness_kinds = ("waveform",)

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._settings = config.commands
        self._flashes = FlashMatrix(config.commands)

    @classmethod
    def is_asked_for(cls, config: Config) -> bool:
        return bool(config.commands.flashes)

    @property
    def rule(self) -> type[Rule]:
        return SecretGrid if self._settings.secret else Selecting

    def is_cue(self, text: str) -> bool:
        return bool(self._flashes.rows(text))

    @property
    def cue_names(self) -> str:
        return ", ".join(self._settings.flashes)

    @property
    def epoch_spacing_s(self) -> float:
        return 2 * self.config.epochs.cue_gap_s

    def cues(self, recording: Recording) -> list[Event]:
        """Each flash, with its class as the marker and the flash as the code."""
        self._check_layout(recording)
        target, nontarget = self._settings.target, self.config.epochs.labels[1 - self.lit_class]
        targets = {one.sample for one in labelled_cues(self.config, recording) if one.marker == target}
        reach = int(self.config.epochs.cue_gap_s * recording.sfreq)
        flashes = []
        for one in self.heard_cues(recording):
            is_target = not targets.isdisjoint(range(one.sample - reach, one.sample + reach + 1))
            flashes.append(Event(one.sample, target if is_target else nontarget, one.marker))
        return flashes

    def _check_layout(self, recording: Recording) -> None:
        """Under a wrong layout, what was wanted and what was given are wrong alike, and no score would show it."""
        own, stated = (
            {code: set(lit) for code, lit in one.items()} for one in (self._settings.flashes, recording.flashes)
        )
        shared = set().union(*own.values()) & set().union(*stated.values())
        for code in own.keys() & stated.keys() if 2 * len(shared) > len(self._settings.selectable) else ():
            if own[code] & shared != stated[code] & shared:
                raise StreamGuardError(
                    f"by the header of {recording.name}, flash {code} lit {' '.join(recording.flashes[code])}, but "
                    f"commands.flashes says {' '.join(self._settings.flashes[code])}; draft it again with "
                    "`streamguard init`"
                )

    def intentions(self, recording: Recording, cues: Sequence[Event]) -> list[Intention]:
        """The wanted item is the one that the targets light. A file with no target does not say what was wanted."""
        is_target = np.array([cue.marker == self._settings.target for cue in cues])
        agreement = (2 * is_target - 1)[:, None] * self.lit(cues)
        times, intentions = self.cue_times(recording, cues), []
        for rows in self.selections(recording, cues):
            wanted = self._settings.selectable[int(agreement[rows].sum(0).argmax())] if is_target.any() else UNLABELLED
            intentions.append(self.intention(times, rows, wanted, is_idle=not is_target[rows].any()))
        return intentions

    def training_cues(self, recording: Recording) -> list[Event]:
        """Where a file marks only the targets, the other flashes are non-targets."""
        cues = labelled_cues(self.config, recording)
        return self.cues(recording) if {one.marker for one in cues} == {self._settings.target} else cues

    def examples_for_odds(self, is_witness: bool) -> int:
        """Only a witness trains quickly enough."""
        return _MOST_FLASHES if is_witness else 0

    def lit(self, cues: Sequence[Event]) -> Array:
        return np.array([self._flashes.lit(cue.code) for cue in cues]).reshape(-1, len(self._settings.selectable))

    # As a stimulus.

    @property
    def round_size(self) -> int:
        return len(self._settings.flashes)

    @property
    def symbol_onsets(self) -> Array:
        return np.zeros(1, int)

    @property
    def lit_class(self) -> int:
        return self.config.epochs.labels.index(self._settings.target)

    @property
    def log_odds_for_bet(self) -> float:
        return 1.0

    def response(self, marker: str, item: str) -> Array:
        return np.array([self._flashes.lit(marker) @ np.equal(self._settings.selectable, item)])

    def shows_in_eeg(self, response: Array) -> Array:
        """The watched item's flashes, whose responses are large."""
        return response > 0

    def guess(self, random: np.random.Generator) -> list[str]:
        return list(map(str, random.permutation(list(self._settings.flashes))))
