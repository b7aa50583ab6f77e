"""The triggers.txt that BciPy writes beside its raw_data.csv. Each line is a label, a type and a time."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.config.files import read_text
from streamguard.recordings.placing import placed
from streamguard.recordings.recording import Event

NAME = "triggers.txt"
_OFFSETS = ("starting_offset", "starting_offset_EEG", "daq_sample_offset")
_NO_EVENTS = ("offset", "offset_correction")


@dataclass(frozen=True)
class _Line:
    label: str
    kind: str
    time: float


def device_in(preamble: str) -> str | None:
    """The amplifier's name, if the table is BciPy's."""
    found = re.search(r"daq_type\W+([^,;\t\"\n]+)", preamble)
    return found[1].strip() if found else None


def triggers(path: Path, times: Array, device: str) -> list[Event]:
    """A flash's marker is `target` or `nontarget`, with its symbol as the code. Any other line's is its type."""
    lines = _lines(path)
    shift_s = _to_eeg_s(lines, float(times[0])) + _static_offset_s(path.parent, device)
    marks = [
        (Event(0, one.kind, one.label if one.kind in ("target", "nontarget") else None), one.time + shift_s)
        for one in lines
        if one.kind not in _NO_EVENTS
    ]
    return placed(marks, times, f"markers of {path}")


def _lines(path: Path) -> list[_Line]:
    lines = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if line.strip():
                label, kind, time = line.rsplit(None, 2)
                lines.append(_Line(label.strip(), kind, float(time)))
        except ValueError as error:
            raise StreamGuardError(f"line {number} of {path.name} is not a label, a type and a time") from error
    return lines


def _to_eeg_s(lines: list[_Line], first_stamp: float) -> float:
    """From the display's clock to the EEG's."""
    calibration = next((one.time for one in lines if one.kind == "calib"), None)
    correction = next((one.time for one in lines if one.kind == "offset_correction"), None)
    if calibration is not None and correction is not None:
        # Version 1 gives the seconds of EEG before its calibration trigger.
        return first_stamp + correction - calibration
    if (calibration is None) != (correction is None):
        raise StreamGuardError(
            f"{NAME} is from BciPy 1, and its times cannot be placed without both a `calib` and an "
            "`offset_correction` line"
        )
    # With version 2's offset, a time counts from the first sample.
    return next((first_stamp + one.time for one in lines if one.kind == "offset" and one.label in _OFFSETS), 0.0)


def _static_offset_s(folder: Path, device: str) -> float:
    """The setup's own delay, which BciPy adds to every trigger. Later versions keep one for each device."""
    name = "devices.json"
    try:
        for described in _json(folder / name) or []:
            if described["name"] == device and "static_offset" in described:
                return float(described["static_offset"])
        name = "parameters.json"
        return float((_json(folder / name) or {}).get("static_trigger_offset", {}).get("value", 0))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StreamGuardError(f"cannot read the triggers' static offset from {name}: {error}") from error


def _json(path: Path) -> Any:
    return json.loads(read_text(path)) if path.is_file() else None
