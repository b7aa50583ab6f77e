"""What the judge makes of one epoch."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from streamguard.causes import Cause
from streamguard.preprocessing.soundness.quality import Problem
from streamguard_client.decision import Decision, Prediction, Proof, Reading, Reason


def is_waiting(decision: Decision) -> bool:
    """An epoch that only finds the user idle, or a command unfinished, has passed every check. People see no reject."""
    return decision.cause in (Cause.IDLE, Cause.PENDING)


@dataclass(frozen=True)
class Verdict:
    """What the classifier and the detectors make of an epoch. It is never a command."""

    reason: Reason
    """`ok` if every check that was made passed."""
    detail: str
    prediction: Prediction | None = None
    p_value: float | None = None
    surprise: float | None = None
    """The fused statistic: about minus the log of `p_value`, but not cut off at the calibration's size."""
    detectors: dict[str, Reading] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)
    cause: str | None = None
    """One word for what rejected it."""
    proof: Proof | None = None
    channel: str | None = None
    """The one channel that made it `bad_signal`, if there is one."""

    @property
    def is_clean(self) -> bool:
        """Whether nothing was found wrong with it. To be unproven, unsure or idle is no sign of an attack."""
        return self.reason == "ok" or self.cause in (Cause.UNPROVEN, Cause.UNSURE, Cause.IDLE)

    @classmethod
    def of(cls, problem: Problem) -> "Verdict":
        return cls(problem.reason, problem.detail, cause=problem.cause, channel=problem.channel)

    def overruled(self, reason: Reason, cause: str | None, detail: str) -> "Verdict":
        return replace(self, reason=reason, cause=cause, detail=detail)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
