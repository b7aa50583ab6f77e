import numpy as np
import pytest

from streamguard import Event, StreamGuardError, read_recording
from streamguard.config.settings import SourceSettings

VALUES = np.random.default_rng(0).normal(0, 30, (600, 2)).round(3)
ROWS = [f"{1.7e9 + i / 256:.3f},{a},{b},{i % 256},{2 if i in (100, 101) else 0}" for i, (a, b) in enumerate(VALUES)]
PLAIN = "\n".join(["timestamps,TP9,AF7,Counter,Marker", *ROWS, ""])


def read(tmp_path, content, **source):
    (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_recording(tmp_path / "a.csv", SourceSettings(**source))


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", " "),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace("\n", ",checked\n"),
        ("Zoë's export,,,,\n\n" + PLAIN + ",,,,\n").encode("cp1252"),
        "\n".join(",".join(f'"{cell}"' for cell in line.split(",")) for line in PLAIN.splitlines()),
        PLAIN.replace(",0\n", ",\n").replace(",2\n", ",2.0\n"),
    ],
    ids=["plain", "bom", "utf16", "german", "spaces", "padded", "trailing", "remarks", "title", "quoted", "floats"],
)
def test_a_file_as_users_save_it(tmp_path, content):
    recording = read(tmp_path, content)
    assert (recording.channels, recording.sfreq, recording.events) == (("TP9", "AF7"), 256, (Event(100, "2"),))
    np.testing.assert_array_equal(recording.samples, VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace(f",{VALUES[5, 0]},", ",12 uV,"), "line 7, column TP9: '12 uV'"),
        (PLAIN.replace(ROWS[5], ROWS[5] + ",9"), "line 7 has more fields"),
        (PLAIN.replace(ROWS[5][:14], "#DIV/0!"), "line 7, column timestamps"),
        (PLAIN.replace("AF7", "TP9"), "repeats TP9"),
        ("\n".join(ROWS), "no header row"),
        (PLAIN.replace("timestamps", "index"), "--rate"),
        (
            "\n".join(line for i, line in enumerate(PLAIN.splitlines()) if i % 14 != 1),
            "could be 2.* Hz with samples lost.*--rate",
        ),
        (
            "time,C3\n" + "\n".join(f"{i / 250},{1e-6 * v}" for i, v in enumerate(VALUES[:, 0])),
            "V, mV or uV with --unit",
        ),
    ],
    ids=["unit-in-cell", "overlong", "error-cell", "repeated", "headless", "no-rate", "odd-rate", "volts"],
)
def test_an_ambiguous_file_says_why(tmp_path, content, message):
    with pytest.raises(StreamGuardError, match=message):
        read(tmp_path, content)


def test_the_options_settle_it(tmp_path):
    recording = read(tmp_path, "C3\n" + "\n".join(f"{1e-6 * v:.9f}" for v in VALUES[:, 0]), rate_hz=250, unit="V")
    np.testing.assert_allclose(recording.samples[:, 0], VALUES[:, 0])


def test_missing_rows_are_a_gap_and_an_empty_cell_is_nan(tmp_path):
    recording = read(
        tmp_path,
        "\n".join(["timestamps,TP9,AF7,Counter,Marker", *ROWS[:200], *ROWS[400:]]).replace(f",{VALUES[5, 0]},", ",,"),
    )
    assert recording.gaps == ((200, pytest.approx(200 / 256, abs=0.002)),)
    assert np.isnan(recording.samples).sum() == 1
