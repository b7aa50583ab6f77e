"""Fitting a built-in model and the witness to one user and day, if cross-validation says that it helps."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.checking.accuracy import Answer
from streamguard.config import StreamGuardError
from streamguard.config.progress import Progress
from streamguard.fitting.examples import Example, cued, jittered, lacking_class, stacked, thinned, training_set
from streamguard.fitting.folds import cut_folds, picked
from streamguard.models.builtin import BuiltIn, own_witness
from streamguard.models.classifier import Classifier
from streamguard.networks.decoder_training import Plan, train
from streamguard.networks.training import seeded
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.witness.witness import Prover, Witness

_FOLDS = 4
_MOST_EXAMPLES = 2000
_LEAST_GAIN = 1.5
"""In epochs. One more that is right is luck."""
_LEAST_LOSS_GAIN = 0.04
"""In cross-entropy, which shows a gain on fewer cues than accuracy needs."""
_WITNESS_STEPS, _WITNESS_RATE = 150, 0.03
_WITNESS_PULL = 12.0
"""Over the number of cues: the more there are, the less the old weights count."""
_NETWORK_STEPS, _NETWORK_RATE, _NETWORK_PULL, _BATCH_SIZE = 40, 2e-3, 3.0, 24


class TooFewToAdaptError(StreamGuardError):
    pass


@dataclass(frozen=True)
class Parts:
    classifier: Classifier
    witness: Witness | None


@dataclass(frozen=True)
class Adaptation:
    parts: Parts | None
    """None if it did not help."""
    said: str
    answers: list[Answer]
    """Each cue's, from parts that were not adapted on it. They count as accepted if the witness proves them."""


def adapt(bundle: Bundle, prepared: Sequence[Prepared], seed: int, progress: Progress) -> Adaptation:
    """`bundle` already has the recordings' baseline."""
    config, old = bundle.config, Parts(bundle.panel.classifier, bundle.witness)
    if why := paradigm_of(config).why_not_adapted:
        return Adaptation(None, f"Not adapted: {why}.", [])
    examples = thinned([example for one in prepared for example in cued(one)], _MOST_EXAMPLES)
    if lacking := lacking_class(config, examples, _FOLDS):
        raise TooFewToAdaptError(
            f"--adapt needs {_FOLDS} or more sound cues of every class, and {lacking[0]} has {lacking[1]}; "
            f"the guard's markers are {', '.join(config.epochs.markers) or 'not set'}"
        )
    if not (is_built_in := isinstance(old.classifier, BuiltIn)) and old.witness is None:
        return Adaptation(None, "Not adapted: your own model is never changed, and this guard has no witness.", [])
    tried: list[Answer] = []
    untouched: list[Answer] = []
    gains: list[tuple[int, float]] = []
    with progress("adapting", _FOLDS + 1) as advance:
        for rows in cut_folds(examples, _FOLDS, groups=[one.label for one in examples]):
            fold = picked(examples, rows.held_out)
            apart = picked(examples, rows.training)
            new = _adapted(bundle, old, apart, seed) if apart else old
            gains += zip(
                (one.label for one in fold), _losses(bundle, old, fold) - _losses(bundle, new, fold), strict=True
            )
            tried += _answers(bundle, new, fold)
            untouched += _answers(bundle, old, fold)
            advance()
        # An own model's predictions cannot change, so there the question is which of them get through.
        worth, what = (_is_right, "accuracy") if is_built_in else (_net_command, "right less wrong commands")
        before, after = _by_class(untouched, worth), _by_class(tried, worth)
        figures = f"cross-validated {what} on {len(examples)} epochs would go from {before:.0%} to {after:.0%}"
        surer = np.mean([np.mean([gain for own, gain in gains if own == label]) for label in dict(gains)])
        if is_built_in:
            figures += f", and the right class's probability by {np.expm1(surer):+.0%}"
        if after - before < _LEAST_GAIN / len(examples) and (surer < _LEAST_LOSS_GAIN or before == 1):
            return Adaptation(None, f"Not adapted, since it does not clearly help: {figures}.", [])
        parts = _adapted(bundle, old, examples, seed)
    names = " and ".join(
        name for name, is_there in (("the model", is_built_in), ("the witness", parts.witness)) if is_there
    )
    return Adaptation(parts, f"Adapted {names}: {figures.replace('would go', 'goes')}.", tried)


