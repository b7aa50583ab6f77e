"""Only EEG from a living head is judged, in the stream and in fitting."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import streamguard
from rig import ROOT, brisk_config, play, succeed
from streamguard import StreamGuardError, StreamGuardWarning, load_config, read_recording
from streamguard.config import revised
from streamguard.preprocessing.channels import match_channels
from streamguard.preprocessing.prepared import prepare
from streamguard.preprocessing.survey import pooled, survey
from streamguard.recordings.synthetic import synthetic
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


@pytest.mark.parametrize("name", SIGNALS)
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
    with pytest.raises(StreamGuardError, match="holds no living EEG"):
        streamguard.calibrate(bundle, [spoilt(synthetic(7, 1), signal, 0)])


def test_an_old_bundle_says_that_it_needs_calibrating(tmp_path):
    old, new = ROOT / "tests/fixtures/v1/slowwave.sg", tmp_path / "new.sg"
    assert "run `calibrate`" in json.loads(succeed("inspect", old, "--json"))["skipped"]["living_head"]
    succeed("calibrate", old, "synthetic:1:2", "-o", new)
    assert json.loads(succeed("inspect", new, "--json"))["skipped"] == {}
