"""The stateless judgement of one preprocessed epoch."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch

from streamguard.guard.bundle import Bundle
from streamguard.guard.threads import one_thread
from streamguard.messages.decision import Prediction, Reading, Reason
from streamguard.preprocessing.quality import Problem
from streamguard.recordings import Array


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

    @classmethod
    def of(cls, problem: Problem) -> "Verdict":
        return cls(problem.reason, problem.detail, cause=problem.cause)

    def overruled(self, reason: Reason, cause: str, detail: str) -> "Verdict":
        return replace(self, reason=reason, cause=cause, detail=detail)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@one_thread()
def verdict_on(bundle: Bundle, epoch: Array, seed: Sequence[int], shifts: Mapping[str, float]) -> Verdict:
    try:
        scored = bundle.panel.score(torch.from_numpy(epoch[None]), [seed])
    except Exception as error:  # A model or a detector that raises must cost one epoch, not the run.
        return Verdict("error", f"scoring raised {type(error).__name__}: {str(error)[:200]}", cause="exception")
    logits: list[float] = scored.logits.tolist()[0]
    scores = {name: score.item() for name, score in scored.by_detector.items()}
    if broken := [name for name, one in {"the model": sum(logits), **scores}.items() if not math.isfinite(one)]:
        return Verdict("error", f"{broken[0]} gave a value that is not finite", cause="not_finite")
    labels, top = bundle.config.epochs.labels, max(logits)
    odds = [math.exp(logit - top) for logit in logits]
    total = sum(odds)
    prediction = Prediction(labels[logits.index(top)], {n: one / total for n, one in zip(labels, odds, strict=True)})
    fused = bundle.fusion.fuse(scores, shifts)
    readings = {name: Reading(scores[name], p_value) for name, p_value in fused.detector_p_values.items()}
    verdict = Verdict("ok", "all checks passed", prediction, fused.p_value, fused.statistic, readings)
    if fused.p_value > bundle.config.policy.false_reject_budget:
        return verdict
    tail = fused.culprit
    share = math.floor(1000 * (1 - readings[tail.detector].p_value)) / 10
    detail = f"{tail.detector} {'above' if tail.sign > 0 else 'below'} {share:g}% of calibration"
    return verdict.overruled("attack" if tail.is_attack else "low_confidence", tail.detector, detail)
