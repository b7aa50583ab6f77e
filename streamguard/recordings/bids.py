"""The sidecars of a BIDS recording: its events, and its channels' types, units and faults."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from streamguard.config import StreamGuardError
from streamguard.config.files import read_text
from streamguard.config.settings import SourceSettings
from streamguard.config.units import is_voltage
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.markers import NOTHING, marker_text
from streamguard.recordings.recording import Event


def with_sidecars(
    contents: Contents, path: Path, source: SourceSettings, sample_at: Callable[[float], int]
) -> Contents:
    stem = re.sub(r"_i?eeg$", "", path.name.split(".")[0])
    if rows := _rows(path.with_name(f"{stem}_channels.tsv"), "name"):
        described = {row["name"]: row for row in rows}
        columns = [_described(one, described.get(one.label, {})) for one in contents.columns]
        contents = replace(contents, columns=columns, is_typed=all(one.label in described for one in columns))
    if rows := _rows(table := path.with_name(f"{stem}_events.tsv"), "onset"):
        named = [name for name in source.events if name in rows[0]]
        events = []
        for row in rows:
            texts = [marker_text(row[key]) for key in named or ("trial_type", "value") if row.get(key)]
            if texts and row["onset"]:
                code = texts[1] if texts[1:] != texts[:1] and len(texts) > 1 else None
                events.append(Event(sample_at(float(row["onset"])), texts[0], code, float(row.get("duration") or 0)))
        origins: dict[str, Sequence[Event]] = {table.name: events} | dict.fromkeys(named, ())
        contents = replace(contents, events=origins | dict(contents.events))
    return contents


def _rows(path: Path, key: str) -> list[dict[str, str]]:
    if not path.is_file():
        return []
    table = pd.read_csv(io.StringIO(read_text(path)), sep="\t", dtype=str, keep_default_na=False, index_col=False)
    if key not in table:
        raise StreamGuardError(f"{path.name} has no column {key!r}; it must be separated by tabs")
    rows = table.fillna("").to_dict("records")
    return [
        {str(name): "" if cell.strip().lower() in NOTHING else cell.strip() for name, cell in row.items()}
        for row in rows
    ]


def _described(column: Column, row: dict[str, str]) -> Column:
    return replace(
        column,
        kind=row.get("type") or column.kind,
        unit=column.unit if is_voltage(column.unit) else row.get("units", column.unit),
        is_bad=column.is_bad or row.get("status", "").lower() == "bad",
    )
