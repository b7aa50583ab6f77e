"""The stateless judgement of one preprocessed epoch."""

import math
from collections.abc import Mapping, Sequence

import torch

from streamguard.guard.bundle import Bundle
from streamguard.guard.threads import one_thread
from streamguard.guard.verdict import UNPROVEN, Verdict
from streamguard.recordings import Array
from streamguard_client.decision import Prediction, Proof, Reading


@one_thread()
def verdict_on(
    bundle: Bundle, epoch: Array, seed: Sequence[int], shifts: Mapping[str, float], proof: Proof | None
) -> Verdict:
    labels = bundle.config.epochs.labels
    try:
        scored = bundle.panel.score(torch.from_numpy(epoch[None]), [seed])
        logits: list[float] = scored.logits.reshape(len(labels)).tolist()
        scores = {name: float(score.item()) for name, score in scored.by_detector.items()}
    except (Exception, SystemExit) as error:  # A model or a detector that fails must cost one epoch, not the run.
        return Verdict("error", f"scoring raised {type(error).__name__}: {str(error)[:200]}", cause="exception")
    if broken := [name for name, one in {"the model": sum(logits), **scores}.items() if not math.isfinite(one)]:
        return Verdict("error", f"{broken[0]} gave a value that is not finite", cause="not_finite")
    probabilities = dict(zip(labels, bundle.odds.probabilities(logits), strict=True))
    prediction = Prediction(labels[logits.index(max(logits))], probabilities)
    fused = bundle.fusion.fuse(scores, shifts)
    readings = {name: Reading(scores[name], p_value) for name, p_value in fused.detector_p_values.items()}
    verdict = Verdict("ok", "all checks passed", prediction, fused.p_value, fused.statistic, readings, proof=proof)
    if fused.p_value > bundle.config.policy.false_reject_budget:
        return _if_proven(verdict, prediction.label, bundle.config.policy.guarantee) if proof else verdict
    tail = fused.culprit
    share = math.floor(1000 * (1 - readings[tail.detector].p_value)) / 10
    detail = f"{tail.detector} {'above' if tail.sign > 0 else 'below'} {share:g}% of calibration"
    return verdict.overruled("attack" if tail.is_attack else "low_confidence", tail.detector, detail)


def _if_proven(verdict: Verdict, label: str, guarantee: float) -> Verdict:
    proof = verdict.proof
    assert proof is not None
    if proof.guarantees(label, guarantee):
        return verdict
    if proof.label != label:
        return verdict.overruled(
            "low_confidence", UNPROVEN, f"the classifier says {label}, but the witness {proof.label}"
        )
    detail = f"{label} is proven to a radius of {proof.radius:.3g}, and the guarantee needs {guarantee / 2:g}"
    return verdict.overruled("low_confidence", UNPROVEN, detail)
