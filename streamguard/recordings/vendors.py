"""What the text files of particular programs leave unsaid."""

import re

from streamguard.recordings.names import numbered

_UNICORN = (*(f"EEG {n}" for n in range(1, 9)), *["other"] * 7, "Counter", "Validation Indicator")
_BRAINFLOW = {
    7: ("Counter", *numbered(4)),
    8: ("Counter", *numbered(4)),
    15: ("Counter", *numbered(4)),  # Ganglion
    19: numbered(8),  # Unicorn
    24: ("Counter", *numbered(8)),  # Cyton
    32: ("Counter", *numbered(16)),  # Cyton with Daisy
}
"""By the number of columns: the first ones. The last two are the time and the marker."""

COUNTED_HZ = {"Validation Indicator": 250.0}
"""A column that gives a device away, and its rate. Its `Counter` stands in for the time."""
STATED_RATE = re.compile(r"(?:sampl\w+[ _]rate\W+(?:eeg_)?|\bTime:)(\d+(?:\.\d+)?)", re.IGNORECASE)
"""Above the table, or in OpenViBE's first heading."""
RATE_COLUMN = "Sampling Rate"
"""OpenViBE 1 fills its first cell."""


def headings(comments: str, row: list[str]) -> list[str] | None:
    """For a file with no header row, from its first row."""
    width = len(row)
    stated = re.search(r"number of channels\W+(\d+)", comments, re.IGNORECASE)
    counts = (int(stated[1]),) if stated else (16, 8, 4)
    if "OpenBCI" in comments and (count := next((n for n in counts if width > n), 0)):
        return ["index", *numbered(count), *["other"] * (width - count - 1)]
    if width in _BRAINFLOW and re.fullmatch(r"\d{10}[.,]\d*", row[-2]):
        return [*_BRAINFLOW[width], *["other"] * (width - len(_BRAINFLOW[width]) - 2), "Timestamp", "Marker"]
    return list(_UNICORN) if width == len(_UNICORN) and re.fullmatch(r"[01]([.,]0*)?", row[-1]) else None
