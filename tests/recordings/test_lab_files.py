"""Files as BCI2000, BciPy, BIDS and others really write them. Each is written here, with synthetic values."""

from dataclasses import replace

import numpy as np
import pylsl
import pytest
from scipy import io

from rig import unique
from streamguard import StreamGuardWarning, read_recording
from streamguard.config import load_config, revised
from streamguard.live.lsl.streams import Overrides, map_format, open_inlet
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.epoching.stream import Stream
from streamguard.recordings import Event
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import synthetic
from streamguard_offline.paper.datasets import find_subjects
from streamguard_offline.paper.folds import load_subjects, paper_config
from writers import write_edf, write_xdf, xdf_streams

EEG = np.random.default_rng(0).normal(0, 20, (1000, 2)).round()


def test_bci2000_counts_become_microvolts_and_states_become_flashes(tmp_path):
    lines = [
        "[ State Vector Definition ]",
        "Running 1 0 0 0",
        "StimulusCode 8 0 0 1",
        "StimulusType 1 0 1 1",
        "[ Parameter Definition ]",
        "Source float SamplingRate= 250Hz 256 1 % // rate",
        "Source list ChannelNames= 2 Cz Pz // names",
        "Source floatlist SourceChOffset= 2 10 0 0 % % // counts",
        "Source floatlist SourceChGain= 2 0.5muV 0.001mV 1 % % // gain",
    ]
    first = "BCI2000V= 1.1 HeaderLen= {:5} SourceCh= 2 StatevectorLen= 2 DataFormat= float32\r\n"
    rest = "\r\n".join([*lines, "", ""])
    states = np.ones(1000, "<u2")
    states[100:110] |= 200 << 1
    states[300:310] |= 3 << 1 | 1 << 9
    body = np.hstack([(EEG * [2, 1] + [10, 0]).astype("<f4").view("u1"), states[:, None].view("u1")])
    (tmp_path / "a.dat").write_bytes((first.format(len(first.format(0) + rest)) + rest).encode() + body.tobytes())
    found = read_recording(tmp_path / "a.dat")
    assert (found.channels, found.sfreq) == (("Cz", "Pz"), 250)
    assert found.samples == pytest.approx(EEG)
    assert found.markers() == [(100, "nontarget"), (100, "200"), (300, "target"), (300, "3")]


def test_bcipy_is_timed_by_its_lsl_clock_and_has_its_triggers(tmp_path):
    stamps = 5000 + np.arange(1000) / 250 + 2 * (np.arange(1000) >= 500)
    rows = [f"{at + 1},{one[0]},{one[1]},0.0,{stamps[at]:.6f}" for at, one in enumerate(EEG)]
    header = ["daq_type,DSI", "sample_rate,250", "timestamp,Cz,Pz,TRG,lsl_timestamp"]
    (tmp_path / "raw_data.csv").write_text("\n".join([*header, *rows]))
    (tmp_path / "triggers.txt").write_text("starting_offset offset -70.0\nN prompt 70.4\nN target 71\n< nontarget 75\n")
    found = read_recording(tmp_path / "raw_data.csv")
    assert found.gaps == ((500, pytest.approx(2)),)
    assert found.markers() == [(100, "prompt"), (250, "target"), (250, "N"), (750, "nontarget"), (750, "<")]


def test_a_bids_table_is_inherited_and_replaces_the_annotations(tmp_path):
    (folder := tmp_path / "sub-01/eeg").mkdir(parents=True)
    (tmp_path / "dataset_description.json").write_text("{}")
    write_fif(synthetic(1, 1, 20), path := folder / "sub-01_task-mi_eeg.fif")
    (tmp_path / "task-other_events.tsv").write_text("onset\ttrial_type\n1\twrong\n")
    rows = ["onset\tduration\ttrial_type", "2\t0\tright", "5\tn/a\tnone", "6\t0\tn/a", "8\t0\tboundary"]
    (tmp_path / "task-mi_events.tsv").write_text("\n".join(rows))
    found = read_recording(path)
    assert (found.events, found.gaps) == ((Event(256, "right"), Event(640, "none")), ((1024, 1.0),))
    (folder / "sub-01_events.tsv").write_text("onset\ttrial_type\n1\tnearer\n")
    assert read_recording(path).events == (Event(128, "nearer"),)


