"""Text files as particular programs write them, with the same EEG and cues in each."""

import mne
import numpy as np
import pytest

from streamguard import Event, read_recording

EEG = np.random.default_rng(0).normal(0, 30, (1000, 8)).round(3)
CUES = {250: 3, 700: 4}


def lines(header, row, separator=","):
    body = (separator.join(map(str, row(i, *EEG[i]))) for i in range(len(EEG)))
    return "\n".join([*header, *body]) + "\n"


def mind_monitor(i, a, b, *_):
    stamp = f"2025-03-01 09:00:{i / 250:06.3f}"
    return [f"{stamp},,,,,{CUES[i]}\n{stamp}" if i in CUES else stamp, 0.4, a, b, 1]


FILES = {
    "emotiv": lines(
        [
            "title:x, sampling rate:eeg_250;mot_32",
            "Timestamp,EEG.Counter,EEG.AF3,EEG.T7,EEG.RawCq,MarkerIndex,MarkerValueInt,CQ.AF3,POW.T7.Alpha",
        ],
        lambda i, a, b, *_: [
            1.7e9 + i / 250,
            i % 128,
            a,
            b,
            470,
            *([i, CUES[i]] if i in CUES else ["", ""]),
            4,
            "" if i % 16 else 1.5,
        ],
    ),
    "openvibe": lines(
        ["Time:250Hz,Epoch,C3,C4,Event Id,Event Date,Event Duration"],
        lambda i, a, b, *_: [i / 250, i // 32, a, b, *([CUES[i], i / 250, 0] if i in CUES else [""] * 3)],
    ),
    "unicorn": lines(
        ["EEG 1,EEG 2,Accelerometer X,Battery Level,Counter,Validation Indicator,Trigger"],
        lambda i, a, b, *_: [a, b, 0.01 * b, 93.3, i + 1, 1, CUES.get(i, 0)],
    ),
    "brainflow": lines([], lambda i, *eeg: [i % 256, *eeg, *[0] * 13, f"{1.7e9 + i / 250:.6f}", CUES.get(i, 0)], "\t"),
    "mind monitor": lines(["TimeStamp,Alpha_TP9,RAW_TP9,RAW_AF7,HeadBandOn,Elements"], mind_monitor),
    "muse-lsl": lines(
        ["timestamps,TP9,AF7,Right AUX"],
        lambda i, a, b, c, *_: [1.7e9 + i / 250, a, b, c, *[CUES.get(i, 0)] * (i > 11)],
    ),
    "milliseconds": lines(["time,C3,C4,marker"], lambda i, a, b, *_: [4 * i, a, b, CUES.get(i, "")]),
    "unicode minus": lines(["time,C3,C4,marker"], lambda i, a, b, *_: [i / 250, a, b, CUES.get(i, "")]).replace(
        "-", "\N{MINUS SIGN}"
    ),
    "quoted newline": lines(
        ["time,C3,C4,marker,remark"], lambda i, a, b, *_: [i / 250, a, b, CUES.get(i, ""), '"two\nlines"' * (i == 5)]
    ),
}


def check(path):
    recording = read_recording(path)
    assert (recording.sfreq, recording.gaps) == (250, ())
    assert recording.events == tuple(Event(at, str(code)) for at, code in CUES.items())
    np.testing.assert_allclose(recording.samples, EEG[:, : 8 if "brainflow" in path.name else 2])


@pytest.mark.parametrize("name", FILES)
def test_a_programs_file(tmp_path, name):
    (tmp_path / f"{name}.csv").write_text(FILES[name], encoding="utf-8")
    check(tmp_path / f"{name}.csv")


@pytest.mark.parametrize("time_format", [None, "ms", "timedelta", "datetime"])
def test_mnes_data_frame(tmp_path, time_format):
    info = mne.create_info(["C3", "C4", "STI 014"], 250, ["eeg", "eeg", "stim"])
    raw = mne.io.RawArray(np.c_[1e-6 * EEG[:, :2], [CUES.get(i, 0) for i in range(1000)]].T, info, verbose="error")
    raw.set_meas_date(1.7e9).to_data_frame(time_format=time_format).to_csv(tmp_path / "a.csv")
    check(tmp_path / "a.csv")


def test_several_codes_in_a_cell_and_a_spellers_columns(tmp_path):
    def row(i, a, b, *_):
        return [i / 250, a, b, "768:769" * (i == 9), CUES.get(i - i % 5, 0), int(i - i % 5 == 700)]

    (tmp_path / "a.csv").write_text(lines(["time,C3,C4,Event Id,StimulusCode,StimulusType"], row))
    found = [(one.sample, one.marker, one.code) for one in read_recording(tmp_path / "a.csv").events]
    assert found == [(9, "768", None), (9, "769", None), (250, "nontarget", "3"), (700, "target", "4")]
