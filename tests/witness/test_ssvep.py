"""The SSVEP decoders that learn from a user without labels."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import linalg, signal

import streamguard
from rig import play, succeed
from streamguard.config import load_config, revised
from streamguard.recordings.synthetic import flicker

CUED = revised(
    load_config("ssvep-exo"), training={"steps": 100}, epochs={"starts_s": [0.4]}, policy={"false_reject_budget": 0.1}
)
CCA = revised(CUED, model={"architecture": "fbcca", "frequencies_hz": [13, 17, 21]}, policy={"guarantee": 0})


@pytest.fixture(scope="module")
def cca():
    return streamguard.fit(CCA, [flicker(1), flicker(2)])


def accuracy(bundle, recording):
    scored = [one for one in play(bundle, recording) if one.prediction]
    return np.mean([one.prediction.label == bundle.config.epochs.markers[one.epoch.marker] for one in scored])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the channels' mean correlation")
def test_calibration_finds_a_users_own_filters_without_labels():
    def rewired(recording):
        return replace(recording, samples=recording.samples * [1, -1, -1, 1, -1, 1, 1, -1])

    config = revised(CUED, quality={"check_head": False})
    shared = streamguard.fit(config, [flicker(1), flicker(2)])
    own = streamguard.calibrate(shared, [replace(rewired(flicker(7, 1, 180)), events=())])
    assert accuracy(own, rewired(flicker(7, 2))) > max(0.9, accuracy(shared, rewired(flicker(7, 2))))
    assert np.array_equal(own.witness.weights["head"], shared.witness.weights["head"])
    assert own.panel.classifier.is_same_as(own.witness)


def test_filter_bank_cca_needs_only_the_lights(cca):
    assert accuracy(streamguard.calibrate(cca, [flicker(7, 1, 180)]), flicker(7, 2)) > 0.9


def test_its_features_are_canonical_correlations(cca):
    epoch = np.random.default_rng(0).normal(size=CCA.epoch_shape).astype(np.float32)
    times = np.arange(epoch.shape[1]) / 256
    epoch[2] += 0.3 * np.sin(2 * np.pi * 17 * times)
    waves = np.array([wave(2 * np.pi * order * 17 * times) for order in (1, 2, 3) for wave in (np.sin, np.cos)])
    band = signal.sosfiltfilt(signal.butter(10, 10, "high", fs=256, output="sos"), epoch)
    classifier = cca.panel.classifier
    features = classifier.run(epoch[None]).features[0] + classifier.store().arrays["usual"]
    assert features[1] == pytest.approx(np.cos(linalg.subspace_angles(band.T, waves.T).min()), rel=0.05)


@pytest.mark.parametrize("name", ["cca", "wheelchair", "lights"])
@pytest.mark.slow
def test_the_numpy_form_equals_the_network(request, name):
    bundle = request.getfixturevalue(name)
    epoch = 1.5 * torch.randn(1, *bundle.config.epoch_shape, generator=torch.Generator().manual_seed(0))
    forward = bundle.panel.classifier.run(epoch.numpy())
    logits = bundle.panel.classifier.in_torch.network(epoch.requires_grad_())
    direction = np.eye(logits.shape[1], dtype=np.float32)[:1]
    (expected,) = torch.autograd.grad(logits[0, 0], epoch)
    assert forward.logits == pytest.approx(logits.detach().numpy(), rel=1e-3, abs=1e-3)
    assert np.abs(forward.gradient_at_epochs(direction) - expected.numpy()).max() < 2e-3 * expected.abs().max()


def test_init_finds_a_weak_light_beside_strong_ones(data, tmp_path):
    recordings = sorted((data / "ssvep-exo/subject01").glob("*_raw.fif"))
    for some in (recordings[:1], recordings):
        succeed("init", *some, "--paradigm", "ssvep", "-o", tmp_path / "c.toml", "--force")
        found = np.array(load_config(tmp_path / "c.toml").model.frequencies_hz)
        assert all(np.abs(found - hz).min() < 0.2 for hz in (13, 17, 21))
