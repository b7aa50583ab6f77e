"""Finding the witness that best stands beside a classifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from streamguard.arrays import Array
from streamguard.checking.accuracy import above_chance_p
from streamguard.config import Config
from streamguard.config.progress import Progress
from streamguard.fitting.examples import (
    MOST_EXAMPLES,
    Example,
    cued,
    jittered,
    lacking_class,
    sliding,
    stacked,
    thinned,
    training_set,
)
from streamguard.fitting.folds import apart, cut_folds, picked
from streamguard.fitting.frequencies import find_frequencies
from streamguard.models.classifier import Classifier
from streamguard.networks.decoder_training import Plan, TrainingSet, train
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.witness.flicker import Flicker
from streamguard.witness.registry import DECODERS
from streamguard.witness.witness import Prover, Witness
from streamguard_client.decision import Proof

_FOLDS = 3
_TRIAL_STEPS, _FINAL_STEPS = 120, 500
_SIZES = (0.25, 0.5, 1.0)
"""The shares of the guarantee that are tried as the size in the loss. Too large a size leaves a weak user nothing."""
_SCOUTING_EPSILON = 0.015
"""Kinds are compared at no larger a size, at which none has collapsed yet."""
_MOST_VALUES = 50_000_000
_LEAST_PROVEN = 0.05
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Candidate:
    """One kind at one size, tried on each third of every recording after training on the other two."""

    kind: str
    epsilon: float
    witnesses: dict[Example, Witness]
    """For each example, the one that never saw it."""
    labels: Array
    answers: Array
    is_proven: Array

    def _balanced(self, flags: Array) -> Array:
        return np.array([flags[self.labels == label].mean() for label in np.unique(self.labels)])

    @property
    def accuracy(self) -> float:
        return float(self._balanced(self.answers == self.labels).mean())

    @property
    def merit(self) -> float:
        """Right answers less wrong ones among the proven, counted so that guessing is worth nothing."""
        right, chance = self.answers == self.labels, 1 / len(np.unique(self.labels))
        return float(self._balanced(self.is_proven * (right - chance)).mean())

    @property
    def proves_commands(self) -> bool:
        """Whether it proves more than one class: a decoder that always says the same is very sure of it."""
        return bool(np.sort(self._balanced(self.is_proven & (self.answers == self.labels)))[-2] >= _LEAST_PROVEN)

    @property
    def beats_chance(self) -> bool:
        return beats_chance(self.labels, self.answers)

    def for_example(self, example: Example) -> Witness:
        """The one that never saw this stretch of the recording."""
        alike = [one for one in self.witnesses if one.prepared.recording is example.prepared.recording]
        return self.witnesses[min(alike or self.witnesses, key=lambda one: abs(one.start - example.start))]


@dataclass(frozen=True)
class Search:
    best: Candidate | None
    witness: Witness | None
    """The best, trained on everything."""
    is_labelled: bool
    """Otherwise it has learnt the classifier's own predictions."""


def beats_chance(labels: Array, answers: Array) -> bool:
    return above_chance_p(labels.tolist(), answers.tolist()) < _SIGNIFICANCE


