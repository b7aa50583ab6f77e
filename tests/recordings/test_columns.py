"""Which channels are EEG, which hold events, and in what unit."""

import json

import mne
import numpy as np
import pytest

import streamguard
from rig import cli, succeed
from streamguard import Event, StreamGuardError, StreamGuardWarning, read_recording
from streamguard.config.settings import SourceSettings
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import synthetic
from writers import write_edf, write_xdf

NOISE = np.random.default_rng(0).normal(0, 20, (1000, 3)).round()
TWO = {"C3": NOISE[:, 0], "C4": NOISE[:, 1]}
CUES = (Event(200, "7"), Event(600, "9"))


def pulses(rest=0):
    values = np.full(1000, rest)
    values[200:210], values[600:603] = 7, 9
    return values


@pytest.mark.parametrize("rest", [0, 255])
@pytest.mark.parametrize("name", ["Trigger", "TRG", "STI 014", "Marker", "Event", "Status", "Trig1", "stim"])
def test_a_trigger_channel_by_any_usual_name(tmp_path, name, rest):
    write_edf(tmp_path / "a.edf", TWO | {name: pulses(rest)}, 100)
    stream = {"name": "amp", "type": "EEG", "rate": 100, "stamps": np.arange(1000) / 100, "labels": ["C3", "C4", name]}
    write_xdf(tmp_path / "a.xdf", [stream | {"values": np.c_[NOISE[:, :2], pulses(rest)]}])
    for recording in map(read_recording, (tmp_path / "a.edf", tmp_path / "a.xdf")):
        assert (recording.channels, recording.events, recording.events_from) == (("C3", "C4"), CUES, (name,))


def test_a_trigger_by_another_name_is_pointed_out_and_can_be_named(tmp_path):
    write_edf(tmp_path / "a.edf", TWO | {"DC1": pulses(), "Battery": np.full(1000, 90)}, 100)
    with pytest.warns(StreamGuardWarning, match=r"DC1.*--events"):
        assert read_recording(tmp_path / "a.edf").events == ()
    shown = json.loads(succeed("inspect", tmp_path / "a.edf", "--events", "DC1", "--json"))
    assert (shown["events"], shown["events_from"], list(shown["left_out"])) == ({"7": 1, "9": 1}, ["DC1"], ["Battery"])
    assert "'DC2'" in cli("inspect", tmp_path / "a.edf", "--events", "DC2").err


def test_one_channel_for_each_cue(tmp_path):
    eeg = {"name": "amp", "type": "EEG", "rate": 100, "stamps": np.arange(1000) / 100, "values": NOISE}
    notes = {"name": "notes", "type": "annotations", "rate": 0, "stamps": [2, 6], "labels": ["left", "right"]}
    write_xdf(tmp_path / "a.xdf", [eeg, notes | {"values": np.array([[0, -1], [1.5, 0]])}])
    write_edf(tmp_path / "a.edf", TWO | {"right": 1 * (pulses() == 7), "left": 1 * (pulses() == 9)}, 100)
    assert read_recording(tmp_path / "a.xdf").events == (Event(200, "right"), Event(600, "left"))
    assert read_recording(tmp_path / "a.edf", SourceSettings(events=("left", "right"))).events == (
        Event(200, "right"),
        Event(600, "left"),
    )


def test_a_marker_stream_that_is_sampled_like_a_channel(tmp_path):
    stamped = {"rate": 100, "stamps": np.arange(1000) / 100}
    streams = [
        {"name": "amp", "type": "EEG", "values": NOISE},
        {"name": "port", "type": "Markers", "values": 1.0 * pulses()[:, None]},
    ]
    write_xdf(tmp_path / "a.xdf", [one | stamped for one in streams])
    assert read_recording(tmp_path / "a.xdf").events == CUES


