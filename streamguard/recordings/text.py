"""CSV and text: which column is the time, and which rows are samples."""

import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.config.files import read_text
from streamguard.config.settings import SourceSettings
from streamguard.recordings import bcipy, dates, vendors
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.electrodes import is_electrode
from streamguard.recordings.markers import codes_in, trigger_columns
from streamguard.recordings.names import is_eeg
from streamguard.recordings.recording import Event
from streamguard.recordings.stamped import smoothed, tamed, timing
from streamguard.recordings.table import Table, parse

_TIME = re.compile(
    r"(lsl[ _]?|unix[ _]?)?time([ _]?stamps?)?([ _]?[(\[]?(?P<unit>s|secs?|seconds|ms|us)[)\]]?|:[\d.]+ ?hz)?",
    re.IGNORECASE,
)
_UNIT = re.compile(r"[(\[]([^)\]]*V)[)\]]$")
_LONGEST_STEP_S = 0.2
"""Times that step by more than this are milliseconds, as MNE writes them under the plain heading `time`."""


def read_text_table(path: Path, source: SourceSettings) -> Contents:
    table = parse(read_text(path), str(path))
    signals = [at for at, name in enumerate(table.names) if name and is_eeg(name)]
    signals = [at for at in signals if is_electrode(table.names[at])] or signals
    named = [table.names[at] for at in signals]
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise StreamGuardError(f"the header repeats {', '.join(repeated)}; give each column its own name")
    table, notes = _without_notes(table, signals, source)
    stated_hz, times = _stated_rate(table), _seconds(table)
    if times is not None:
        times = tamed(times, stated_hz, str(path))
        sfreq, gaps = timing(times, stated_hz, source.rate_hz, str(path))
    elif sfreq := source.rate_hz or stated_hz or 0:
        gaps = ()
    else:
        raise StreamGuardError("there is no timestamp column and no stated rate; give it with --rate")
    columns = [
        Column(
            name.removeprefix("RAW_"),
            cache(partial(table.numbers, at)),
            unit=unit[1] if (unit := _UNIT.search(name)) else "",
            texts=partial(table.markers, at),
        )
        for at, name in enumerate(table.names)
    ]
    events = {"rows with only a note": notes}
    if (device := bcipy.device_in(table.preamble)) and (beside := path.with_name(bcipy.NAME)).is_file():
        stamps = np.arange(len(table.cells)) / sfreq if times is None else smoothed(times, gaps)
        events[bcipy.NAME] = bcipy.triggers(beside, stamps, device)
    recorded_at = None if times is None else dates.from_unix(float(times[0])) or _first_date(table)
    return Contents(str(path), columns, sfreq, gaps, events, recorded_at=recorded_at)


def _first_date(table: Table) -> float | None:
    """Of a time column that holds dates with their times."""
    firsts = [table.text(at).iloc[0] for at, name in enumerate(table.names) if _TIME.fullmatch(name)]
    return next((dates.from_text(cell) for cell in firsts if ":" in cell), None)


def _without_notes(table: Table, signals: list[int], source: SourceSettings) -> tuple[Table, list[Event]]:
    """A row with a marker and no EEG is no sample. Its event belongs to the next one."""
    cells = {at: table.markers(at) for at in trigger_columns(table.names, [""] * len(table.names), source.events)}
    if not cells or not signals:
        return table, []
    is_note = (table.cells[signals] == "").all(axis=1).to_numpy() & np.any(
        [one != "" for one in cells.values()], axis=0
    )
    samples = np.minimum(np.cumsum(~is_note), (~is_note).sum() - 1)
    texts = [(int(samples[row]), own[row]) for own in cells.values() for row in np.flatnonzero(is_note) if own[row]]
    return replace(table, cells=table.cells[~is_note]), [
        Event(at, code) for at, text in texts for code in codes_in(text)
    ]


def _stated_rate(table: Table) -> float | None:
    if vendors.RATE_COLUMN in table.names:
        return float(np.nan_to_num(table.numbers(table.names.index(vendors.RATE_COLUMN))[0]))
    stated = vendors.STATED_RATE.search(table.preamble)
    return float(stated[1]) if stated else _counted_hz(table)


def _counted_hz(table: Table) -> float | None:
    return next((hz for name, hz in vendors.COUNTED_HZ.items() if {name, "Counter"} <= set(table.names)), None)


def _seconds(table: Table) -> Array | None:
    headings = [(at, found) for at, name in enumerate(table.names) if (found := _TIME.fullmatch(name))]
    if headings and table.text(headings[0][0]).iloc[:3].str.fullmatch(r"\d{1,9}([.,]0*)?").all():
        # BciPy's `timestamp` only counts the rows, and before version 2 it had no other.
        headings.sort(key=lambda pair: not pair[1][0].lower().startswith("lsl"))
        if len(headings) == 1 and bcipy.device_in(table.preamble):
            return None
    column, heading = headings[0] if headings else (0, None)
    if heading is None:
        return table.numbers(table.names.index("Counter")) / hz if (hz := _counted_hz(table)) else None
    cells = table.text(column)
    if "day" in cells.iloc[0] or re.fullmatch(r"\d+:[\d:.,]+", cells.iloc[0]):
        clock = cells.str.replace(",", ".").str.replace(r"^(\d+:[\d.]+)$", r"0:\1", regex=True)
        times = np.asarray(pd.to_timedelta(clock, errors="coerce").dt.total_seconds(), dtype=float)
    elif ":" in cells.iloc[0]:
        moments = pd.to_datetime(cells, format="mixed", errors="coerce", utc=True)
        times = np.asarray((moments - moments.iloc[0]).dt.total_seconds(), dtype=float)
    else:
        times = table.numbers(column)
        times = times / {"ms": 1e3, "us": 1e6}.get((heading["unit"] or "").lower(), 1)
        while (
            not heading["unit"]
            and (abs(times[0]) > 1e11 or _usual_step(times) > _LONGEST_STEP_S)
            and np.isfinite(times).all()
        ):
            times = times / 1000
    if not np.isfinite(times).all():
        raise StreamGuardError(f"line {cells.index[np.isfinite(times).argmin()]}, column {heading[0]}: no valid time")
    return times


def _usual_step(times: Array) -> float:
    """Over a hundred rows at a time, since packets may share a stamp."""
    rows = min(100, len(times) - 1)
    return float(np.median(times[rows:] - times[:-rows])) / rows if rows else 0.0
