"""From what a trigger channel or a marker stream carries, to markers. Files and live streams share these rules."""

import math
import re
from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.recordings.names import is_trigger, numbered

NOTHING = ("", "nan", "na", "n/a", "#n/a", "null", "none")
TOGETHER = "+"
"""Joins single items' flashes into one that lights them all."""
_CODES = re.compile(r"\d+( *[:;|] *\d+)+")
_BLOCK = re.compile(r"[^\s=]+=[01]+( +[^\s=]+=[01]+)*")
_SUMMED = ("STI101", "STI 014")
"""Neuromag's channels that repeat all the others."""
_HELD_S = 0.05


def marker_text(value: object) -> str:
    """1, 1.0, b"1" and " 1" are the same marker."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return re.sub(r"^(-?\d+)\.0*$", r"\1", str(value).strip().strip("\0"))


def codes_in(text: str) -> list[str]:
    """OpenViBE and others put the codes of one moment in one cell."""
    return re.findall(r"\d+", text) if _CODES.fullmatch(text) else [text]


def bits_of(text: str) -> dict[str, str]:
    """Each light's bits in a block's marker, such as `A=100 B=011`. Any other marker has none."""
    return dict(part.split("=") for part in text.split()) if _BLOCK.fullmatch(text) else {}


def parts_of(text: str, pattern: str | None) -> tuple[str, ...]:
    """A marker's cue and then any label, by `epochs.marker_pattern`. One that does not match is itself."""
    found = re.search(pattern, text) if pattern else None
    if found is None:
        return (text,)
    groups = {name: marker_text(part) for name, part in found.groupdict().items() if part is not None}
    lit = re.findall(r"[^\s,;\[\]\"']+", groups.get("lit", ""))
    if "target" in groups:
        groups["label"] = "target" if groups["target"] in lit else "nontarget"
    cue = groups.get("cue") or TOGETHER.join(lit) or text
    return (cue, groups["label"]) if groups.get("label") else (cue,)


def trigger_columns(labels: Sequence[str], kinds: Sequence[str], named: Sequence[str]) -> list[int]:
    """Those that the user has named, or else those whose names or types say so."""
    if named:
        wanted = {name.casefold() for name in named}
        return [at for at, label in enumerate(labels) if label.casefold() in wanted]
    found = [at for at, (label, kind) in enumerate(zip(labels, kinds, strict=True)) if is_trigger(label, kind)]
    return [at for at in found if labels[at] in _SUMMED][:1] or found


def levels(values: Array, label: str) -> Array:
    """A trigger channel's whole numbers. BioSemi keeps its own status above the lowest 16 bits.

    BrainAmp's `triggerStream` is -1 wherever nothing changes.
    """
    whole = (
        np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0).clip(-(2.0**53), 2.0**53).round().astype(np.int64)
    )
    if label.casefold() == "triggerstream":
        return np.asarray(whole.clip(min=0))
    return np.asarray(whole & 0xFFFF if label.casefold() == "status" else whole)


def onsets(values: Array, before: object, nothing: object = 0) -> Array:
    """Where a level other than `nothing` begins. One that is held is one marker."""
    return np.flatnonzero((values != np.append(np.array(before, values.dtype), values[:-1])) & (values != nothing))


def cue_name(label: str, level: object) -> str:
    """A channel of its own for each cue is named after it, and goes to 1."""
    return label if marker_text(level) == "1" and not is_trigger(label) else marker_text(level)


class Triggers:
    """The trigger channels inside a live EEG stream."""

    def __init__(self, labels: Sequence[str], columns: Sequence[int]) -> None:
        self.labels = {column: labels[column] for column in columns}
        self._last: dict[int, int] = {}

    def __call__(self, samples: Array) -> list[tuple[int, str]]:
        """Each marker with its row. The level that a stream begins with is none."""
        found = []
        for column, label in self.labels.items():
            values = levels(samples[:, column], label)
            before, self._last[column] = self._last.get(column, values[0]), values[-1]
            name = label if len(self.labels) > 1 else "marker"
            found += [(row, cue_name(name, values[row])) for row in onsets(values, before).tolist()]
        return sorted(found)


class MarkerStream:
    """A stream of text, of integers, of one channel for each cue, or of several numeric fields.

    With a rate, it may hold a marker or rest at 0.
    """

    def __init__(self, labels: Sequence[str], sfreq: float, named: Sequence[str] = ()) -> None:
        blank = [""] * len(labels)
        chosen = trigger_columns(labels, blank, named) or trigger_columns(labels, blank, ())
        self._columns: Sequence[int] = chosen or [0]
        self._sfreq = sfreq
        self._cues = labels if len(labels) > 1 and not chosen and tuple(labels) != numbered(len(labels)) else ()
        self._may_have_fields = len(labels) > 1 and not named
        self._has_fields = False
        self._last: tuple[list[str], float] = [], -math.inf

    def __call__(self, rows: Sequence[Sequence[object]], stamps: Sequence[float]) -> list[tuple[str, float]]:
        found = []
        for row, stamp in zip(rows, map(float, stamps), strict=True):
            is_numeric = not isinstance(row[0], str | bytes)
            # Channels that are cues rest at 0, and are seldom up together.
            self._has_fields |= is_numeric and self._may_have_fields and sum(map(bool, row)) > 1
            fields = [",".join(map(marker_text, row))] if self._has_fields and any(row) else []
            if self._cues and fields and (any(value not in (0, 1) for value in row) or (all(row) and len(row) > 2)):
                self._cues = self._columns = ()
            if self._cues and is_numeric:
                texts = [cue for cue, value in zip(self._cues, row, strict=True) if value]
            else:
                texts = [code for column in self._columns for code in codes_in(marker_text(row[column]))]
            texts += fields
            (held, since), self._last = self._last, (texts, stamp)
            if self._sfreq:
                is_held = stamp - since < max(1.5 / self._sfreq, _HELD_S) and self._sfreq >= 1 / _HELD_S
                texts = [
                    text for text in texts if text.lower() not in ("0", *NOTHING) and not (is_held and text in held)
                ]
            found += [(text, stamp) for text in texts]
        return found
