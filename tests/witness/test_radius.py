"""Trying to break each radius, on the real streaming guard."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import signal

import streamguard
from forger import proof_at, turns
from streamguard.config import limits, load_config, revised
from streamguard.preprocessing.path.filters import FORGOTTEN, Filter
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.recordings.synthetic import synthetic
from streamguard.witness.decoder import Sway, reach
from streamguard.witness.registry import DECODERS
from streamguard.witness.witness import Witness

CONFIG = revised(
    load_config("synthetic"),
    signal={"settle_s": 0.1, "band_hz": [1, 40], "filter_order": 2},
    epochs={"length_s": 1},
    model={"frequencies_hz": [10]},
    training={"steps": 60, "robust": True, "epsilon": 0.02},
    detectors={"weights": {"margin": 1}},
    witness={"kind": "auto"},
    policy={"warmup_s": 0, "guarantee": 0.001},
)
CASES = st.tuples(st.sampled_from([128, 100, 250, 512]), st.integers(26, 500), st.booleans())


@cache
def guard_with(kind):
    bundle = streamguard.fit(CONFIG, [synthetic(1)], model=kind)
    if kind != "beamformer":
        return bundle
    # This EEG has no flicker, so the trained head always says the same, and no attack could test it.
    head = {"head": np.array([[0], [1]], np.float32), "bias": np.array([1, 0], np.float32)}
    return replace(bundle, witness=Witness(bundle.witness.decoder, bundle.witness.weights | head))


def case(sfreq, age, is_restart):
    """A recording, and an epoch that starts `age` samples after the stream began or broke."""
    recording = synthetic(1, 2 + age, 8, sfreq)
    return (replace(recording, gaps=((sfreq, 2.0),)), 128 + age) if is_restart else (recording, age)


def try_to_break(bundle):
    @settings(max_examples=24, phases=[Phase.generate])
    @given(CASES)
    def no_attack_within_the_radius_turns_the_witness(drawn):
        assert not turns(bundle, *case(*drawn), 0.9999)

    no_attack_within_the_radius_turns_the_witness()


@pytest.mark.parametrize("kind", DECODERS)
def test_no_attack_within_the_radius_turns_the_witness(kind):
    try_to_break(guard_with(kind))


@pytest.mark.parametrize(
    "path", [{"notch_hz": [20], "notch_q": 5}, {"notch_hz": [20], "band_hz": []}, {"reference": "average"}]
)
def test_nor_behind_a_notch_or_a_reference(path):
    config = revised(CONFIG, signal=path, witness={"kind": "waveform", "epsilon": 0.02, "required": True})
    own = streamguard.fit(revised(config, policy={"guarantee": 0}), [synthetic(1)], model="waveform")
    decoder = DECODERS["waveform"](config)
    try_to_break(replace(own, witness=Witness(decoder, guard_with("waveform").witness.weights)))


def test_nor_beside_a_filter_bank():
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(8 * 128 * 2, 2))
    config = revised(CONFIG, signal={"bank_hz": [[8, 13], [17, 25]]}, policy={"guarantee": 0})
    own = streamguard.fit(config, [synthetic(1)], model=model)
    try_to_break(replace(own, witness=guard_with("waveform").witness))


@st.composite
def filters(draw):
    """Any band and order that a config allows: the low edge, the width and the room above it span every scale."""
    order = draw(st.integers(1, 10))
    least_hz = 1.001 * limits.least_band_hz(order, 128)
    shares = np.array([10.0 ** draw(st.floats(-7, 0)) for _ in range(3)])
    low, width, _ = least_hz + (64 - 3 * least_hz) * shares / shares.sum()
    return {"band_hz": [low, low + width], "filter_order": order}


@pytest.mark.slow
def test_no_attack_turns_it_behind_any_filter_that_a_config_allows():
    """All kinds share the path back through the filter. The waveform's bound has no slack to hide a fault in it."""
    fitted, outcomes = guard_with("waveform"), []

    @settings(max_examples=8, phases=[Phase.generate])
    @given(filters())
    def attack(band):
        config = revised(fitted.config, signal=band, quality={"max_ratio": 1e9, "max_peak": 1e9, "check_head": False})
        bundle = replace(fitted, config=config, witness=replace(fitted.witness, decoder=DECODERS["waveform"](config)))
        outcomes.append(turns(bundle, *case(128, 400, False), 0.9999))

    attack()
    assert True not in outcomes
    assert outcomes.count(False) >= 3


@pytest.mark.parametrize("band", [[1e-6, 8], [8, 8 + 1e-6], [8, 64 - 1e-6]])
def test_a_filter_that_cannot_be_bounded_is_refused_by_the_config(band):
    with pytest.raises(streamguard.StreamGuardError, match="band_hz"):
        revised(CONFIG, signal={"band_hz": band})


