"""CSV and text, as Muse, OpenBCI and spreadsheets write them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from streamguard.config import StreamGuardError, limits
from streamguard.config.files import read_text
from streamguard.config.settings import SourceSettings
from streamguard.recordings.names import is_eeg, marker_text, numbered
from streamguard.recordings.recording import Array, Event, Recording
from streamguard.recordings.stamped import find_gaps, in_microvolts, rate_from

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_TIME = re.compile(r"(lsl[ _]?|unix[ _]?)?time([ _]?stamps?)?([ _]?[(\[]?(s|sec|ms)[)\]]?)?", re.IGNORECASE)
_MARKER = re.compile(r"(marker|event|trigger|stim|label|feedbackevent)s?( channel|[ _]?\d+)?", re.IGNORECASE)
_MISSING = ("", "nan", "na", "n/a", "#n/a", "null", "none")
# Mind Monitor writes band powers and fit indicators beside its RAW_ columns.
_RAW_PREFIX = "RAW_"


@dataclass(frozen=True)
class _Table:
    cells: pd.DataFrame
    """Text, indexed by line number."""
    preamble: str
    decimal_comma: bool


def read_text_table(path: Path, source: SourceSettings) -> Recording:
    table = _parse(read_text(path))
    names = list(table.cells.columns)
    picks = [name for name in names if name.startswith(_RAW_PREFIX)] or [n for n in names if n and is_eeg(n)]
    # A column without a single digit holds remarks, or nothing.
    picks = [name for name in picks if _text(table, name).str.contains(r"\d").any()]
    if not picks:
        raise StreamGuardError(f"no EEG column among {', '.join(names[:12])}")
    if repeated := sorted({name for name in picks if picks.count(name) > 1}):
        raise StreamGuardError(f"the header repeats {', '.join(repeated)}; give each column its own name")
    samples = np.column_stack([_numbers(table, name) for name in picks])
    times = next((_seconds(table, name) for name in names if _TIME.fullmatch(name)), None)
    stated = re.search(r"sampl\w+ rate\W+(\d+(\.\d+)?)", table.preamble, re.IGNORECASE)
    sfreq = source.rate_hz or (float(stated[1]) if stated else None)
    if sfreq is None:
        if times is None:
            raise StreamGuardError("there is no timestamp column and no stated rate; give it with --rate")
        sfreq = rate_from(times)
    return Recording(
        samples=in_microvolts(samples, source.unit),
        channels=tuple(name.removeprefix(_RAW_PREFIX) for name in picks),
        sfreq=sfreq,
        events=tuple(sorted(e for name in names if _MARKER.fullmatch(name) for e in _events(table, name))),
        name=str(path),
        gaps=() if times is None else _lasting_gaps(times, sfreq),
    )


def _lasting_gaps(times: Array, sfreq: float) -> tuple[tuple[int, float], ...]:
    """Gaps that the next two seconds do not make up for. OpenBCI stamps on arrival, with pauses that are no loss."""
    lag, span = times - np.arange(len(times)) / sfreq, round(2 * sfreq)
    return tuple(
        (at, lost_s)
        for at, lost_s in find_gaps(times, sfreq)
        if abs(lag[at : at + span].min() - lag[max(at - span, 0) : at].min()) > lost_s / 4
    )


def _parse(text: str) -> _Table:
    lines = text.splitlines()
    rows = [i for i, line in enumerate(lines) if line.strip(' \t,;|"') and line.lstrip('" ')[0] not in "%#"]
    if len(rows) < 2:
        raise StreamGuardError("found no table of samples")
    middle = lines[rows[len(rows) // 2]]
    separator = next((mark for mark in "\t;|," if mark in middle), " ")

    def split(index: int) -> list[str]:
        line = lines[index].strip(" ")
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]

    def is_data(index: int) -> bool:
        cells = [cell for cell in split(index) if cell]
        return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)

    first = next((k for k, index in enumerate(rows) if is_data(index)), None)
    if first is None:
        raise StreamGuardError("found no row of numbers")
    # Titles may stand above the header, and a row of units below it: the header is the first full row.
    above = [(sum(map(bool, split(index))), index) for index in rows[max(first - 3, 0) : first]]
    if above:
        header = max(above, key=lambda row: row[0])[1]
        names, first = split(header), rows.index(header) + 1
    else:
        header, names = -1, _headless(lines[: rows[0]], len(split(rows[0])))
    limits.check_format(max(sum(map(is_eeg, filter(None, names))), 1), 1)
    body = [index for index in rows[first:] if lines[index] != lines[header] or header < 0]
    width = max(len(names), max(lines[index].count(separator) for index in body) + 1)
    cells = pd.read_csv(
        io.StringIO("\n".join(lines[index].strip(" ") for index in body)),
        sep=separator,
        names=range(width),
        dtype=str,
        keep_default_na=False,
        skipinitialspace=True,
    ).fillna("")
    if len(cells) != len(body):
        raise StreamGuardError("a quotation mark is never closed")
    cells.index = pd.Index(np.array(body) + 1)
    if (overlong := (cells.iloc[:, len(names) :] != "").any(axis=1)).any():
        raise StreamGuardError(f"line {overlong.idxmax()} has more fields than the header's {len(names)}")
    cells = cells.iloc[:, : len(names)].set_axis(names, axis=1)
    sample = [cell for index in body[:200] for cell in split(index) if _NUMBER.fullmatch(cell)]
    comma = sum(cell.rfind(",") > cell.rfind(".") for cell in sample) > len(sample) / 4
    return _Table(cells, "\n".join(lines[: body[0]]), comma)


def _headless(comments: list[str], width: int) -> list[str]:
    """Early OpenBCI files have no header row: an index, the channels, three accelerometers and a time."""
    count = next((n for n in (16, 8, 4) if width > n), 0)
    if not (count and any("OpenBCI" in line for line in comments)):
        raise StreamGuardError("there is no header row; add a first line that names each column")
    return ["index", *numbered(count), *["other"] * (width - count - 1)]


def _text(table: _Table, name: str) -> "pd.Series[str]":
    column = table.cells.iloc[:, list(table.cells.columns).index(name)].str.strip()
    return column.str.replace("\N{MINUS SIGN}", "-")


def _numbers(table: _Table, name: str) -> Array:
    cells = _text(table, name)
    plain = cells.str.replace(",", ".") if table.decimal_comma else cells
    values = pd.to_numeric(plain, errors="coerce")
    unread = values.isna() & ~cells.str.lower().isin(_MISSING)
    if table.decimal_comma:
        unread |= cells.str.contains(".", regex=False)
    if unread.any():
        line = unread.idxmax()
        raise StreamGuardError(
            f"line {line}, column {name}: {cells[unread].iloc[0]!r:.40} is not a plain number; "
            "save the file with one decimal mark and without thousands separators, units or totals"
        )
    return np.asarray(values, dtype=float)


def _seconds(table: _Table, name: str) -> Array:
    cells = _text(table, name)
    if ":" in cells.iloc[0]:
        moments = pd.to_datetime(cells, format="mixed", errors="coerce", utc=True)
        times = np.asarray((moments - moments.iloc[0]).dt.total_seconds(), dtype=float)
    else:
        times = _numbers(table, name)
        if "ms" in name.lower() or abs(times[0]) > 1e11:
            times = times / 1000
    if not np.isfinite(times).all():
        raise StreamGuardError(f"line {cells.index[np.isfinite(times).argmin()]}, column {name}: no valid time")
    return times


def _events(table: _Table, name: str) -> list[Event]:
    """A marker held over several rows is one event."""
    cells = _text(table, name)
    codes = {cell: marker_text(cell.replace(",", ".") if table.decimal_comma else cell) for cell in set(cells)}
    texts = cells.map(codes)
    onsets = (texts != texts.shift()) & ~texts.str.lower().isin(("0", *_MISSING))
    return [Event(int(at), texts.iloc[at]) for at in np.flatnonzero(onsets)]