def _adapted(bundle: Bundle, old: Parts, examples: Sequence[Example], seed: int) -> Parts:
    config, crops = bundle.config, thinned(jittered(examples, bundle.config), _MOST_EXAMPLES)

    def moved(witness: Witness) -> Witness:
        plan = Plan(witness.epsilon, _WITNESS_STEPS, 32, _WITNESS_RATE, _WITNESS_PULL / len(examples))
        return replace(witness, weights=train(witness.decoder, training_set(crops), plan, seed, witness.weights))

    classifier, own = old.classifier, own_witness(old.classifier)
    if own:
        classifier = BuiltIn.of_decoder(moved(own).weights, config)
    elif isinstance(classifier, BuiltIn):
        network = copy.deepcopy(classifier.in_torch.network)
        with seeded(seed):
            _fine_tune(network, *stacked(crops), _NETWORK_PULL / len(examples))
        classifier = BuiltIn.of_network(network, config)
    if own and own.equals(old.witness):
        return Parts(classifier, own_witness(classifier))
    return Parts(classifier, moved(old.witness) if old.witness else None)


def _fine_tune(network: torch.nn.Module, epochs: Tensor, labels: Tensor, pull: float) -> None:
    """In evaluation mode, so that a few cues do not replace the normalisation's statistics."""
    weights = list(network.requires_grad_(True).parameters())
    anchors, optimiser = [one.detach().clone() for one in weights], torch.optim.Adam(weights, _NETWORK_RATE)
    chances = 1 / labels.bincount()[labels]
    with torch.enable_grad():
        for _ in range(_NETWORK_STEPS):
            rows = torch.multinomial(chances, _BATCH_SIZE, replacement=True)
            strayed = sum((one - anchor).square().sum() for one, anchor in zip(weights, anchors, strict=True))
            optimiser.zero_grad()
            (functional.cross_entropy(network(epochs[rows]), labels[rows]) + pull * strayed).backward()
            optimiser.step()
    optimiser.zero_grad()
    network.requires_grad_(False)


def _losses(bundle: Bundle, parts: Parts, examples: Sequence[Example]) -> Array:
    epochs, labels = stacked(examples)
    logits = parts.classifier.logits(epochs) / bundle.odds.temperature
    return functional.cross_entropy(logits, labels, reduction="none").numpy()


def _answers(bundle: Bundle, parts: Parts, examples: Sequence[Example]) -> list[Answer]:
    config, answers = bundle.config, []
    prove = Prover(parts.witness, bundle.baseline, config.signal.rate_hz) if parts.witness else None
    for one, guess in zip(examples, parts.classifier.logits(stacked(examples)[0]).argmax(1).tolist(), strict=True):
        predicted, proof = config.epochs.labels[guess], prove(one.filtered, 0, np.inf) if prove else None
        is_proven = proof is None or proof.guarantees(predicted, config.policy.guarantee)
        answers.append(Answer(config.epochs.labels[one.label], predicted, is_proven))
    return answers


def _by_class(answers: Sequence[Answer], worth: Callable[[Answer], float]) -> float:
    labels = {one.label for one in answers}
    return float(np.mean([np.mean([worth(one) for one in answers if one.label == label]) for label in sorted(labels)]))


def _is_right(answer: Answer) -> float:
    return float(answer.predicted == answer.label)


def _net_command(answer: Answer) -> float:
    return answer.accepted * (2 * _is_right(answer) - 1)
