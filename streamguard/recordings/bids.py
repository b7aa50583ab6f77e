"""The sidecars of a BIDS recording: its events, and its channels' types, units and faults."""

import csv
import io
import os
import re
import warnings
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from pathlib import Path

from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.config.files import read_text
from streamguard.config.settings import SourceSettings
from streamguard.config.units import is_voltage
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.markers import marker_text

_MISSING = ("", "n/a", "#n/a", "nan")
"""`none` and `null` may well be labels."""
_STANDARD = ("onset", "duration", "trial_type", "value", "name", "type", "units", "status")
_NUMBER = r"[-+]?(\d+{0}?\d*|{0}\d+)([eE][-+]?\d+)?"
"""With the decimal mark to be filled in."""


@dataclass(frozen=True)
class Note:
    onset_s: float
    text: str
    code: str | None
    duration_s: float


@dataclass(frozen=True)
class EventsTable:
    name: str
    notes: list[Note]
    columns: list[str]
    """Those of its columns that the user has named."""


@dataclass(frozen=True)
class _Table:
    name: str
    rows: dict[int, dict[str, str]]
    """By line number. A missing cell is empty."""

    def seconds(self, key: str) -> dict[int, float]:
        """Of the rows that have a value. A comma is a decimal mark where it cannot be a thousands separator."""
        cells = {line: row[key] for line, row in self.rows.items() if row.get(key)}
        has_commas = any(re.fullmatch(r"-?(0,\d+|\d{4,},\d+|\d+,(\d{1,2}|\d{4,}))", one) for one in cells.values())
        for line, cell in cells.items():
            if not re.fullmatch(_NUMBER.format("," if has_commas else r"\."), cell):
                raise StreamGuardError(
                    f"{self.name}, line {line}: the {key} {cell!r:.40} is not a plain number; write seconds, as in 1.5"
                )
        return {line: float(cell.replace(",", ".")) for line, cell in cells.items()}


def events_table(path: Path, source: SourceSettings, length_s: float) -> EventsTable | None:
    """`length_s` is the recording's."""
    if (table := _sidecar(path, "events", "onset")) is None:
        return None
    headings = next(iter(table.rows.values()))
    named = [name for name in source.events if name in headings]
    keys = named or [key for key in ("trial_type", "value") if key in headings]
    if not any(row[key] for row in table.rows.values() for key in keys):
        advice = f"name one of {', '.join(headings)} with --events"
        warnings.warn(
            f"{table.name} has no trial_type or value, and is not used; {advice}", StreamGuardWarning, stacklevel=2
        )
        return None
    onsets_s, durations_s, notes = table.seconds("onset"), table.seconds("duration"), []
    if (
        2 * sum(onset_s > length_s for onset_s in onsets_s.values()) > len(onsets_s)
        and max(onsets_s.values()) > 10 * length_s
    ):
        raise StreamGuardError(
            f"most onsets of {table.name} lie past the recording's {length_s:.0f} s, up to {max(onsets_s.values()):g}. "
            "They must be seconds from its start, not milliseconds or samples"
        )
    for line, row in table.rows.items():
        texts = [marker_text(row[key]) for key in keys if row[key]]
        if texts and line in onsets_s:
            code = texts[1] if texts[1:] != texts[:1] and len(texts) > 1 else None
            notes.append(Note(onsets_s[line], texts[0], code, durations_s.get(line, 0.0)))
        elif texts:
            warnings.warn(f"{table.name}, line {line}, has no onset and is left out", StreamGuardWarning, stacklevel=2)
    return EventsTable(table.name, notes, named)


def with_channels_table(contents: Contents, path: Path) -> Contents:
    if (table := _sidecar(path, "channels", "name")) is None:
        return contents
    described = {row["name"]: row for row in table.rows.values()}
    columns = [_described(one, described.get(one.label, {})) for one in contents.columns]
    return replace(contents, columns=columns, is_typed=all(one.label in described for one in columns))


def _sidecar(path: Path, kind: str, key: str) -> _Table | None:
    """None if there is none, or it has no rows. It must have the column `key`."""
    found = _inherited(path, f"{kind}.tsv")
    table = _read(found, key) if found else None
    return table if table and table.rows else None


def _inherited(path: Path, suffix: str) -> Path | None:
    """By BIDS's inheritance principle: the nearest file of that suffix whose name has no entity but the recording's."""
    stem = re.sub(r"(_i?eeg)?\.\w+(\.gz)?$", "", path.name)
    if (own := path.with_name(f"{stem}_{suffix}")).is_file():
        return own
    entities = set(stem.split("_"))
    for folder in _levels(path) if stem.startswith("sub-") else ():
        names = {one: one.name.split("_") for one in sorted(folder.glob(f"*{suffix}"))}
        fitting = {
            one: set(parts[:-1]) for one, parts in names.items() if parts[-1] == suffix and set(parts[:-1]) <= entities
        }
        if fitting:
            best = max(fitting, key=lambda one: len(fitting[one]))
            if rival := next((one for one in fitting if not fitting[one] <= fitting[best]), None):
                raise StreamGuardError(f"both {best.name} and {rival.name} apply to it, which BIDS forbids; remove one")
            return best
    return None


def _levels(path: Path) -> list[Path]:
    """Its folder, and those above it up to the data set's root, which holds the subject's folder.

    The file's own link is not followed, since DataLad's leads out of the data set.
    """
    subject = path.name.split("_")[0]
    for folder in (path.parent.resolve(), Path(os.path.normpath(path.parent.absolute()))):
        levels = [folder, *folder.parents][:4]
        for depth, (one, above) in enumerate(pairwise(levels)):
            if one.name == subject and (above / "dataset_description.json").is_file():
                return levels[: depth + 2]
    return [path.parent]


def _read(path: Path, key: str) -> _Table:
    reader = csv.reader(io.StringIO(read_text(path), newline=""), delimiter="\t", strict=True)
    try:
        rows = [[cell.strip() for cell in row] for row in reader]
    except csv.Error as error:
        raise StreamGuardError(f"{path.name}, line {reader.line_num}, has a quotation mark out of place") from error
    lines = {line: row for line, row in enumerate(rows, 1) if any(row)}
    headings = [_standard(one) for one in lines.pop(min(lines))] if lines else []
    if key not in headings:
        raise StreamGuardError(
            f"the first line of {path.name} has no column {key!r}; it must hold headings, separated by tabs"
        )
    if repeated := [one for one in headings if one and headings.count(one) > 1]:
        raise StreamGuardError(f"{path.name} has two columns called {repeated[0]!r}")
    for line, cells in lines.items():
        if any(cells[len(headings) :]):
            raise StreamGuardError(f"{path.name}, line {line}, has more fields than its {len(headings)} headings")
    return _Table(
        path.name,
        {
            line: {
                name: "" if cell.lower() in _MISSING else cell
                for name, cell in zip_longest(headings, cells[: len(headings)], fillvalue="")
            }
            for line, cells in lines.items()
        },
    )


def _standard(heading: str) -> str:
    """`Trial Type` is `trial_type`. The user's own headings stay as they are."""
    spelt = heading.lower().replace(" ", "_")
    return spelt if spelt in _STANDARD else heading


def _described(column: Column, row: dict[str, str]) -> Column:
    return replace(
        column,
        kind=row.get("type") or column.kind,
        unit=column.unit if is_voltage(column.unit) else row.get("units", column.unit),
        is_bad=column.is_bad or row.get("status", "").lower() == "bad",
    )
