"""What a paradigm is. Code elsewhere asks one for what it needs, and never which one it is.

The defaults are those of a BCI in which each cue is an attempt, and the classifier's classes are the commands.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.odds import Odds
from streamguard.config import Config, StreamGuardError, revised
from streamguard.config.settings import CommandSettings
from streamguard.paradigms.intentions import Intention, Labelled
from streamguard.preprocessing.epoching.cues import labelled_cues, texts_of
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.recordings import Event, Recording
from streamguard.rules.dwell import Dwell
from streamguard.rules.rule import Rule
from streamguard.witness.registry import DECODERS
from streamguard.witness.witness import Witness


@dataclass(frozen=True)
class Rest:
    """A check's rest, in the stretches on which `false_per_hour` is bounded. Arrays hold places of epochs."""

    stretches: Sequence[Array]
    series: Sequence[int]
    """For each stretch. Those of one series share no sample."""
    stretch_s: float
    remnants: Sequence[Array] = ()
    """Too short to count as a stretch, though a command in one is still wrong."""
    attempts: Sequence[Array] = ()
    """The cues to rest, for which a risk must hold too."""


class Stimulus(Protocol):
    """What an attacker who forges the brain's responses must know of the screen."""

    @property
    def round_size(self) -> int:
        """How many cues are drawn together."""

    @property
    def symbol_onsets(self) -> Array:
        """Where each symbol of a cue begins in its epoch. A flash is one symbol."""

    @property
    def lit_class(self) -> int:
        """The classifier's output for a symbol that lights the watched item."""

    @property
    def log_odds_for_bet(self) -> float:
        """The log odds that make a small bet, over that bet."""

    def response(self, marker: str, item: str) -> Array:
        """(symbols,): how a user who looks at the item answers this cue."""

    def shows_in_eeg(self, response: Array) -> Array:
        """(symbols,): the symbols that the watched item's response gives away for all items."""

    def guess(self, random: np.random.Generator) -> list[str]:
        """The markers of a round that might be shown."""


