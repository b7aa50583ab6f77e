"""Finding the witness that best stands beside a classifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from streamguard.checking.rule import above_chance_p
from streamguard.config import Config
from streamguard.config.progress import Progress
from streamguard.fitting.examples import (
    MOST_EXAMPLES,
    Example,
    cued,
    jittered,
    lacking_class,
    lessons,
    sliding,
    stacked,
    thinned,
)
from streamguard.models.classifier import Classifier
from streamguard.networks.decoder_training import Course, Lessons, train
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.recordings import Array
from streamguard.witness.registry import DECODERS
from streamguard.witness.waveform import Waveform
from streamguard.witness.witness import Prover, Witness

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
    by_fold: list[Witness]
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
        """The one that never saw it."""
        return self.by_fold[_fold(example.prepared, example.start)]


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
    taught = thinned(jittered(examples, config), most)
    # It must agree with the classifier as well as be right, so it hears both.
    taught += _as_predicted(classifier, taught) if is_labelled else []
    school = _School(config, examples, taught, seed)
    if not school.is_open:
        return Search(None, None, is_labelled)

    settings, guarantee = config.witness, config.policy.guarantee
    suitable = [Waveform.name] if config.commands.flashes else list(DECODERS)
    kinds = suitable if settings.kind == "auto" else [settings.kind]
    sizes = [settings.epsilon] if settings.epsilon is not None else [share * guarantee for share in _SIZES]
    sizes = [min(sizes[0], _SCOUTING_EPSILON), *sizes[1:]] if len(sizes) > 1 else sizes
    with progress("witness", (len(kinds) + len(sizes) - 1) * _FOLDS * _TRIAL_STEPS + _FINAL_STEPS) as advance:
        scouted = [one for kind in kinds if (one := school.trial(kind, sizes[0], advance))]
        if not scouted:
            return Search(None, None, is_labelled)
        first = max(scouted, key=lambda one: one.accuracy)
        tried = [first, *(one for size in sizes[1:] if (one := school.trial(first.kind, size, advance)))]
        best = max(tried, key=lambda one: (one.proves_commands, one.merit))
        witness = school.graduate(best.kind, school.everything, Course(best.epsilon, _FINAL_STEPS), advance)
    return Search(best, witness, is_labelled)


def _as_predicted(classifier: Classifier, examples: Sequence[Example]) -> list[Example]:
    batches = [stacked(examples[first : first + 256])[0] for first in range(0, len(examples), 256)]
    labels = [label for batch in batches for label in classifier.logits(batch).argmax(1).tolist()]
    return [replace(example, label=label) for example, label in zip(examples, labels, strict=True)]


def _fold(prepared: Prepared, sample: int) -> int:
    return min(sample * _FOLDS // prepared.history.produced, _FOLDS - 1)


class _School:
    def __init__(self, config: Config, examples: Sequence[Example], taught: Sequence[Example], seed: int) -> None:
        self._config, self._examples, self._seed = config, examples, seed
        self.is_open = len({example.label for example in examples}) > 1
        if self.is_open:
            self.everything = lessons(taught)
            # An epoch is left out of a fold's training if it could share a sample with one of the fold's own.
            reach = config.epoch_shape[1]
            spans = [(_fold(e.prepared, max(e.start - reach, 0)), _fold(e.prepared, e.start + reach)) for e in taught]
            self._rows = [torch.tensor([not low <= fold <= high for low, high in spans]) for fold in range(_FOLDS)]
            self.is_open = all(rows.any() for rows in self._rows)

    def graduate(self, kind: str, taught: Lessons, course: Course, advance: Callable[[], None]) -> Witness | None:
        decoder = DECODERS[kind].suited_to(self._config, taught.epochs, taught.labels)
        return (
            None
            if decoder.obstacle()
            else Witness(decoder, train(decoder, taught, course, self._seed, None, advance), course.epsilon)
        )

    def trial(self, kind: str, epsilon: float, advance: Callable[[], None]) -> Candidate | None:
        course = Course(epsilon, _TRIAL_STEPS, batch_size=32)
        by_fold = [one for rows in self._rows if (one := self.graduate(kind, self.everything[rows], course, advance))]
        if len(by_fold) < _FOLDS:
            return None
        provers: dict[tuple[Prepared, int], Prover] = {}
        answers, radii = [], []
        for example in self._examples:
            prepared, fold = example.prepared, _fold(example.prepared, example.start)
            if (prepared, fold) not in provers:
                provers[prepared, fold] = Prover(by_fold[fold], prepared.baseline, self._config.signal.rate_hz)
            proof = provers[prepared, fold](example.filtered, 0, np.inf)
            answers.append(self._config.epochs.labels.index(proof.label))
            radii.append(proof.radius)
        labels, is_proven = (
            np.array([one.label for one in self._examples]),
            np.array(radii) > self._config.policy.guarantee / 2,
        )
        return Candidate(kind, epsilon, by_fold, labels, np.array(answers), is_proven)
