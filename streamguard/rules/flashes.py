"""What every rule knows of a speller whose flashes each light some of its items."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.odds import Odds
from streamguard.config import Config
from streamguard.guard.scoring import Demands
from streamguard.preprocessing.epoching.cues import cues_among, flashes_in, is_cue, labelled_cues, texts_of
from streamguard.recordings import Event, Recording
from streamguard.rules.borders import selections
from streamguard.rules.rule import Attempt, Rule
from streamguard_client.decision import Prediction


class Flashing(Rule):
    selects = True
    witness_kinds = ("waveform",)

    def __init__(self, config: Config, odds: Odds | None = None, least_lead: float | None = None) -> None:
        super().__init__(config, odds, least_lead)
        self._settings = settings = config.commands
        self._items = settings.selectable
        self._rows = {marker: row for row, marker in enumerate(settings.flashes)}
        self._lit = np.array([[item in lit for item in self._items] for lit in settings.flashes.values()], float)
        """(flash markers, items): 1 where the flash lights the item."""
        (self._nontarget,) = set(config.epochs.labels) - {settings.target}
        target = config.epochs.labels.index(settings.target)
        self._neutral = self._odds.neutral(target, 1 - target)

    @property
    def demands(self) -> Demands:
        """One flash is seldom clear, and need not be: its probability says how little it counts."""
        return Demands(must_be_clear=False, doubt_is_suspicious=False)

    def cues(self, recording: Recording) -> list[Event]:
        """Each flash, with its class as the marker and the flash as the code."""
        target = self._settings.target
        targets = {one.sample for one in labelled_cues(self.config, recording) if one.marker == target}
        reach = int(self.config.epochs.cue_gap_s * recording.sfreq)
        flashes = []
        texts = {text for text in texts_of(self.config, recording) if is_cue(self.config, text)}
        for one in cues_among(texts, self.config, recording):
            is_target = not targets.isdisjoint(range(one.sample - reach, one.sample + reach + 1))
            flashes.append(Event(one.sample, target if is_target else self._nontarget, one.marker))
        return flashes

    def training_cues(self, recording: Recording) -> list[Event]:
        """Where a file marks only the targets, the other flashes are non-targets."""
        cues = labelled_cues(self.config, recording)
        return self.cues(recording) if {one.marker for one in cues} == {self._settings.target} else cues

    def attempts(self, recording: Recording, cues: Sequence[Event]) -> list[Attempt]:
        """The wanted item is the one that the targets light. A file with no target does not say what was wanted."""
        is_target = np.array([cue.marker == self._settings.target for cue in cues])
        agreement = (2 * is_target - 1)[:, None] * self.lit(cues)
        attempts = []
        for rows in selections(self.config, recording, cues):
            wanted = self._items[int(agreement[rows].sum(0).argmax())] if is_target.any() else None
            attempts.append(Attempt(rows, wanted, is_idle=not is_target[rows].any()))
        return attempts

    def lit(self, cues: Sequence[Event]) -> Array:
        return np.array([self._lit[self._rows_of(cue.code)].sum(0) for cue in cues]).reshape(-1, len(self._items))

    @property
    def round_size(self) -> int:
        return len(self._rows)

    def response(self, text: str, item: str) -> Array:
        return np.array([float(any(item in self._settings.flashes[one] for one in flashes_in(self.config, text)))])

    def guess(self, random: np.random.Generator) -> list[str]:
        return list(map(str, random.permutation(list(self._rows))))

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self._items

    def _rows_of(self, marker: str | None) -> list[int]:
        """In `_lit`. No two of them share an item."""
        return [self._rows[one] for one in flashes_in(self.config, marker or "")]

    def _log_odds(self, prediction: Prediction) -> float:
        """Of the flash being a target, against one that says nothing."""
        lit = prediction.probabilities[self._settings.target] + 1e-300
        unlit = prediction.probabilities[self._nontarget] + 1e-300
        return float(np.log(lit / unlit)) - self._neutral
