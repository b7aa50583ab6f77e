"""What `fit` reports of a guard, from every cue: each is scored by a model and a witness that never met it."""

from collections.abc import Sequence

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.scorecard import Scorecard
from streamguard.config.progress import Progress
from streamguard.fitting.examples import Example, cued, lacking_class, stacked, thinned
from streamguard.fitting.folds import cut_folds, picked
from streamguard.fitting.training import train_network
from streamguard.fitting.witness import retrained
from streamguard.models.builtin import BuiltIn, own_witness
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.rules.verdict import Verdict
from streamguard.witness.witness import Prover
from streamguard_client.decision import Prediction

_FOLDS = 3


def cross_validated(bundle: Bundle, prepared: Sequence[Prepared], seed: int, progress: Progress) -> Scorecard | None:
    """Without the detectors, whose thresholds belong to the final model. None if the cues are too few to split."""
    config = bundle.config
    examples = thinned([example for one in prepared for example in cued(one)])
    folds = cut_folds(examples, _FOLDS, groups=[(one.prepared, one.label) for one in examples])
    if not folds or any(lacking_class(config, picked(examples, fold.training)) for fold in folds):
        return None
    trials = []
    with progress("cross-validating", len(folds) * config.training.steps) as advance:
        for fold in folds:
            training = picked(examples, fold.training)
            classifier = train_network(config, training, seed, advance)
            trials += _trials(bundle, classifier, training, picked(examples, fold.held_out), seed)
    return Scorecard.of(config.epochs.labels, trials)


def _trials(
    bundle: Bundle, classifier: BuiltIn, training: Sequence[Example], held_out: Sequence[Example], seed: int
) -> list[tuple[str, str | None, float]]:
    config, witness = bundle.config, bundle.witness
    if witness and witness.equals(own_witness(bundle.panel.classifier)):
        witness = classifier.own_witness
    elif witness:
        witness = retrained(witness, classifier, training, seed)
    provers = {
        one: Prover(witness, one.baseline, one.recording.sfreq) if witness else None
        for one in {example.prepared for example in held_out}
    }
    trials: list[tuple[str, str | None, float]] = []
    for example in held_out:
        label = config.epochs.labels[int(classifier.logits(stacked([example])[0]).argmax())]
        prove = provers[example.prepared]
        proof = prove(example.filtered, example.start, np.inf) if prove else None
        verdict = Verdict("ok", "", Prediction(label, {}), proof=proof)
        trials.append((config.epochs.labels[example.label], label, verdict.largest_guarantee))
    return trials
