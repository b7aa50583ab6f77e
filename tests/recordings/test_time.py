"""Gaps and rates in every format."""

import mne
import numpy as np
import pytest

from streamguard import Event, read_recording
from streamguard.config.settings import SourceSettings
from streamguard.recordings.stamped import timing
from writers import write_edf, write_xdf

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(0, 20, (6000, 2))
TWO = {"C3": NOISE[:2000, 0], "C4": NOISE[:2000, 1]}


@pytest.mark.parametrize(("lost_s", "jitter_s"), [(0.02, 0), (0.1, 0.002), (0.4, 0.01), (1.5, 0.03)])
def test_an_xdf_dropout_is_a_gap_and_moves_no_cue(tmp_path, lost_s, jitter_s):
    true = 500 + np.arange(6000) / 250 + lost_s * (np.arange(6000) >= 2500)
    cues = [300, 2400, 2600, 2650, 5800]
    eeg = {"stamps": true + RANDOM.uniform(-jitter_s, jitter_s, 6000), "values": NOISE, "labels": ["C3", "C4"]}
    markers = {"name": "cues", "type": "Markers", "rate": 2, "stamps": true[cues], "values": ["left"] * 5}
    write_xdf(tmp_path / "a.xdf", [{"name": "amp", "type": "signal", "rate": 250} | eeg, markers])
    recording = read_recording(tmp_path / "a.xdf")
    assert [event.sample for event in recording.events] == cues
    assert recording.gaps == ((2500, pytest.approx(lost_s, abs=2 * jitter_s + 1e-6)),)


@pytest.mark.parametrize("share", [0.02, 0.1])
@pytest.mark.parametrize("sfreq", [250, 256, 512])
def test_lost_packets_are_gaps_and_leave_the_rate_alone(sfreq, share):
    is_kept = np.repeat(np.random.default_rng(1).random(2000) > share, 12)
    places = np.flatnonzero(is_kept)
    rate, gaps = timing((1.7e9 + places / sfreq).round(3), None, None, "a file")
    assert rate == sfreq
    assert [at for at, _ in gaps] == (np.flatnonzero(np.diff(places) > 1) + 1).tolist()


def test_packets_stamped_on_arrival_lose_nothing():
    arrivals = np.maximum.accumulate(np.arange(2000) * 12 / 256 + RANDOM.exponential(0.01, 2000))
    arrivals[700:712] = arrivals[712]
    assert timing(np.repeat(arrivals, 12), None, None, "a file") == (256, ())


def test_an_edf_with_pauses(tmp_path):
    starts_s, notes = [*range(5), *range(8, 18), *range(30, 35)], [(3.5, "a"), (9, "b"), (33.25, "c")]
    write_edf(tmp_path / "a.edf", TWO, 100, starts_s=starts_s, notes=notes)
    recording = read_recording(tmp_path / "a.edf")
    assert recording.gaps == ((500, 3), (1500, 12))
    assert [(recording.times()[event.sample], event.marker) for event in recording.events] == notes


def test_biosemis_pause_bit_and_resting_level(tmp_path):
    status = np.full(2000, 0x10FF00)
    status[:20] |= 1 << 16
    status[1200:1220] |= 1 << 16
    status[[*range(500, 505), *range(1500, 1505)]] += 3
    write_edf(tmp_path / "a.bdf", TWO | {"EXG1": NOISE[2000:4000, 0], "Status": status}, 100)
    recording = read_recording(tmp_path / "a.bdf")
    assert (recording.gaps, recording.channels) == (((1200, 1),), ("C3", "C4"))
    assert recording.events == (Event(500, "65283"), Event(1500, "65283"))


def test_mnes_boundaries_and_skips(tmp_path):
    with mne.use_log_level("error"):
        parts = [
            mne.io.RawArray(1e-6 * half.T, mne.create_info(["C3", "C4"], 100, "eeg")) for half in np.split(NOISE, 2)
        ]
        raw = mne.concatenate_raws(parts)
        raw.annotations.append([10, 40], [2, 0], ["BAD_ACQ_SKIP", "left"])
        raw.save(tmp_path / "a_raw.fif")
    recording = read_recording(tmp_path / "a_raw.fif")
    assert (recording.gaps, recording.events) == (((1000, 2), (2800, 1)), (Event(3800, "left"),))
    np.testing.assert_allclose(recording.samples[3800], NOISE[4000], rtol=1e-5)


def test_the_rate_can_be_corrected_in_any_format(tmp_path, data):
    write_edf(tmp_path / "a.edf", TWO, 100)
    for path in (tmp_path / "a.edf", data / "bnci2015-003/s6.mat", data / "formats/brainvision/test.vhdr"):
        assert read_recording(path, SourceSettings(rate_hz=125)).sfreq == 125


@pytest.mark.filterwarnings("ignore:.*nominally")
def test_a_real_streams_hiccups_are_no_gaps_but_its_restart_is(data):
    assert [at for at, _ in read_recording(data / "formats/xdf/clock_resets.xdf").gaps] == [12876]
