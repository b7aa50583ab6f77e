"""What the stages make of one epoch, from the judge to the command rule."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.preprocessing.epoching.history import Window
from streamguard.preprocessing.soundness.quality import Problem
from streamguard.witness.witness import WitnessOutput
from streamguard_client.decision import Decision, Leading, Prediction, Proof, Reading, Reason, guarantee_met


def is_waiting(decision: Decision) -> bool:
    """An epoch that only finds the user idle, or a command unfinished, has passed every check. People see no reject."""
    return decision.cause in (Cause.IDLE, Cause.PENDING, Cause.NO_RESPONSE)


@dataclass(frozen=True)
class Demands:
    """What a command rule asks of each single epoch."""

    must_be_clear: bool = True
    """Whether it needs a margin and a proof of its own. A rule that adds up many epochs needs neither."""
    doubt_is_suspicious: bool = True
    """Whether an epoch that is merely unclear counts towards the alarm. Under a rule, many are in ordinary use."""
    idle: tuple[str, ...] = ()
    least_lead: float | None = None
    """Under a stated rate: what the witness's lead must exceed or, with no guarantee, the classifier's."""


@dataclass(frozen=True, eq=False)
class Outputs:
    """The numbers behind a verdict, which rules and checks work on."""

    logits: Sequence[float] = ()
    features: Array | None = None
    """The input of a built-in model's last layer."""
    witness: WitnessOutput | None = None
    lead: float = -math.inf
    """What a stated rate's threshold is compared with."""


@dataclass(frozen=True)
class Verdict:
    """What the classifier and the detectors make of an epoch."""

    reason: Reason
    """`ok` if every check that was made passed."""
    detail: str
    prediction: Prediction | None = None
    p_value: float | None = None
    surprise: float | None = None
    """The fused statistic: about minus the log of `p_value`, but not cut off at the calibration's size."""
    detectors: dict[str, Reading] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    cause: Cause | str | None = None
    """What rejected it: a cause, or a detector's name."""
    proof: Proof | None = None
    channel: str | None = None
    """The one channel that made it `bad_signal`, if there is one."""
    window: Window | None = field(default=None, compare=False, repr=False)
    """None if the epoch's samples never came, or came too late to be judged."""
    outputs: Outputs = field(default=Outputs(), compare=False, repr=False)
    command: str | None = field(default=None, repr=False)
    leading: Leading | None = field(default=None, repr=False)
    """Only a command rule sets these two."""

    @classmethod
    def of(cls, problem: Problem, window: Window | None = None) -> "Verdict":
        return cls(problem.reason, problem.detail, cause=problem.cause, channel=problem.channel, window=window)

    @property
    def is_clean(self) -> bool:
        """Whether nothing was found wrong with it. To be unproven, unsure or idle is no sign of an attack."""
        return self.reason == "ok" or self.cause in (Cause.UNPROVEN, Cause.UNSURE, Cause.IDLE)

    @property
    def accepted_label(self) -> str | None:
        return self.prediction.label if self.prediction and self.reason == "ok" else None

    @property
    def largest_guarantee(self) -> float:
        """Below this guarantee it is accepted: 0 if the witness disagrees, and -1 if a check rejects it."""
        if not (self.is_clean and self.prediction):
            return -1.0
        return guarantee_met(self.proof.radius) if self.proof and self.proof.label == self.prediction.label else 0.0

    def overruled(self, reason: Reason, cause: Cause | str, detail: str) -> "Verdict":
        return replace(self, reason=reason, cause=cause, detail=detail, command=None, leading=None)

    def held(self, cause: Cause, detail: str, leading: Leading | None = None) -> "Verdict":
        """It gives no command. An earlier reject keeps its own cause."""
        if self.reason != "ok":
            return replace(self, leading=leading)
        return replace(self, reason="low_confidence", cause=cause, detail=detail, leading=leading)

    def giving(self, command: str, detail: str) -> "Verdict":
        """It completes a command that has been building up."""
        return replace(self, command=command, detail=detail, leading=Leading(command, 1.0))

    def to_dict(self) -> dict[str, Any]:
        facts = asdict(replace(self, window=None, outputs=Outputs()))
        return {key: value for key, value in facts.items() if key not in ("window", "outputs", "command", "leading")}


def unsure_detail(label: str, lead: float, least_lead: float) -> str:
    return f"{label} leads by {lead:.3g}, and the stated rate needs more than {least_lead:.3g}"