def test_xdf_scales_its_counts_and_leaves_out_a_cue_in_a_dropout(tmp_path):
    recording = synthetic(1, 1, 20)
    recording = replace(recording, samples=(4 * recording.samples).round() / 4, gaps=((1000, 2.0),))
    eeg, cues = xdf_streams(recording, values=recording.samples * 4, unit="microvolts", scale=0.25)
    write_xdf(tmp_path / "a.xdf", [eeg, cues | {"stamps": [1002, 1009], "values": ["kept", "lost"]}])
    with pytest.warns(StreamGuardWarning, match=r"\b1 .*markers"):
        found = read_recording(tmp_path / "a.xdf")
    assert found.samples == pytest.approx(recording.samples)
    assert found.events == (Event(256, "kept"),)


def test_a_live_stream_scales_its_counts_too():
    config = revised(load_config("synthetic"), signal={"channels": ["Cz", "Pz"], "band_hz": [], "standardise": "none"})
    info = pylsl.StreamInfo(name := unique(), "EEG", 2, 128, "int16", name)
    channels = info.desc().append_child("channels")
    for label, factor in (("Cz", "0.5"), ("Pz", "0.25")):
        channels.append_child("channel").append_child_value("label", label).append_child_value("scaling_factor", factor)
    outlet = pylsl.StreamOutlet(info)
    described = open_inlet(pylsl.resolve_byprop("name", name, timeout=30)[0])[1]
    stream = Stream(config, map_format(described, config, Overrides()), Baseline(np.full(2, 20.0)))
    list(stream.push(EEG * [2, 4], np.arange(1000) / 128))
    assert stream.history.epoch(0) == pytest.approx(EEG[:256].T)
    del outlet


def test_eeglab_events_that_are_numbers(tmp_path):
    events = np.array([(769.0, 101.0), (-99.0, 501.0)], [("type", "O"), ("latency", "O")])
    channels = np.array([("Cz",), ("Pz",)], [("labels", "O")])
    facts = {"nbchan": 2, "pnts": 1000, "trials": 1, "srate": 250.0, "xmin": 0.0, "data": EEG.T.astype("f4")}
    io.savemat(tmp_path / "a.set", {"EEG": facts | {"chanlocs": channels, "event": events}})
    found = read_recording(tmp_path / "a.set")
    assert (found.events, found.gaps) == ((Event(100, "769"),), ((500, 1.0),))


def test_a_discontinuous_edf_with_a_suffix_in_capitals(tmp_path):
    write_edf(tmp_path / "a.EDF", {"Cz": EEG[:, 0]}, 250, starts_s=[0, 1, 5, 6], notes=[(5.4, "go")])
    found = read_recording(tmp_path / "a.EDF")
    assert (found.events, found.gaps) == ((Event(600, "go"),), ((500, 3.0),))


def test_openbci_has_the_channels_that_it_states_and_brainflow_gets_no_guessed_names(tmp_path):
    head = "%OpenBCI Raw EXG Data\n%Number of channels = 8\n%Sample Rate = 250 Hz\n"
    rows = [", ".join(map(str, [at % 256, *np.tile(one, 11)])) for at, one in enumerate(EEG)]
    (tmp_path / "a.txt").write_text(head + "\n".join(rows))
    assert len(read_recording(tmp_path / "a.txt").channels) == 8
    rows = ["\t".join(map(str, [at, *one, *one, f"{1.7e9 + at / 250:.6f}", 0])) for at, one in enumerate(EEG)]
    (tmp_path / "b.csv").write_text("\n".join(rows))
    assert read_recording(tmp_path / "b.csv").channels == ("Ch1", "Ch2", "Ch3", "Ch4")


def test_the_benchmark_takes_derivatives_for_no_subject_and_no_epoch_across_a_gap(tmp_path):
    for name in ("sub-01", "derivatives/sub-01"):
        (tmp_path / name).mkdir(parents=True)
        write_fif(synthetic(1, 1, 10), tmp_path / name / "a_raw.fif")
    assert list(find_subjects("folders", tmp_path)) == ["sub-01"]
    recordings = [replace(synthetic(number, 1, 30), gaps=((800, 1.0),) * (number == 1)) for number in range(1, 5)]
    readers = {one.name: [lambda one=one: one] for one in recordings}
    counts = [len(one.labels) for one in load_subjects(readers, paper_config(load_config("synthetic")))]
    assert counts[0] == counts[1] - 1
