"""Files that are damaged, ambiguous or oddly timed: each cue is in its place, or the cause is named. Synthetic EEG."""

import json
import warnings
from dataclasses import replace

import numpy as np
import pytest

from rig import cli, succeed
from streamguard import Event, Recording, StreamGuardError, StreamGuardWarning, load_config, read_recording
from streamguard.config import revised
from streamguard.paradigms.registry import paradigm_of
from streamguard.recordings.mne_files import write_fif
from streamguard_client import Sealer
from writers import write_edf, write_xdf, xdf_streams

EEG = np.random.default_rng(0).normal(0, 20, (15000, 2))
CUES = tuple(Event(at, "left") for at in range(250, 15000, 1000))
RECORDING = Recording(EEG, ("C3", "C4"), 250, CUES)


def read(path, **options):
    """The recording, and its warnings."""
    with warnings.catch_warnings(record=True, action="always") as said:
        return read_recording(path, **options), " ".join(str(one.message) for one in said)


@pytest.mark.parametrize("leap_s", [2e5, -2e5, 30, -1, np.nan])
@pytest.mark.parametrize("rows", [[0], [7600], [14999], [3000, 9000, 9001]], ids=str)
def test_wild_stamps_move_no_cue_and_make_no_gap(tmp_path, rows, leap_s):
    eeg, cues = xdf_streams(RECORDING)
    eeg["stamps"][rows] += leap_s
    write_xdf(tmp_path / "a.xdf", [eeg, cues])
    found, said = read(tmp_path / "a.xdf")
    assert (found.events, found.gaps, "timestamps" in said) == (CUES, (), True)


@pytest.mark.parametrize("leap_s", [2e5, 20, 3, 0.5])
@pytest.mark.parametrize("markers_too", [False, True])
def test_after_a_leap_back_each_cue_is_in_its_place_or_named(tmp_path, leap_s, markers_too):
    eeg, cues = xdf_streams(RECORDING)
    eeg["stamps"][7600:] -= leap_s
    cues["stamps"] = [
        at - leap_s * (markers_too and one.sample > 7600) for at, one in zip(cues["stamps"], CUES, strict=True)
    ]
    write_xdf(tmp_path / "a.xdf", [eeg, cues])
    found, said = read(tmp_path / "a.xdf")
    assert set(CUES[:2]) <= set(found.events) <= set(CUES)
    assert (found.events == CUES) == (markers_too and leap_s > 4) == ("step back" not in said)


@pytest.mark.parametrize("wild_s", [0.3, -50, 1e6])
@pytest.mark.parametrize("which", [0, 5, 11])
def test_a_wild_clock_offset_moves_no_cue(tmp_path, which, wild_s):
    eeg, cues = xdf_streams(RECORDING)
    offsets = [(500 + 5 * at, 500 + wild_s * (at == which)) for at in range(12)]
    write_xdf(tmp_path / "a.xdf", [eeg | {"stamps": eeg["stamps"] - 500, "offsets": offsets}, cues])
    assert read_recording(tmp_path / "a.xdf").events == CUES


def test_sealed_markers_outlast_a_fast_amplifier_but_not_a_move(tmp_path):
    eeg, cues = xdf_streams(RECORDING, stamps=1000 + np.arange(15000) / 251)
    sealer, sent = Sealer(bytes(32)), 1000 + np.array([1.0, *range(45, 58)])
    cues |= {
        "values": [sealer.seal(str(n), at) for n, at in enumerate(sent.tolist())],
        "stamps": sent + 0.2 * (sent == 1050),
    }
    write_xdf(tmp_path / "a.xdf", [eeg, cues])
    texts = {one.marker for one in read(tmp_path / "a.xdf", key=bytes(32))[0].events}
    assert set(map(str, range(14))) - texts == {"6"}


@pytest.mark.parametrize(
    ("stored", "size", "is_named"), [(EEG.round(), 0.5, False), (EEG.round() * 0.5, 1, False), (EEG, 1, True)]
)
def test_a_scaling_factor_is_for_counts(tmp_path, stored, size, is_named):
    write_xdf(tmp_path / "a.xdf", xdf_streams(RECORDING, values=stored, unit="microvolts", scale=0.5))
    found, said = read(tmp_path / "a.xdf")
    assert (np.allclose(found.samples, size * stored), "scaling_factor" in said) == (True, is_named)


