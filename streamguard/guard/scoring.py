"""The stateless judgement of one preprocessed epoch, by the model, the detectors and the witness."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.causes import Cause
from streamguard.detectors.fusion import Fused
from streamguard.detectors.panel import Scores
from streamguard.guard.alarm import CLEAN_SURPRISE
from streamguard.models.builtin import BuiltIn
from streamguard.models.frozen.base import FrozenForward
from streamguard.preprocessing.epoching.history import Window
from streamguard.rules.verdict import Demands, Outputs, Verdict, unsure_detail
from streamguard.witness.witness import Prover, WitnessOutput
from streamguard_client.decision import Prediction, Proof, Reading, guarantee_met


class Scorer:
    def __init__(self, bundle: Bundle, prover: Prover | None, demands: Demands) -> None:
        self._bundle = bundle
        self._prover = prover
        self._demands = demands
        classifier = bundle.panel.classifier
        self._is_own_witness = bool(
            prover and isinstance(classifier, BuiltIn) and classifier.is_same_as(prover.witness)
        )

    def __call__(self, window: Window, seed: Sequence[int], shifts: Mapping[str, float]) -> Verdict:
        """`shifts` says how far each drifting detector has moved since calibration."""
        labels = self._bundle.config.epochs.labels
        try:
            scored = self._bundle.panel.score_one(window.epoch, seed)
            logits: list[float] = scored.logits.reshape(len(labels)).tolist()
            scores = {name: float(score.item()) for name, score in scored.by_detector.items()}
        except (Exception, SystemExit) as error:  # A model or a detector that fails must cost one epoch, not the run.
            detail = f"scoring raised {type(error).__name__}: {str(error)[:200]}"
            return Verdict("error", detail, cause=Cause.EXCEPTION, window=window)
        if broken := [name for name, one in {"the model": sum(logits), **scores}.items() if not math.isfinite(one)]:
            detail = f"{broken[0]} gave a value that is not finite"
            return Verdict("error", detail, cause=Cause.NOT_FINITE, window=window)

        probabilities = dict(zip(labels, self._bundle.odds.probabilities(logits), strict=True))
        prediction = Prediction(labels[logits.index(max(logits))], probabilities)
        fused = self._bundle.fusion.fuse(scores, shifts)
        readings = {name: Reading(scores[name], p_value) for name, p_value in fused.detector_p_values.items()}
        witnessed = self._witnessed(window, scored)
        proof = None
        if self._prover and witnessed and self._demands.must_be_clear:
            proof = self._prover.prove(witnessed, window.index, window.clearance_sd)
        if witnessed and self._bundle.config.policy.guarantee:
            lead = _top_lead(witnessed.logits.tolist()) - witnessed.doubt
        else:
            lead = _top_lead(logits)
        features = scored.forward.activations.features if isinstance(scored.forward, FrozenForward) else None
        verdict = Verdict(
            reason="ok",
            detail="all checks passed",
            prediction=prediction,
            p_value=fused.p_value,
            surprise=fused.statistic,
            detectors=readings,
            proof=proof,
            window=window,
            outputs=Outputs(logits, features, witnessed, lead),
        )
        return self._checked(verdict, prediction.label, fused, lead)

    def _witnessed(self, window: Window, scored: Scores) -> WitnessOutput | None:
        if self._prover is None:
            return None
        if self._is_own_witness and isinstance(scored.forward, FrozenForward):
            projections: Array | None = scored.forward.activations.projections
            assert projections is not None
            return self._prover.output(window.epoch, projections[None], scored.logits[0])
        return self._prover.read(window.filtered)

    def _checked(self, verdict: Verdict, label: str, fused: Fused, lead: float) -> Verdict:
        """The first check that fails gives the cause."""
        policy, demands = self._bundle.config.policy, self._demands
        is_flagged = fused.p_value <= policy.false_reject_budget
        is_attack = is_flagged and fused.culprit.is_attack
        if is_attack:
            verdict = verdict.overruled("attack", fused.culprit.detector, _flag_detail(fused))
        elif label in demands.idle:
            verdict = verdict.overruled("low_confidence", Cause.IDLE, f"the user is idle ({label})")
        elif is_flagged and demands.must_be_clear:
            verdict = verdict.overruled("low_confidence", fused.culprit.detector, _flag_detail(fused))
        elif verdict.proof and not verdict.proof.guarantees(label, policy.guarantee):
            verdict = verdict.overruled(
                "low_confidence", Cause.UNPROVEN, _proof_detail(verdict.proof, label, policy.guarantee)
            )
        elif demands.least_lead is not None and not lead > demands.least_lead:
            verdict = verdict.overruled("low_confidence", Cause.UNSURE, unsure_detail(label, lead, demands.least_lead))
        is_doubtful = not is_attack and (is_flagged or verdict.reason != "ok")
        # A user at rest is often unlike any class. That is no attack, and an attack that shows rest moves nothing.
        if label in demands.idle or (is_doubtful and not demands.doubt_is_suspicious):
            verdict = replace(verdict, surprise=min(fused.statistic, CLEAN_SURPRISE))
        return verdict


def _top_lead(logits: list[float]) -> float:
    second, first = sorted(logits)[-2:]
    return first - second


def _flag_detail(fused: Fused) -> str:
    tail = fused.culprit
    share = math.floor(1000 * (1 - fused.detector_p_values[tail.detector])) / 10
    return f"{tail.detector} {'above' if tail.sign > 0 else 'below'} {share:g}% of calibration"


def _proof_detail(proof: Proof, label: str, guarantee: float) -> str:
    if proof.label != label:
        return f"the classifier says {label}, but the witness {proof.label}"
    return f"{label} is proven for only {math.floor(100 * guarantee_met(proof.radius) / guarantee)}% of the guarantee"