def test_a_memory_that_cannot_be_computed_is_an_error():
    with pytest.raises(streamguard.StreamGuardError, match="band_hz"):
        _ = Filter.band_pass((1e-6, 8), 5, 128).memory


@pytest.mark.parametrize("kind", DECODERS)
def test_a_bound_a_fifth_too_generous_is_broken(kind, monkeypatch):
    def generous(linear, quadratic=0.0):
        factor = 3 if kind == "beamformer" else 1.2  # With two filters for each frequency, its bound is looser.
        return Sway(linear / factor, quadratic / factor**2)

    bundle = guard_with(kind)
    monkeypatch.setattr(f"streamguard.witness.{kind.replace('beamformer', 'flicker')}.Sway", generous)
    with pytest.raises(AssertionError):
        try_to_break(bundle)


@pytest.mark.parametrize(("kind", "share"), [("waveform", 1.05), ("flicker", 1.5), ("rhythm", 1.5)])
def test_an_attack_a_little_beyond_the_radius_turns_it(kind, share):
    found = [turns(guard_with(kind), *case(sfreq, 300 + sfreq, False), share) for sfreq in (100, 128, 160, 250, 256)]
    assert found.count(True) >= 4


@pytest.mark.parametrize("sfreq", [100, 128, 250, 512])
@pytest.mark.parametrize("band", [(), (1, 40), (8, 13)])
def test_the_path_back_is_the_transpose_of_scipys_path_forward(sfreq, band):
    config, start, waves = (
        revised(CONFIG, signal={"band_hz": band}),
        517,
        np.random.default_rng(0).normal(size=(2, 128)),
    )
    impulses = np.eye(7 * sfreq, dtype=np.float32)
    if band:
        impulses = signal.sosfilt(signal.butter(2, band, "bandpass", fs=sfreq, output="sos"), impulses)
    expected = np.abs(signal.resample_poly(impulses, 128, sfreq, axis=1)[:, start:][:, :128] @ waves.T).sum(0)
    path = SignalPath(config.signal, sfreq)
    found = np.abs(path.back(waves, start % path.n_phases)).sum(1)
    assert (expected * (1 - 1e-5) <= found).all()
    assert (found <= expected * 1.01).all()


@given(st.integers(0, 1000), st.integers(1, 4))
def test_reach_bounds_every_corner_of_the_cube(seed, count):
    rows = np.random.default_rng(seed).normal(size=(count, 10)) ** 3
    corners = 2 * (np.arange(1024)[:, None] >> np.arange(10) & 1) - 1
    assert np.linalg.norm(corners @ rows.T, axis=1).max() <= reach(rows) * (1 + 1e-12)


@pytest.mark.parametrize(("band", "order", "sfreq"), [((4, 40), 5, 128), ((0.1, 20), 2, 250), ((8, 9), 10, 2000)])
def test_a_filter_has_forgotten_what_is_older_than_its_memory(band, order, sfreq):
    band_pass = Filter.band_pass(band, order, sfreq)
    assert np.abs(band_pass.impulse_response(2 * band_pass.memory)[band_pass.memory :]).sum() < FORGOTTEN


def test_the_filters_rounding_is_within_its_allowance():
    bundle, recording = guard_with("waveform"), synthetic(1, 2, 8)
    recording = replace(recording, samples=recording.samples + 183_000 + 500 * recording.times()[:, None])
    sections = signal.butter(2, (1, 40), "bandpass", fs=128, output="sos").astype(np.longdouble)
    exact = signal.sosfilt(sections, recording.samples.astype(np.longdouble) - recording.samples[0], axis=0).T[:, -128:]
    found = prepare(recording, bundle.config, bundle.baseline).filtered[:, -128:]
    assert 0 < np.abs(found - exact).max() <= 2**-23 * np.abs(exact).max()


def test_a_step_that_a_small_change_would_make_a_restart_limits_the_radius():
    bundle, recording = guard_with("waveform"), synthetic(1, 2, 8)
    step = 200 * bundle.amplitude_uv[2] - 0.002 * bundle.baseline.unit_uv[2]
    recording.samples[200:, 2] += recording.samples[199, 2] - recording.samples[200, 2] + step
    assert 0 < proof_at(bundle, recording, 600).radius <= 0.001 + 1e-9


def test_rounding_is_taken_off_a_lead_that_is_as_small():
    bundle = guard_with("waveform")
    weights = bundle.witness.weights | {"bias": np.array([1e-7, 0.0])}
    prover = replace(bundle, witness=replace(bundle.witness, weights=weights)).prover(128)
    unread = np.tile([1.0, -1.0], (8, 64)) * bundle.amplitude_uv[:, None]
    assert prover(unread, 0, 100).radius == 0 < prover(0 * unread, 0, 100).radius
