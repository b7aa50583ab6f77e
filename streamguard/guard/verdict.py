"""The stateless judgement of one preprocessed epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch

from streamguard.guard.bundle import Bundle
from streamguard.messages.decision import Prediction, Reading, Reason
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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def judge(bundle: Bundle, epoch: Array, seed: Sequence[int], shifts: Mapping[str, float]) -> Verdict:
    try:
        scored = bundle.panel.score(torch.from_numpy(epoch[None]), [seed])
    except Exception as error:  # A model or a detector that raises must cost one epoch, not the run.
        return Verdict("error", f"scoring raised {type(error).__name__}: {str(error)[:200]}")
    logits = scored.logits[0].numpy().astype(float)
    scores = {name: score.numpy().astype(float) for name, score in scored.by_detector.items()}
    if broken := [name for name, one in {"the model": logits, **scores}.items() if not np.isfinite(one).all()]:
        return Verdict("error", f"{broken[0]} gave a value that is not finite")
    labels, odds = bundle.config.epochs.labels, np.exp(logits - logits.max())
    prediction = Prediction(labels[logits.argmax()], dict(zip(labels, (odds / odds.sum()).tolist(), strict=True)))
    fused = bundle.fusion.fuse(scores, shifts)
    readings = {name: Reading(scores[name].item(), p.item()) for name, p in fused.detector_p_values.items()}
    p_value = fused.p_value.item()
    reason: Reason = "ok"
    detail = "all checks passed"
    if not p_value > bundle.config.policy.false_reject_budget:
        tail = bundle.fusion.tails[fused.culprit.item()]
        reason = "attack" if tail.is_attack else "low_confidence"
        share = np.floor(1000 * (1 - readings[tail.detector].p_value)) / 10
        detail = f"{tail.detector} {'above' if tail.sign > 0 else 'below'} {share:g}% of calibration"
    return Verdict(reason, detail, prediction, p_value, fused.statistic.item(), readings)
