"""How long units will take, from timing a few batches on this machine."""

import time
from collections.abc import Callable, Sequence
from functools import cache

import torch

from streamguard.attacks.blackbox import substitute_recipe
from streamguard.attacks.job import Job
from streamguard.attacks.pgd import Fgsm
from streamguard.attacks.surface import EpochSurface
from streamguard.networks.classifier import NetworkClassifier
from streamguard.networks.registry import build
from streamguard.networks.training import Recipe, seeded, train
from streamguard_offline.paper.scoring import Scorer
from streamguard_offline.paper.unit import MODELS, SUBSTITUTE_PASSES, Unit

_BATCH, _STEPS, _SCORED = 32, 3, 8
_GRADIENTS = 42
"""For each epoch: FGSM's 1, PGD's 30, about 8 for CW, and 1 on each substitute."""
_SCORINGS = 5.5
"""For each epoch: itself and its six attacked forms, less those that no detector sees."""


def estimate_s(units: Sequence[Unit]) -> float:
    """Processor time. The units are of one run."""

    @cache
    def costs_s(model: str) -> tuple[float, float]:
        return _costs_s(units[0], model)

    total = 0.0
    for unit in units:
        fold, profile, (training_s, attacking_s) = unit.fold, unit.profile, costs_s(unit.model)
        total += unit.target_recipe.steps * unit.target_recipe.batch_size * training_s
        total += substitute_epochs(unit) * sum(costs_s(model)[0] for model in MODELS)
        queries = min(sum(len(subject.labels) for subject in fold.training), unit.training_examples)
        total += (queries + min(len(fold.test.labels), profile.test_examples)) * attacking_s
    return total


def substitute_epochs(unit: Unit) -> int:
    """How many the two substitutes of one architecture are trained on, over both rounds."""
    sizes = [times * len(one.labels) for one in (unit.fold.attacker, unit.fold.defender) for times in (1, 2)]
    recipes = [substitute_recipe(size, SUBSTITUTE_PASSES, unit.substitute_steps) for size in sizes]
    return sum(recipe.steps * recipe.batch_size for recipe in recipes)


def _costs_s(unit: Unit, model: str) -> tuple[float, float]:
    """Of training on one epoch, and of attacking and scoring one."""
    config, threads = unit.config, torch.get_num_threads()
    torch.set_num_threads(1)
    with seeded(0):
        epochs, labels = torch.randn(_BATCH, *config.epoch_shape), torch.arange(_BATCH) % len(config.epochs.labels)
        network = build(model, *config.epoch_shape, len(config.epochs.labels), config=config)
        recipe = Recipe(_STEPS, _BATCH, 1e-3)
        training_s = _seconds(lambda: train(network, lambda rows, _: epochs[rows], labels, recipe)) / _STEPS / _BATCH
    job = Job(EpochSurface.of(epochs, labels), NetworkClassifier(network), 0.1, torch.Generator())
    scorer = Scorer(config, job.classifier, epochs, labels, unit.profile.mahalanobis_steps)
    gradient_s, scoring_s = _seconds(lambda: Fgsm()(job)) / _BATCH, _seconds(lambda: scorer(epochs[:_SCORED])) / _SCORED
    torch.set_num_threads(threads)
    return training_s, _GRADIENTS * gradient_s + _SCORINGS * scoring_s


def _seconds(work: Callable[[], object]) -> float:
    """The first call warms up."""
    work()
    start = time.thread_time()
    work()
    return time.thread_time() - start