def write_csv(path, heading="time,C3,C4", more=""):
    path.write_text("\n".join([heading, *(f"{at / 250},{a},{b}{more}" for at, (a, b) in enumerate(EEG[:1000]))]))


@pytest.mark.parametrize("name", ["a.edf", "a_raw.fif", "a.xdf", "a.csv"])
def test_a_file_that_is_cut_short_is_not_taken_for_the_whole(tmp_path, name):
    path = tmp_path / name
    write_edf(tmp_path / "a.edf", {"C3": EEG[:, 0]}, 250)
    write_fif(RECORDING, tmp_path / "a_raw.fif")
    write_xdf(tmp_path / "a.xdf", xdf_streams(RECORDING))
    write_csv(tmp_path / "a.csv")
    assert read(path)[1] == ""
    path.write_bytes(path.read_bytes()[: -25 if name in ("a.csv", "a.xdf") else -5000])
    try:
        said = read(path)[1]
    except StreamGuardError as error:
        said = str(error)
    assert name in said


def test_damage_inside_an_xdf_file_is_refused(tmp_path):
    write_xdf(path := tmp_path / "a.xdf", xdf_streams(RECORDING))
    content = path.read_bytes()
    path.write_bytes(content[:100_000] + bytes(777) + content[100_000:])
    with pytest.raises(StreamGuardError, match="damaged"):
        read_recording(path)


@pytest.mark.parametrize("more", [",7", ",1.5"])
def test_rows_with_more_fields_than_headings_are_refused(tmp_path, more):
    write_csv(tmp_path / "a.csv", more=more)
    with pytest.raises(StreamGuardError, match=r"line 2 .*fields"):
        read_recording(tmp_path / "a.csv")


@pytest.fixture
def bids(tmp_path):
    """A recording in a data set, whose own annotations are the cues."""
    (folder := tmp_path / "set/sub-01/eeg").mkdir(parents=True)
    (tmp_path / "set/dataset_description.json").write_text("{}")
    write_fif(RECORDING, path := folder / "sub-01_task-mi_eeg.fif")
    return path


def table(path, *rows):
    path.write_text("\n".join(row.replace(" ", "\t") for row in ("onset duration trial_type", *rows)))


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (["1500 0 a", "4988 0 b"], "milliseconds"),
        (["1,500 0 a"], "line 2"),
        (["1 0 a", "2 0 b c"], "line 3"),
        (["1 soon a"], "duration"),
        (['1 0 "a', "2 0 b"], "quotation"),
    ],
)
def test_an_ambiguous_events_table_is_refused_by_name(bids, rows, named):
    table(bids.with_name("sub-01_task-mi_events.tsv"), *rows)
    with pytest.raises(StreamGuardError, match=rf"events\.tsv.*{named}"):
        read_recording(bids)


def test_decimal_commas_are_read_and_events_outside_are_named(bids):
    table(bids.with_name("sub-01_task-mi_events.tsv"), "-1 0 early", "1,5 0 a", "4,988 0 b", "61 0 late")
    with pytest.warns(StreamGuardWarning, match=r"2 of the 4 .*events\.tsv"):
        assert read_recording(bids).events == (Event(375, "a"), Event(1247, "b"))


@pytest.mark.parametrize(
    "name", ["eeg/oldevents.tsv", "eeg/task-mi_run-2_events.tsv", "../sub-02_events.tsv", "../../events.tsv"]
)
def test_an_unrelated_table_replaces_no_cue(bids, name):
    table(bids.parents[1] / name, "1 0 unrelated")
    assert read_recording(bids).events == CUES


def test_a_table_is_inherited_however_the_path_is_spelt(bids, tmp_path, monkeypatch):
    table(tmp_path / "set/task-mi_events.tsv", "1 0 inherited")
    (other := tmp_path / "set/sub-02/eeg").mkdir(parents=True)
    table(other / "task-mi_events.tsv", "1 0 unrelated")
    (tmp_path / "link").symlink_to(bids.parent)
    bids.rename(tmp_path / "annexed")
    bids.symlink_to(tmp_path / "annexed")
    monkeypatch.chdir(other)
    for folder in (bids.parent, "../../sub-01/eeg", tmp_path / "link"):
        assert read_recording(f"{folder}/{bids.name}").events == (Event(250, "inherited"),)
    table(tmp_path / "set/sub-01_events.tsv", "1 0 rival")
    with pytest.raises(StreamGuardError, match=r"sub-01_events\.tsv"):
        read_recording(bids)


