import json

import mne
import numpy as np
import pytest

from rig import cli
from streamguard import StreamGuardError, read_recording
from streamguard.config.settings import SourceSettings
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.names import canonical, is_eeg
from streamguard.recordings.synthetic import synthetic
from writers import write_xdf, xdf_streams

REAL = [
    ("formats/xdf/bessy_ssvep_example.xdf", 7, 300, 33002, 258),
    ("formats/xdf/muselsl2_P002.xdf", 4, 256, 4356, 0),
    ("formats/xdf/clock_resets.xdf", 8, 100, 27815, 175),
    ("formats/xdf/minimal.xdf", 3, 10, 9, 9),
    ("formats/bdf/test_bdf_stim_channel.bdf", 3, 500, 5000, {"1": 7, "2": 1, "4": 1}),
    ("formats/brainvision/test.vhdr", 26, 1000, 7900, None),
    ("formats/edf/duplicate_channel_labels.edf", 3, 250, 2500, 0),
    ("formats/edf/test_uneven_samp.edf", 2, 100, None, 0),
    ("formats/edf/test_utf8_annotations.edf", 10, 200, None, {"RECORD START": 1, "仰卧": 1}),
    ("formats/gdf/ssvep_exo_s01.gdf", 8, 256, 57024, 97),
    ("formats/eeglab/test_raw_event_duration.set", 1, 128, 513, 3),
    ("formats/muse/*.csv", 4, 256, 30732, {"1": 165, "2": 32}),
    ("formats/openbci/*.txt", 8, 250, 22490, 0),
    ("eegmmidb/S001/S001R04.edf", 64, 160, 20000, {"T0": 15, "T1": 8, "T2": 7}),
    ("ssvep-exo/subject01/*02.16?_raw.fif", 8, 256, 57024, dict.fromkeys("1234", 8)),
    ("bnci2015-003/s6.mat", 8, 256, 52014, {"nontarget": 1500, "target": 300}),
]


@pytest.mark.parametrize(("pattern", "channels", "sfreq", "samples", "events"), REAL)
def test_real_files(data, pattern, channels, sfreq, samples, events):
    ran = cli("inspect", next(data.glob(pattern)), "--json")
    found = json.loads(ran.out)
    assert (len(found["channels"]), found["sfreq"]) == (channels, sfreq)
    assert samples in (None, found["n_samples"])
    assert events in (None, found["events"], sum(found["events"].values()))
    assert ("92.9 Hz" in ran.err) == ("clock_resets" in pattern)


def test_an_xdf_without_eeg_names_its_streams(data):
    ran = cli("inspect", data / "formats/xdf/empty_streams.xdf")
    assert ran.status == 2
    assert "no EEG stream" in ran.err
    assert "--stream" in ran.err


def test_two_eeg_streams_need_a_choice(tmp_path):
    one, two = synthetic(1, 1, 10), synthetic(2, 1, 10)
    write_xdf(tmp_path / "a.xdf", [*xdf_streams(one), xdf_streams(two, name="other")[0]])
    with pytest.raises(StreamGuardError, match=r"--stream.*'amp'.*'other'"):
        read_recording(tmp_path / "a.xdf")
    chosen = read_recording(tmp_path / "a.xdf", SourceSettings(stream="other"))
    np.testing.assert_array_equal(chosen.samples, two.samples)
    assert chosen.events == one.events


def test_fif_keeps_events_when_it_starts_mid_acquisition(tmp_path):
    recording = synthetic(1, 1, 20)
    write_fif(recording, tmp_path / "whole_raw.fif")
    raw = mne.io.read_raw(tmp_path / "whole_raw.fif", verbose="error")
    raw.crop(1.0).save(tmp_path / "cut_raw.fif", verbose="error")
    cut = read_recording(tmp_path / "cut_raw.fif")
    assert cut.events == recording.crop(128, 10**6).events
    np.testing.assert_allclose(cut.samples, recording.samples[128:], atol=1e-3)


@pytest.mark.parametrize("suffix", [".edf", ".fif", ".xdf", ".mat", ".csv", ".vhdr", ".docx"])
def test_a_damaged_file_gets_one_message(tmp_path, suffix):
    (tmp_path / f"bad{suffix}").write_bytes(bytes(range(256)) * 4)
    ran = cli("inspect", tmp_path / f"bad{suffix}")
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert f"bad{suffix}" in ran.err


def test_names():
    assert {canonical(name) for name in ("T3", "t7.", "EEG T3-Ref", " T7 ")} == {"T7"}
    assert not any(map(is_eeg, ("TRG", "Counter", "ACC_X", "Accel Channel 0", "Right AUX", "EOG-left", "Sample Index")))
    assert all(map(is_eeg, ("AF3", "EXG Channel 0", "TP9", "Fc5.", "S1", "Ch12")))


def test_the_generator_is_seeded_and_subjects_differ():
    assert synthetic(1, 1, 20).fingerprint() == synthetic(1, 1, 20).fingerprint() != synthetic(2, 1, 20).fingerprint()
