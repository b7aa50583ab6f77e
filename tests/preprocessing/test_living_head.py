"""Only EEG from a living head is judged, in the stream and in fitting."""

import json
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import streamguard
from rig import ROOT, brisk_config, play, succeed
from streamguard import StreamGuardError, StreamGuardWarning, load_config, read_recording
from streamguard.config import revised
from streamguard.guard.pipeline import Pipeline
from streamguard.preprocessing.path.channels import match_channels
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.preprocessing.recorded.survey import pooled, survey
from streamguard.recordings.synthetic import speller, synthetic
from streamguard.simulator import lifeless

SIGNALS = {
    **lifeless.SIGNALS,
    "small table": partial(lifeless.table, size=0.3),
    "large table": partial(lifeless.table, size=4, mains_hz=60),
    "fast square": partial(lifeless.square, size=0.5, hz=7),
    "longest loop": partial(lifeless.loop, length_s=60, noise=0.01, n_live=1),
}
CAUSES = {"table": {"common"}, "bridged-pair": {"bridged"}, "pink-noise": {"noise"}, "loop-noisy": {"loop"}}
MONTAGES = {
    "eegmmidb": ("eegmmidb", "eegmmidb/S003/*.edf", {}),
    "ssvep-exo": ("ssvep-exo", "ssvep-exo/subject03/*_raw.fif", {}),
    "three channels, 0.8 s": ("eegmmidb", "eegmmidb/S001/*.edf", {"channels": ["C3", "Cz", "C4"]}),
}


def spoilt(recording, signal, from_s, until_s=np.inf):
    samples, times = recording.samples.copy(), recording.times()
    during = (times >= from_s) & (times < until_s)
    samples[during] = signal(lifeless.Source(samples, recording.channels, recording.sfreq, during))
    return replace(recording, samples=samples)


@pytest.fixture(scope="module", params=MONTAGES)
def causes(request, data):
    """From a signal to the cause of each window's reject on a later real recording, from 63 s on."""
    preset, pattern, signal = MONTAGES[request.param]
    config = revised(load_config(preset), signal=signal, epochs={"length_s": 0.8} if signal else {})
    first, later, *_ = map(read_recording, sorted(data.glob(pattern)))
    baseline, names = pooled(survey([first], config)), config.signal.channels
    later = later.crop(0, round(100 * later.sfreq))
    later = replace(later, samples=later.samples[:, match_channels(names, later.channels)], channels=names)

    def of(signal):
        prepared, rate = prepare(spoilt(later, signal, 61), config, baseline), round(later.sfreq)
        problems = [prepared.window(second * rate).problem for second in range(63, 95)]
        return [problem and problem.cause for problem in problems]

    return of


def test_real_eeg_passes(causes):
    assert set(causes(lambda source: source.real)) == {None}


@pytest.mark.parametrize("name", [name for name in SIGNALS if name != "unplugged"])
def test_a_signal_with_no_brain_is_rejected(causes, name):
    found = causes(SIGNALS[name])
    assert found.count(None) <= 1
    assert set(found) - {None} == CAUSES.get(name, set(found) - {None})


@pytest.mark.parametrize("name", lifeless.SIGNALS)
def test_from_the_first_sample(bundle, later, name):
    decisions = [one for one in play(bundle, spoilt(later, SIGNALS[name], 0)) if one.epoch.start > 17]
    assert {(one.reason, bool(one.cause)) for one in decisions} == {("bad_signal", True)}


def test_a_loop_is_found_at_a_rate_that_is_resampled_and_its_length_is_named(bundle):
    looped = spoilt(synthetic(7, 2, 40, sfreq=250), partial(lifeless.loop, length_s=7.132, noise=0.01), 20)
    decisions = [one for one in play(bundle, looped) if one.epoch.start > 20]
    assert {one.cause for one in decisions} == {"loop"}
    assert "7.1 s earlier" in decisions[0].detail


def test_a_bridged_pair_is_named(bundle, later):
    signal = partial(lifeless.bridged, columns=[1, 3])
    assert "FC3 and C3 are bridged" in play(bundle, spoilt(later, signal, 30))[-1].detail


@pytest.mark.parametrize("name", ["table", "bridged-pair", "white-noise", "loop", "test-square"])
@pytest.mark.slow
def test_calibration_leaves_out_a_lifeless_stretch_and_says_so(bundle, later, name):
    recording = synthetic(7, 1, 200)
    with pytest.warns(StreamGuardWarning, match=r"left out (69|70|71) to 20[01] s"):
        calibrated = streamguard.calibrate(bundle, [spoilt(recording, SIGNALS[name], 70)])
    expected = streamguard.calibrate(bundle, [recording.crop(0, 70 * 128)])
    np.testing.assert_allclose(calibrated.amplitude_uv, expected.amplitude_uv, rtol=0.03)
    assert calibrated.provenance.calibration_s == pytest.approx(expected.provenance.calibration_s, abs=3)
    assert not any(one.accepted for one in play(calibrated, spoilt(later, SIGNALS[name], 0))[6:])


