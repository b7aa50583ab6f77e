"""The triggers.txt that BciPy writes beside its raw_data.csv. Each line is a label, a type and a time."""

from pathlib import Path

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.config.files import read_text
from streamguard.recordings.recording import Event
from streamguard.recordings.stamped import placed

NAME = "triggers.txt"
_OFFSETS = ("starting_offset", "starting_offset_EEG", "daq_sample_offset")


def triggers(path: Path, times: Array) -> list[Event]:
    """A flash's marker is `target` or `nontarget`, with its symbol as the code. Any other line's is its type."""
    lines = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            label, kind, time = line.rsplit(None, 2) if line.strip() else ("", "offset", "0")
            lines.append((label.strip(), kind, float(time)))
        except ValueError as error:
            raise StreamGuardError(f"line {number} of {path.name} is not a label, a type and a time") from error
    # With its offset, a time counts from the first sample.
    shift_s = next((time + times[0] for label, kind, time in lines if kind == "offset" and label in _OFFSETS), 0.0)
    marks = [
        (Event(0, kind, label if kind in ("target", "nontarget") else None), time + shift_s)
        for label, kind, time in lines
        if kind != "offset"
    ]
    return placed(marks, times, f"markers of {path}")
