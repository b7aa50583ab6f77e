from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from streamguard import StreamGuardError, load_config
from streamguard.config import revised
from streamguard.networks.twin import Twin
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.epoching.chain import Chain
from streamguard.preprocessing.path.channels import match_channels
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.synthetic import synthetic

CONFIG = load_config("synthetic")


@given(
    st.lists(st.integers(1, 999), unique=True, max_size=30), st.sampled_from([100, 128, 160, 250, 512]), st.booleans()
)
def test_any_chunking_equals_one_shot_scipy(cuts, sfreq, moving):
    samples = synthetic(1, 1, 10, sfreq).samples[:1000] - 183_000
    config = revised(CONFIG, signal={"standardise": "moving" if moving else "robust"})
    chain = Chain(config, CONFIG.signal.channels, sfreq, Baseline(np.full(8, 10.0)))
    result = np.concatenate([chain.push(samples[a:b]).standardised for a, b in pairwise([0, *sorted(cuts), 1000])])

    sos = signal.butter(5, [4, 40], "bandpass", fs=sfreq, output="sos")
    filtered, _ = signal.sosfilt(sos, samples, axis=0, zi=signal.sosfilt_zi(sos)[..., None] * samples[0])
    expected = signal.resample_poly(filtered, 128, sfreq)
    assert len(expected) - 14 <= len(result) <= len(expected)
    if moving:
        centred = expected - pd.DataFrame(expected).ewm(alpha=0.001).mean().to_numpy()
        expected = centred / np.maximum(np.sqrt(pd.DataFrame(centred**2).ewm(alpha=0.001).mean().to_numpy()), 1e-4)
    np.testing.assert_allclose(result, expected[: len(result)] / (1 if moving else 10), atol=1e-4)


@pytest.mark.parametrize("sfreq", [128, 160, 250, 256])
@pytest.mark.parametrize("standardise", ["robust", "zscore", "moving", "none"])
def test_the_twin_equals_the_streaming_path(sfreq, standardise):
    config = revised(CONFIG, signal={"standardise": standardise, "band_hz": [1, 40]})
    recording = synthetic(1, 1, 20, sfreq)
    clean, twin, start = prepare_alone(recording, config), Twin(config, sfreq, (0, 100), lead_s=0.5), 1003
    spans = twin.spans(clean, np.array([start]))
    change = 5 * torch.randn(1, 8, twin.length, generator=torch.Generator().manual_seed(0))
    samples = recording.samples.copy()
    samples[int(spans.firsts) :][: twin.length] += change[0].T.numpy()
    attacked = prepare(replace(recording, samples=samples), config, clean.baseline)
    starts = np.array([start, start + 100])
    assert np.abs(attacked.epochs(starts) - clean.epochs(starts)).max() > 0.1
    np.testing.assert_allclose(twin(spans, change)[0], attacked.epochs(starts), atol=2e-4)


def test_the_twin_has_the_gradient_of_its_output():
    twin = Twin(CONFIG, 160, lead_s=0.5)
    spans = twin.spans(prepare_alone(synthetic(1, 1, 20, 160), CONFIG), np.array([1000]))
    torch.manual_seed(0)
    change, weights = torch.randn(1, 8, twin.length, requires_grad=True), torch.randn(1, 1, 8, 256)
    moved = ((twin(spans, change) - twin(spans)) * weights).sum()
    (gradient,) = torch.autograd.grad(moved, change)
    assert (gradient * change).sum().item() == pytest.approx(moved.item(), rel=1e-3)


def test_the_attackers_unit_ignores_the_guards_settings():
    recording = synthetic(1, 1, 30)
    sos = signal.butter(5, [4, 40], "bandpass", fs=128, output="sos")
    filtered = signal.sosfilt(sos, recording.samples - recording.samples[0], axis=0)
    expected = 1.4826 * np.median(np.abs(filtered - np.median(filtered, axis=0)), axis=0)
    narrow = revised(CONFIG, signal={"band_hz": [8, 12], "rate_hz": 64})
    np.testing.assert_allclose(prepare_alone(recording, narrow).epsilon_unit_uv, expected)


def test_channels_match_by_name():
    assert match_channels(["FC5", "T7", "C3"], ["c3..", "TRG", "T3", "Fc5."]) == [3, 2, 0]
    with pytest.raises(StreamGuardError, match="Oz"):
        match_channels(["C3", "Oz"], ["C3"])
    with pytest.raises(StreamGuardError, match="C3"):
        match_channels(["C3"], ["C3", "c3."])