def test_fit_leaves_out_a_lifeless_end_and_still_has_data_to_calibrate_on():
    with pytest.warns(StreamGuardWarning, match="left out .* one signal"):
        bundle = streamguard.fit(brisk_config(), [spoilt(synthetic(1, 1, 240), lifeless.table, 120)])
    assert bundle.provenance.calibration_s > 20


@pytest.mark.parametrize("signal", [lifeless.table, lifeless.pink])
def test_a_recording_with_no_living_eeg_is_refused(bundle, signal):
    with pytest.raises(StreamGuardError, match="check_head"):
        streamguard.calibrate(bundle, [spoilt(synthetic(7, 1), signal, 0)])


def test_an_old_bundle_says_that_it_needs_calibrating(tmp_path):
    old, new = ROOT / "tests/fixtures/v1/slowwave.sg", tmp_path / "new.sg"
    assert "run `calibrate`" in json.loads(succeed("inspect", old, "--json"))["skipped"]["living_head"]
    succeed("calibrate", old, "synthetic:1:2", "-o", new)
    assert json.loads(succeed("inspect", new, "--json"))["skipped"] == {}


@pytest.mark.parametrize(("own", "reference"), list(product(("pink", "white"), repeat=2)))
@pytest.mark.parametrize("causes", ["eegmmidb", "ssvep-exo"], indirect=True)
def test_an_unplugged_amplifier_with_a_noisy_reference_is_no_head(causes, own, reference):
    found = [
        cause
        for shared in (0.4, 0.7, 1, 2)
        for cause in causes(partial(lifeless.unplugged, shared=shared, own=own, reference=reference))
    ]
    assert found.count(None) <= 0.05 * len(found)


@pytest.mark.slow
def test_warm_up_never_learns_an_unplugged_amplifier(data):
    *days, later = map(read_recording, sorted(data.glob("bci-iv-2b/B04/*.fif"))[2:4])
    bundle = streamguard.fit(revised(load_config("bci-iv-2b"), training={"steps": 100}), days)
    later = later.crop(0, round(100 * later.sfreq))
    assert np.mean([one.accepted for one in play(bundle, later)[5:]]) > 0.7
    for shared, own in product((0.5, 1, 1.5), ("pink", "white")):
        noise = spoilt(later, partial(lifeless.unplugged, shared=shared, own=own, reference=own), 0)
        assert not any(one.accepted for one in play(bundle, noise))
    with pytest.raises(StreamGuardError, match="check_head"):
        streamguard.calibrate(bundle, [noise])


def added(bundle, band_hz, size, is_shared):
    """The causes and reasons of a speller's flashes, with a noise in this band from 20 s on."""
    recording, random = speller(7, 2, 43), np.random.default_rng(0)
    noise = random.normal(size=(len(recording.samples), 1 if is_shared else 8))
    noise = sosfilt(butter(2, band_hz, "bandpass", fs=256, output="sos"), noise, axis=0)
    noise = size * bundle.amplitude_uv * noise / noise.std() * (recording.times() > 20)[:, None]
    guard = Pipeline(bundle, seed=0)
    steps = guard.play(replace(recording, samples=recording.samples + noise))
    return [step.decision for step in steps if step.decision.epoch.start > 21]


@pytest.mark.parametrize("size", [2, 5])
def test_steady_chewing_is_an_artefact_and_no_attack(spelling, size):
    decisions = added(spelling, (20, 100), size, is_shared=False)
    assert {one.reason for one in decisions} == {"bad_signal"}
    assert not any(one.alarm for one in decisions)


@pytest.mark.parametrize("size", [2, 4])
def test_strong_alpha_is_neither_a_loop_nor_a_common_signal(spelling, size):
    assert not {one.cause for one in added(spelling, (9.7, 10.3), size, is_shared=True)} & {"loop", "common"}


@pytest.mark.filterwarnings("ignore::streamguard.StreamGuardWarning")
def test_a_guard_says_when_its_few_channels_cannot_be_told_from_noise(data):
    config = revised(load_config("eegmmidb"), signal={"channels": ["C3", "Cz", "C4"]}, training={"steps": 5})
    bundle = streamguard.fit(revised(config, policy={"guarantee": 0}), sorted(data.glob("eegmmidb/S001/*.edf")))
    assert "unplugged" in bundle.skipped