def find_witness(
    config: Config, classifier: Classifier, prepared: Sequence[Prepared], seed: int, progress: Progress
) -> Search:
    most = min(MOST_EXAMPLES, _MOST_VALUES // int(np.prod(config.epoch_shape)))
    examples = thinned([example for one in prepared for example in cued(one)], most)
    if not (is_labelled := lacking_class(config, examples, least=2 * _FOLDS) is None):
        hop = max(config.epoch_shape[1] // 4, sum(one.history.produced for one in prepared) // most)
        examples = _as_predicted(classifier, [example for one in prepared for example in sliding(one, hop)])
    crops = thinned(jittered(examples, config), most)
    # It must agree with the classifier as well as be right, so it hears both.
    crops += _as_predicted(classifier, crops) if is_labelled else []
    trainer = _Trainer(config, examples, crops, seed)
    if not trainer.can_train:
        return Search(None, None, is_labelled)

    settings, guarantee = config.witness, config.policy.guarantee
    suitable = list(paradigm_of(config).witness_kinds)
    kinds = suitable if settings.kind == "auto" else [settings.kind]
    sizes = [settings.epsilon] if settings.epsilon is not None else [share * guarantee for share in _SIZES]
    sizes = [min(sizes[0], _SCOUTING_EPSILON), *sizes[1:]] if len(sizes) > 1 else sizes
    with progress("witness", (len(kinds) + len(sizes) - 1) * _FOLDS * _TRIAL_STEPS + _FINAL_STEPS) as advance:
        scouted = [one for kind in kinds if (one := trainer.cross_validate(kind, sizes[0], advance))]
        if not scouted:
            return Search(None, None, is_labelled)
        first = max(scouted, key=lambda one: one.accuracy)
        tried = [first, *(one for size in sizes[1:] if (one := trainer.cross_validate(first.kind, size, advance)))]
        best = max(tried, key=lambda one: (one.proves_commands, one.merit))
        witness = trainer.train(best.kind, trainer.everything, Plan(best.epsilon, _FINAL_STEPS), advance)
    return Search(best, witness, is_labelled)


def retrained(witness: Witness, classifier: Classifier, examples: Sequence[Example], seed: int) -> Witness:
    """One of the same kind and size, from these examples alone."""
    crops = thinned(jittered(examples, witness.decoder.config), MOST_EXAMPLES // 2)
    taught = training_set(crops + _as_predicted(classifier, crops))
    return replace(witness, weights=train(witness.decoder, taught, Plan(witness.epsilon, _FINAL_STEPS), seed))


def _as_predicted(classifier: Classifier, examples: Sequence[Example]) -> list[Example]:
    batches = [stacked(examples[first : first + 256])[0] for first in range(0, len(examples), 256)]
    labels = [label for batch in batches for label in classifier.logits(batch).argmax(1).tolist()]
    return [replace(example, label=label) for example, label in zip(examples, labels, strict=True)]


class _Trainer:
    """Trains witnesses of any kind on one set of examples, and cross-validates them."""

    def __init__(self, config: Config, examples: Sequence[Example], crops: Sequence[Example], seed: int) -> None:
        """`crops` are what is trained on, and `examples` what is scored."""
        self._config = config
        self._examples = examples
        self._seed = seed
        self._folds = cut_folds(examples, _FOLDS, groups=[one.prepared for one in examples])
        self._rows = [torch.tensor(apart(crops, picked(examples, fold.held_out))) for fold in self._folds]
        self.can_train = len({one.label for one in examples}) > 1 and all(len(rows) for rows in self._rows)
        if self.can_train:
            self.everything = training_set(crops)

    def train(self, kind: str, crops: TrainingSet, plan: Plan, advance: Callable[[], None]) -> Witness | None:
        config = self._config
        decoder = DECODERS[kind](config)
        if isinstance(decoder, Flicker):
            frequencies_hz = config.model.frequencies_hz or find_frequencies(
                config, crops.epochs.numpy(), crops.labels.numpy()
            )
            decoder = DECODERS[kind](config, frequencies_hz)
        if decoder.obstacle():
            return None
        return Witness(decoder, train(decoder, crops, plan, self._seed, None, advance), plan.epsilon)

    def cross_validate(self, kind: str, epsilon: float, advance: Callable[[], None]) -> Candidate | None:
        config = self._config
        witnesses: dict[Example, Witness] = {}
        proofs: dict[Example, Proof] = {}
        for fold, rows in zip(self._folds, self._rows, strict=True):
            witness = self.train(kind, self.everything[rows], Plan(epsilon, _TRIAL_STEPS, batch_size=32), advance)
            if witness is None:
                return None
            held_out = picked(self._examples, fold.held_out)
            recordings = {one.prepared for one in held_out}
            provers = {one: Prover(witness, one.baseline, config.signal.rate_hz) for one in recordings}
            witnesses |= dict.fromkeys(held_out, witness)
            proofs |= {one: provers[one.prepared](one.filtered, 0, np.inf) for one in held_out}
        labels = np.array([one.label for one in proofs])
        answers = np.array([config.epochs.labels.index(proof.label) for proof in proofs.values()])
        is_proven = np.array([proof.guarantees(proof.label, config.policy.guarantee) for proof in proofs.values()])
        return Candidate(kind, epsilon, witnesses, labels, answers, is_proven)