@pytest.mark.parametrize(
    ("stamped", "lines", "settings"),
    [
        (
            True,
            ["starting_offset offset -50", "A target 51.75"],
            {"devices.json": [{"name": "Amp", "static_offset": 0.25}]},
        ),
        (
            True,
            ["starting_offset offset -50", "A target 51.75"],
            {"parameters.json": {"static_trigger_offset": {"value": "0.25"}}},
        ),
        (False, ["calibration_trigger calib 7", "A target 8.5", "offset offset_correction 0.5"], {}),
    ],
)
def test_bcipys_cues_lie_where_its_own_analysis_puts_them(tmp_path, stamped, lines, settings):
    rows = [f"{at + 1},{a},{b}" + f",{50 + at / 250}" * stamped for at, (a, b) in enumerate(EEG[:1000])]
    head = ["daq_type,Amp", "sample_rate,250", "timestamp,C3,C4" + ",lsl_timestamp" * stamped]
    (tmp_path / "raw_data.csv").write_text("\n".join(head + rows))
    (tmp_path / "triggers.txt").write_text("\n".join(lines))
    for name, content in settings.items():
        (tmp_path / name).write_text(json.dumps(content))
    assert read_recording(tmp_path / "raw_data.csv").events[-1] == Event(500, "target")


def test_init_takes_a_bci2000_spellers_layout_from_its_header_and_another_is_refused(tmp_path):
    items = [*"ABCDEFGH", "%20"]
    lines = [
        "StimulusCode 8 0 0 0",
        "StimulusType 1 0 1 0",
        "Source int SamplingRate= 250",
        "Source list ChannelNames= 2 Cz Pz",
    ]
    lines += [f"App matrix TargetDefinitions= 9 3 {' '.join(f'{one} {one} 1' for one in items)} // items"]
    lines += ["App intlist NumMatrixColumns= 1 3 6 1 %", "App intlist NumMatrixRows= 1 3 6 1 %"]
    header = "\r\n".join(["HeaderLen= 600 SourceCh= 2 StatevectorLen= 2", *lines, ""]).ljust(600).encode()
    states = np.zeros((len(EEG), 2), np.uint8)
    for flash, at in enumerate(range(500, 3500, 50)):
        states[at : at + 20] = flash % 6 + 1, flash % 6 + 1 in (1, 5)
    (tmp_path / "a.dat").write_bytes(header + np.hstack([EEG.astype("<i2").view(np.uint8), states]).tobytes())
    succeed("init", tmp_path / "a.dat", "-o", tmp_path / "a.toml")
    config, recording = load_config(tmp_path / "a.toml"), read_recording(tmp_path / "a.dat")
    flashes = config.commands.flashes
    assert (flashes["1"], flashes["6"]) == (("A", "B", "C"), ("C", "F", "(9)"))
    assert {one.label for one in paradigm_of(config).labelled(recording).intentions} == {"B"}
    transposed = revised(config, commands={"flashes": dict(zip("456123", flashes.values(), strict=True))})
    with pytest.raises(StreamGuardError, match=r"a\.dat.*commands\.flashes"):
        paradigm_of(transposed).labelled(recording)


@pytest.mark.parametrize("others", [["768", "1023", "32766"], ["768", "786", "781", "800", "33282", "33537"]])
def test_init_makes_no_class_of_gdfs_other_codes(tmp_path, others):
    events = [Event(1000 * trial + 10, ("769", "770")[trial % 2]) for trial in range(14)]
    events += [
        Event(1000 * trial + 200 + 130 * place, code) for trial in range(14) for place, code in enumerate(others)
    ]
    write_fif(replace(RECORDING, events=tuple(sorted(events))), tmp_path / "a_raw.fif")
    assert cli("init", tmp_path / "a_raw.fif", "-o", tmp_path / "a.toml").status == 0
    assert sorted(load_config(tmp_path / "a.toml").epochs.markers) == ["769", "770"]
