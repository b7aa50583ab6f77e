"""Each weak attack beats a model that it should, where noise of the same size does not."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from rig import brisk_config
from streamguard.attacks.job import Job, lead
from streamguard.attacks.registry import ATTACKS, perturb
from streamguard.attacks.surface import StreamSurface
from streamguard.models.classifier import Classifier, Forward
from streamguard.preprocessing.survey import prepare_alone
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
