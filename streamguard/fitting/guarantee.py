"""Giving a fitted guard its witness, and measuring it on the trials that were held out."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from streamguard.bundle import Bundle
from streamguard.bundle.scorecard import Scorecard
from streamguard.config import StreamGuardError, StreamGuardWarning, revised
from streamguard.config.progress import Progress
from streamguard.fitting.examples import Example, thinned
from streamguard.fitting.witness import Search, beats_chance, find_witness
from streamguard.guard.scoring import Scorer
from streamguard.models.builtin import own_witness
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.rules.verdict import Demands
from streamguard.witness.witness import Prover, Witness

_MOST_SCORED = 1000
_LEAST_TRIALS = 20
"""Fewer cannot show that a classifier which is its own witness proves nothing."""


def with_guarantee(
    bundle: Bundle, prepared: Sequence[Prepared], held_out: Sequence[Example], seed: int, progress: Progress
) -> Bundle:
    """`bundle` has no witness yet. `prepared` are the recordings, each with its own baseline."""
    config, held_out = bundle.config, thinned(held_out, _MOST_SCORED)
    if not config.policy.guarantee:
        return replace(bundle, scorecard=score(bundle, held_out, seed, lambda _: None))
    witness = own = own_witness(bundle.panel.classifier)
    # A plainly trained model is right from too near the edge, so a witness beside it keeps more.
    if own and own.epsilon and config.witness.kind in ("auto", own.decoder.name):
        card = score(bundle, held_out, seed, lambda _: own)
        proven = set(card.predicted[card.affords > config.policy.guarantee])
        is_useless = len(card) >= _LEAST_TRIALS and len(proven) < min(len(set(card.labels)), 2)
        failure = "the model proves it for no class but one, at most" if is_useless else None
    else:
        search = find_witness(config, bundle.panel.classifier, prepared, seed, progress)
        card = score(bundle, held_out, seed, search.best.for_example if search.best else lambda _: None)
        witness, failure = search.witness, _failure(search, card)
    if not failure:
        return replace(bundle, witness=witness, scorecard=card)
    message = f"no witness works on these data at a guarantee of {config.policy.guarantee:g}: {failure}"
    if config.witness.required:
        raise StreamGuardError(f"{message}. Lower policy.guarantee, give more data, or set it to 0 to go without")
    warnings.warn(f"{message}. This guard has NO guarantee, only its detectors", StreamGuardWarning, stacklevel=3)
    return replace(bundle, config=revised(config, policy={"guarantee": 0.0}), scorecard=card)


def score(
    bundle: Bundle, examples: Sequence[Example], seed: int, witness_for: Callable[[Example], Witness | None]
) -> Scorecard:
    """Each epoch by itself, with no drift and no alarm."""

    @cache
    def scorer(witness: Witness | None, sfreq: float) -> Scorer:
        return Scorer(bundle, Prover(witness, bundle.baseline, sfreq) if witness else None, Demands())

    trials, classes = [], bundle.config.epochs.labels
    for one in examples:
        judge = scorer(witness_for(one), one.prepared.recording.sfreq)
        verdict = judge(one.prepared.window(one.start), (seed, one.start), {})
        trials.append(
            (classes[one.label], verdict.prediction.label if verdict.prediction else None, verdict.largest_guarantee)
        )
    return Scorecard.of(classes, trials)


def _failure(search: Search, card: Scorecard) -> str | None:
    best = search.best
    if best is None or search.witness is None:
        return "none can read these epochs, or they are too few or all of one class"
    if not best.proves_commands:
        return f"the best, {best.kind}, would let through almost no command, or those of one class only"
    if best.beats_chance:
        return None
    said = f"the best witness, {best.kind}, is no better than chance ({best.accuracy:.0%} on held-out trials)"
    if not search.is_labelled or beats_chance(card.labels, card.predicted):
        return f"{said}, so it would veto the classifier at random"
    warnings.warn(f"{said}, and nor is the classifier", StreamGuardWarning, stacklevel=4)
    return None