class Paradigm:
    attempts_name: ClassVar[str] = "cues"
    rest_name: ClassVar[str] = "rest"
    least_attempts: ClassVar[int] = 10
    """For a verdict on its commands."""
    hears_markers: ClassVar[bool] = True
    """Whether a running guard needs them."""
    classes_are_commands: ClassVar[bool] = True
    witness_kinds: ClassVar[tuple[str, ...]] = tuple(DECODERS)
    delay_step_s: ClassVar[float | None] = 0.016
    """How finely a screen's delay is searched for. None if no delay matters."""
    why_not_adapted: ClassVar[str | None] = None

    def __init__(self, config: Config) -> None:
        self.config = config

    @classmethod
    def is_asked_for(cls, config: Config) -> bool:
        raise NotImplementedError

    # In a running guard.

    @property
    def rule(self) -> type[Rule]:
        return Dwell if self.config.commands.is_self_paced else Rule

    @property
    def combines_epochs(self) -> bool:
        """Whether a command is more than an accepted epoch."""
        return self.rule is not Rule

    def is_cue(self, text: str) -> bool:
        """Whether this marker begins an epoch."""
        return text in self.config.epochs.markers

    @property
    def cue_names(self) -> str:
        """For a message that says what was expected."""
        return ", ".join(self.config.epochs.markers)

    @property
    def epoch_spacing_s(self) -> float:
        """The least time from one epoch to the next, where that is short enough to matter."""
        return math.inf

    @property
    def guaranteed(self) -> str:
        """What a guarantee keeps from being turned into another."""
        return "window's accepted class" if self.config.commands.dwell_s else "accepted command"

    def check_witness(self, witness: Witness | None) -> None:
        if witness and witness.decoder.name not in self.witness_kinds:
            kind = self.witness_kinds[0]
            raise StreamGuardError(
                f"{self.attempts_name} need a {kind} witness, and this guard's is {witness.decoder.name}; "
                f'fit it with witness.kind = "{kind}"'
            )

    # In a recording.

    def cues(self, recording: Recording) -> list[Event]:
        """Those that a running guard would hear, each with its class as the marker."""
        return labelled_cues(self.config, recording)

    def intentions(self, recording: Recording, cues: Sequence[Event]) -> list[Intention]:
        """One for each attempt, labelled or not. `cues` are some of `self.cues(recording)`, in order."""
        idle, times = self.config.commands.idle, self.cue_times(recording, cues)
        return [
            self.intention(times, range(row, row + 1), cue.marker, cue.marker in idle) for row, cue in enumerate(cues)
        ]

    def intention(self, cue_times: Array, rows: range, label: str, is_idle: bool) -> Intention:
        """It lasts from the first of these cues until the last one's epochs end."""
        end = cue_times[rows[-1]] + self.config.epochs.reach_s
        return Intention(start=cue_times[rows[0]], end=end, label=label, idle=is_idle, rows=rows)

    @staticmethod
    def cue_times(recording: Recording, cues: Sequence[Event]) -> Array:
        return recording.times()[[cue.sample for cue in cues]]

    def labelled(self, recording: Recording, cues: Sequence[Event] | None = None) -> Labelled:
        """With the attempts whose aim the recording gives. By default of all its cues."""
        cues = self.cues(recording) if cues is None else cues
        return Labelled(recording, cues, [one for one in self.intentions(recording, cues) if one.label])

    # For fitting.

    def training_cues(self, recording: Recording) -> list[Event]:
        """For training, a recording may do that a guard could not run on."""
        return labelled_cues(self.config, recording)

    def check_labels(self, recording: Recording) -> None:
        """Refuses a recording that nothing could be trained on."""
        markers = self.config.epochs.markers
        if not texts_of(self.config, recording) & set(markers):
            raise StreamGuardError(
                f"{recording.name} has none of the markers {', '.join(markers) or '(none are set)'}; "
                f"it has {recording.some_markers}. Set epochs.markers in the config"
            )

    def check_cues(self, recording: Recording) -> None:
        """Refuses a recording whose markers show that a guard for a trained model would hear no cue."""

    def never_judges(self, prepared: Prepared, starts: Sequence[int]) -> Array:
        """For windows that begin at these samples: whether each is of a kind that is no epoch of this guard."""
        return np.zeros(len(starts), bool)

    def examples_for_odds(self, is_witness: bool) -> int:
        """On how many examples the model is trained again, with odds from cross-validation. 0 for not at all."""
        return 0

    def rounds(self, recording: Recording) -> Iterator[list[str]]:
        """The markers of each round of its stimulus."""
        return iter(())

    def speed_sentence(self, odds: Odds) -> str:
        return "`streamguard evaluate` measures how long a command takes."

    # For a check.

    def by_epochs(self) -> Config:
        """The settings under which each epoch of a cue is a command of its own.

        A threshold belongs to the rule that it was set under, so a guard that had another goes without.
        """
        return plain_config(self.config, hop_s=None) if self.combines_epochs else self.config

    def decoder_can_be_scored(self) -> bool:
        """Whether each cue has a class that the classifier should name."""
        return True

    def for_check(self, recording: Recording, spacing_s: float) -> Labelled:
        """With what has no label as rest, where rest counts. Its cues then come `spacing_s` apart."""
        raise NotImplementedError

    def rest_of(self, rests: Sequence[Array], spacing_s: float) -> Rest:
        """From the epochs of each attempt in which the user rested."""
        return Rest(rests, [0] * len(rests), spacing_s, attempts=rests)

    @property
    def commands_in_rest(self) -> int:
        """The most that one stretch of rest can give."""
        return len(self.config.epochs.starts_s)

    @property
    def series_of_rest(self) -> int:
        return 1

    @property
    def rest_assumption(self) -> str:
        return f"the rate holds while {self.attempts_name} come no faster than in the check"

    # For an attacker.

    def stimulus(self) -> Stimulus:
        raise StreamGuardError("this attack takes over selections, so it needs a speller or coded lights")

    def lit(self, cues: Sequence[Event]) -> Array | None:
        """(cues, items): 1 where a cue lights an item. None if the cues are the commands themselves."""
        return None

    def targets(self, owned: Sequence[Array], intentions: Sequence[Intention]) -> list[Array]:
        """The trials for each try at a whole command: at rest, if there is any. `owned` are each intention's."""
        at_rest = [rows for rows, intention in zip(owned, intentions, strict=True) if intention.idle]
        return at_rest or list(owned)


def plain_config(config: Config, hop_s: float | None) -> Config:
    """Each epoch by itself, on cues or on sliding windows."""
    no_rates = {"risk": None, "false_per_hour": None}
    return revised(config, epochs={"hop_s": hop_s}, commands=CommandSettings().model_dump(), policy=no_rates)
