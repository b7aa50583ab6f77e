"""The sidecars of a BIDS recording: its events, and its channels' types, units and faults."""

import io
import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from streamguard.config import StreamGuardError
from streamguard.config.files import read_text
from streamguard.config.settings import SourceSettings
from streamguard.config.units import is_voltage
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.markers import marker_text

_MISSING = ("", "n/a", "#n/a", "nan")
"""`none` and `null` may well be labels."""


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


def events_table(path: Path, source: SourceSettings) -> EventsTable | None:
    table = _sidecar(path, "events")
    if table is None or not (rows := _rows(table, "onset")):
        return None
    named = [name for name in source.events if name in rows[0]]
    notes = []
    for row in rows:
        texts = [marker_text(row[key]) for key in named or ("trial_type", "value") if row.get(key)]
        if texts and row["onset"]:
            code = texts[1] if texts[1:] != texts[:1] and len(texts) > 1 else None
            notes.append(Note(float(row["onset"]), texts[0], code, float(row.get("duration") or 0)))
    return EventsTable(table.name, notes, named)


def with_channels_table(contents: Contents, path: Path) -> Contents:
    table = _sidecar(path, "channels")
    if table is None or not (rows := _rows(table, "name")):
        return contents
    described = {row["name"]: row for row in rows}
    columns = [_described(one, described.get(one.label, {})) for one in contents.columns]
    return replace(contents, columns=columns, is_typed=all(one.label in described for one in columns))


def _sidecar(path: Path, kind: str) -> Path | None:
    """By BIDS's inheritance: the nearest table, up to the data set's root, whose name says nothing but the file's."""
    stem = re.sub(r"_i?eeg$", "", path.name.split(".")[0])
    if (own := path.with_name(f"{stem}_{kind}.tsv")).is_file():
        return own
    if not stem.startswith("sub-"):
        return None
    folders = path.absolute().parents[:4]
    root = next((depth for depth, one in enumerate(folders) if (one / "dataset_description.json").is_file()), 0)
    for folder in folders[: root + 1]:
        tables = [one for one in folder.glob(f"*{kind}.tsv") if set(one.name.split("_")[:-1]) <= set(stem.split("_"))]
        if tables:
            return max(tables, key=lambda one: one.name.count("_"))
    return None


def _rows(path: Path, key: str) -> list[dict[str, str]]:
    table = pd.read_csv(io.StringIO(read_text(path)), sep="\t", dtype=str, keep_default_na=False, index_col=False)
    if key not in table:
        raise StreamGuardError(f"{path.name} has no column {key!r}; it must be separated by tabs")
    rows = table.fillna("").to_dict("records")
    return [
        {str(name): "" if cell.strip().lower() in _MISSING else cell.strip() for name, cell in row.items()}
        for row in rows
    ]


def _described(column: Column, row: dict[str, str]) -> Column:
    return replace(
        column,
        kind=row.get("type") or column.kind,
        unit=column.unit if is_voltage(column.unit) else row.get("units", column.unit),
        is_bad=column.is_bad or row.get("status", "").lower() == "bad",
    )
