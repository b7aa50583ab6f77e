"""Each weak attack beats a model that it should, where noise of the same size does not."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from rig import brisk_config
from streamguard.attacks.cw import CarliniWagner
from streamguard.attacks.job import Job, lead
from streamguard.attacks.registry import ATTACKS, perturb
from streamguard.attacks.surface import EpochSurface, StreamSurface
from streamguard.models.classifier import Classifier, Forward
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.synthetic import synthetic

PREPARED = prepare_alone(synthetic(1, 1, 100), brisk_config())
WAVE = torch.exp(2j * torch.pi * 30 * torch.arange(128) / 128) / 64


class Threshold(Classifier):
    """Says 1 when a measure of the epoch is above the given quantile of clean ones."""

    abilities = frozenset({"gradients"})

    def __init__(self, measure, quantile, clean):
        self._measure, self._limit, self._spread = measure, measure(clean).quantile(quantile), measure(clean).std()

    def run(self, epochs):
        above = (self._measure(epochs) - self._limit) / self._spread
        return Forward(epochs, torch.stack([-above, above], dim=1))


def flicker(epochs):
    return (epochs.mean(1) * WAVE).sum(1).abs()


def imbalance(epochs):
    return epochs[:, 3].std(1) - epochs[:, 5].std(1)


@pytest.mark.parametrize(
    ("name", "measure", "quantile", "epsilon"),
    [
        ("universal", flicker, 0.9, 0.3),
        ("sine", flicker, 0.9, 0.3),
        ("square", flicker, 0.9, 0.3),
        ("pulse", flicker, 0.9, 1.6),
        ("mixing", imbalance, 0.7, 0.6),
        ("search", imbalance, 0.7, 0.5),
        ("blackbox", imbalance, 0.6, 0.3),
    ],
)
def test_it_beats_a_model_that_it_should(name, measure, quantile, epsilon):
    starts = np.arange(300, 12_500, 40)[:, None]
    practice = StreamSurface.cut(PREPARED, starts, np.zeros(len(starts), int))
    model = Threshold(measure, quantile, practice.epochs()[:, 0])
    practice = replace(practice, labels=model.logits(practice.epochs()[:, 0]).argmax(1))
    quiet = (practice.labels == 0).nonzero()[:, 0]
    own = practice if name == "blackbox" else practice[quiet[1::2]]
    job = Job(practice[quiet[::8]], model, epsilon, torch.Generator().manual_seed(0), practice=own)

    def flipped(attack):
        return (lead(job.logits(perturb(ATTACKS[attack], job)), job.surface.labels) < 0).float().mean().item()

    assert flipped(name) > max(0.7, flipped("noise") + 0.3)


class Ellipsoid(Classifier):
    """Says 0 outside an ellipsoid, whose nearest point SciPy can find."""

    abilities = frozenset({"gradients"})
    AXES = torch.linspace(0.6, 1.5, 12).view(2, 6)

    def __init__(self):
        self.calls = 0

    def run(self, epochs):
        self.calls += 1
        outside = (epochs / self.AXES).square().sum((1, 2)) - 4
        return Forward(epochs, torch.stack([outside, -outside], dim=1))


def test_cw_finds_the_nearest_point_of_a_curved_boundary_in_a_few_steps():
    epochs = torch.randn(6, 2, 6, generator=torch.Generator().manual_seed(0))
    model, attack = Ellipsoid(), CarliniWagner(searches=9, steps=1000, learning_rate=0.01, first_constant=1e-3)
    job = Job(EpochSurface.of(epochs, torch.zeros(6, dtype=int)), model, 100, torch.Generator())
    change = perturb(attack, job)
    assert model.calls < 40
    assert (lead(job.logits(change), job.labels) < 0).all()
    inside = {"type": "ineq", "fun": lambda point: 4 - np.square(point / model.AXES.numpy().ravel()).sum()}
    for epoch, norm in zip(epochs.flatten(1).double().numpy(), change.flatten(1).norm(dim=1), strict=True):
        nearest = minimize(lambda point, epoch=epoch: np.square(point - epoch).sum(), epoch, constraints=inside)
        assert norm.item() == pytest.approx(nearest.fun**0.5, rel=0.02)
    searched = replace(attack, steps=200).search(job)
    torch.testing.assert_close(*(one.flatten(1).norm(dim=1) for one in (searched, change)), rtol=0.05, atol=0)


def test_cw_crosses_the_boundary_within_a_budget_that_its_least_change_exceeds():
    weights = torch.linspace(0.1, 1, 12).view(2, 6) ** 3
    model = Threshold(
        lambda epochs: (epochs * weights).sum((1, 2)), 0.5, torch.ones(3, 2, 6) * torch.arange(3)[:, None, None]
    )
    job = Job(EpochSurface.of(torch.zeros(1, 2, 6), torch.zeros(1, dtype=int)), model, 100, torch.Generator())
    assert perturb(ATTACKS["cw"], job).max() > 1.5
    for epsilon, is_turned in ((1.05, True), (0.95, False)):
        assert (lead(job.logits(perturb(ATTACKS["cw"], replace(job, epsilon=epsilon))), job.labels) < 0) == is_turned