def test_bids_sidecars(tmp_path):
    write_edf(tmp_path / "sub-1_eeg.edf", TWO | {"Cz": NOISE[:, 2], "Fp1": NOISE[::-1, 2]}, 100)
    (tmp_path / "sub-1_events.tsv").write_text("onset\tduration\ttrial_type\tvalue\n2\t1.5\tleft\t7\n6\tn/a\tn/a\t9\n")
    (tmp_path / "sub-1_channels.tsv").write_text("name\ttype\tstatus\nC3\tEEG\tgood\nCz\tEEG\tbad\nFp1\tVEOG\tn/a\n")
    recording = read_recording(tmp_path / "sub-1_eeg.edf")
    assert (recording.events, recording.events[0].duration_s) == ((Event(200, "left"), Event(600, "9")), 1.5)
    assert (recording.channels, recording.left_out) == (("C3", "C4"), {"Cz": "marked bad", "Fp1": "of the type VEOG"})
    assert read_recording(tmp_path / "sub-1_eeg.edf", SourceSettings(events=("value",))).events == CUES


def test_a_channel_that_the_file_marks_bad_is_not_used_unless_rebuilt(bundle, tmp_path):
    write_fif(synthetic(7, 3), tmp_path / "a_raw.fif")
    raw = mne.io.read_raw(tmp_path / "a_raw.fif", preload=True, verbose="error")
    raw.info["bads"] = ["Cz"]
    raw.save(tmp_path / "b_raw.fif", verbose="error")
    with pytest.raises(StreamGuardError, match=r"Cz.*--without"):
        streamguard.calibrate(bundle, [tmp_path / "b_raw.fif"])
    assert streamguard.calibrate(bundle, [tmp_path / "b_raw.fif"], without=["Cz"]).rebuilt


def test_a_guards_own_channel_is_eeg_whatever_its_name(tmp_path):
    write_edf(tmp_path / "a.edf", TWO | {"left ear": NOISE[:, 2]}, 100)
    assert read_recording(tmp_path / "a.edf").channels == ("C3", "C4")
    assert read_recording(tmp_path / "a.edf", needed=["left ear"]).channels == (
        "C3",
        "C4",
        "left ear",
    )


@pytest.mark.parametrize(
    ("unit", "given", "factor"),
    [
        *((one, None, 1) for one in ("uV", "uv", "UV", "µV", "microV", "")),
        ("mV", None, 1e3),
        ("V", "uV", 1),
        ("uV", "mV", 1e3),
    ],
)
def test_an_edfs_unit(tmp_path, unit, given, factor):
    write_edf(tmp_path / "a.edf", TWO, 100, unit)
    np.testing.assert_allclose(
        read_recording(tmp_path / "a.edf", SourceSettings(unit=given)).samples, factor * NOISE[:, :2]
    )


@pytest.mark.parametrize(("unit", "warning"), [("counts", "'counts' is unknown"), ("V", "varies by 2\\d V")])
def test_a_doubtful_unit_is_pointed_out(tmp_path, unit, warning):
    write_edf(tmp_path / "a.edf", TWO, 100, unit)
    with pytest.warns(StreamGuardWarning, match=warning):
        read_recording(tmp_path / "a.edf")


@pytest.mark.parametrize(
    "path", ["brainvision/test.vhdr", "eeglab/test_raw_event_duration.set", "gdf/ssvep_exo_s01.gdf"]
)
@pytest.mark.filterwarnings("ignore:.*outside the recording")
def test_real_files_are_mnes_microvolts_and_take_a_unit(data, path):
    recording, raw = read_recording(data / "formats" / path), mne.io.read_raw(data / "formats" / path, verbose="error")
    np.testing.assert_allclose(recording.samples.T, 1e6 * raw.get_data(list(recording.channels)), rtol=1e-6)
    small, large = (read_recording(data / "formats" / path, SourceSettings(unit=unit)) for unit in ("uV", "mV"))
    np.testing.assert_allclose(1000 * small.samples, large.samples)
