"""Where a bundle comes from, and how its last check went."""

import datetime
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from streamguard.config.settings import Rate, Section


class Tally(Section):
    """The cues of one class."""

    cues: int
    accepted: int
    right: int
    accuracy: float | None
    """Of the accepted ones."""
    low: float | None
    high: float | None


class CommandTally(Section):
    """What the device would have got after warm-up: commands, after the rule and any threshold."""

    attempts: int
    """Cues or selections in which the user wanted a command."""
    right: int
    """Those that gave it, and no other."""
    wrong: int
    """Those that gave another."""
    undecided: int
    false_at_rest: int
    rest_minutes: float

    @classmethod
    def of(cls, gave_wanted: ArrayLike, gave_other: ArrayLike, false_at_rest: int = 0, rest_minutes: float = 0) -> Self:
        """The one definition of right, wrong and undecided, from two flags for each attempt."""
        wanted, other = np.asarray(gave_wanted, bool), np.asarray(gave_other, bool)
        return cls(
            attempts=len(wanted),
            right=int((wanted & ~other).sum()),
            wrong=int(other.sum()),
            undecided=int((~wanted & ~other).sum()),
            false_at_rest=false_at_rest,
            rest_minutes=round(rest_minutes, 3),
        )


class Rates(Section):
    """The stated rates, and what the check makes of them."""

    risk: float | None
    false_per_hour: float | None
    threshold: float | None
    """The lead that a command needs. Null if the check cannot support the rates."""
    attempts: int
    """Those that the threshold rests on, warm-up's included."""
    wrong_share: float | None = None
    """Of the commands sent: the share to expect to be wrong."""
    more_attempts: int = 0
    more_rest_minutes: float = 0.0
    """What is still to be recorded."""
    could_risk: float | None = None
    could_false_per_hour: float | None = None
    """If the rates cannot be met: the least that could."""


class Check(Section):
    """Whether the decoder works on a user: what `streamguard verify` prints."""

    verdict: Literal["go", "no_go", "too_few"]
    why: str
    cause: str | None = None
    """The likely cause of a no-go: `bad_channel`, `bad_signal`, `rank`, `reference`, `delay`, `mirrored`,
    `one_class` or `changed`."""
    hint: str | None = None
    """The same in a sentence, with what to do."""
    channel: str | None = None
    """The one that is to blame for `bad_channel`."""
    delay_s: float | None = None
    """For `delay`: the `epochs.delay_s` that fits."""
    date: datetime.date
    recorded_at: float | None = None
    """The Unix time from which its age counts: when its oldest EEG was recorded, or else first met."""
    data: Literal["real", "synthetic"]
    cues: int
    accepted: int
    accuracy: float | None
    """The mean over classes of the accepted commands' accuracy."""
    low: float | None
    high: float | None
    """Each a one-sided 95% bound."""
    needed: float
    classes: dict[str, Tally]
    """This and the figures above count each cue's epochs, before any command rule or threshold."""
    commands: CommandTally | None = None
    rates: Rates | None = None

    @property
    def summary(self) -> str:
        return f"{self.verdict.replace('_', '-')} on {self.date}: {self.why}" + (f"; {self.hint}" if self.hint else "")


class Provenance(Section):
    sfreq: Rate
    """The rate of the calibration recording, which `load` assumes of a source."""
    synthetic: bool
    trained_on: tuple[str, ...]
    """Fingerprints, so that the commands can tell when they are given the same data again."""
    calibrated_on: tuple[str, ...]
    calibration_s: float
    fitted: datetime.date | None = None
    calibrated: datetime.date | None = None
    parent: str | None = None
    """The checksum of the bundle that this one was made from."""
    rank: int | None = None
    """Of the signal that the model was fitted on."""
    adapted: bool = False
    last_check: Check | None = None
    rounds: tuple[int, ...] = ()
    """Digests of the stimulus in the recordings of `fit`, by which a guard notices one that comes again."""

    @property
    def data(self) -> str:
        return "synthetic" if self.synthetic else "real"

    @property
    def failure(self) -> str | None:
        """The last check, if it failed."""
        check = self.last_check
        return f"the last check was {check.summary}" if check and check.verdict == "no_go" else None

    def use_of(self, fingerprint: str) -> Literal["fitted", "calibrated"] | None:
        """What the guard has already done with a recording."""
        return (
            "fitted" if fingerprint in self.trained_on else "calibrated" if fingerprint in self.calibrated_on else None
        )
