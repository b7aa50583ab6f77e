"""Finding the table in a text file, as programs and spreadsheets save it."""

import csv
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, StreamGuardWarning, limits
from streamguard.recordings import vendors
from streamguard.recordings.electrodes import is_electrode
from streamguard.recordings.markers import NOTHING, marker_text
from streamguard.recordings.names import is_eeg

_COMMENT = re.compile(r'[" ]*(%|#(?!N/A|[A-Z/0]+[!?]))')
"""A spreadsheet's #DIV/0! begins none."""
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    names: list[str]
    cells: pd.DataFrame
    """Text, by line number and the column's place."""
    preamble: str
    """All that stands above the first row of samples."""
    decimal_comma: bool

    def text(self, column: int) -> "pd.Series[str]":
        return self.cells[column].str.strip()

    def numbers(self, column: int) -> Array:
        cells = self.text(column)
        values = pd.to_numeric(cells.str.replace(",", ".") if self.decimal_comma else cells, errors="coerce")
        unread = values.isna()
        unread[unread] = ~cells[unread].str.lower().isin(NOTHING)
        if self.decimal_comma:
            unread |= cells.str.contains(".", regex=False)
        if unread.any():
            raise StreamGuardError(
                f"line {unread.idxmax()}, column {self.names[column]}: {cells[unread].iloc[0]!r:.40} is not a plain "
                "number; save the file with one decimal mark and without thousands separators, units or totals"
            )
        return np.asarray(values, dtype=float)

    def markers(self, column: int) -> Array:
        """Each cell as a marker; empty for none."""
        places, cells = pd.factorize(self.text(column))
        texts = [
            marker_text(cell.replace(",", "." if self.decimal_comma else ";") if _NUMBER.fullmatch(cell) else cell)
            for cell in cells
        ]
        return np.array(["" if text.lower() in ("0", *NOTHING) else text for text in texts], object)[places]


def parse(text: str, name: str) -> Table:
    lines = text.replace("\N{MINUS SIGN}", "-").splitlines()
    filled = [line for line in lines if _is_row(line)]
    if len(filled) < 2:
        raise StreamGuardError("found no table of samples")
    middle = max(filled[len(filled) // 2 :][:5], key=len)
    separator = next((mark for mark in "\t;|," if mark in re.sub(r'"[^"]*"', "", middle)), " ")
    rows = _rows(lines, separator)
    numbers = list(rows)
    first = next((at for at, number in enumerate(numbers) if _is_data(rows[number])), None)
    if first is None:
        raise StreamGuardError("found no row of plain numbers, such as -1.5; save it without a spreadsheet's formats")
    # Titles may stand above the header, and a row of units below it: the header is the first full row.
    if above := numbers[max(first - 3, 0) : first]:
        header = max(above, key=lambda number: sum(map(bool, rows[number])))
        names, body = (
            [cell.strip() for cell in rows[header]],
            {n: rows[n] for n in numbers if n > header and rows[n] != rows[header]},
        )
    elif found := vendors.headings("\n".join(lines[: numbers[0] - 1]), rows[numbers[0]]):
        names, body = found, rows
    else:
        raise StreamGuardError("there is no header row; add a first line that names each column")
    n_headings = len(names)
    while names and not names[-1]:
        names.pop()
    limits.check_format(max(sum(map(is_electrode, filter(is_eeg, names))) or sum(map(is_eeg, names)), 1), 1)
    width = max(len(names) + 1, *map(len, body.values()))
    cells = pd.DataFrame([row + [""] * (width - len(row)) for row in body.values()], index=list(body), dtype=str)
    # muse-lsl adds its marker column, with no heading, once the first marker has come.
    extra = cells[len(names)].str.strip()
    if (extra != "").mean() > 0.5 or (extra.iloc[-3:] != "").all():
        if names[0] == "timestamps" and extra.str.fullmatch(r"(-?\d+([.,]0*)?)?").all():
            names.append("Marker")
        elif n_headings > len(names):
            names.append("")
    if (overlong := (cells.iloc[:, len(names) :] != "").any(axis=1)).any():
        raise StreamGuardError(
            f"line {overlong.idxmax()} has more fields than the header's {len(names)}, so its columns cannot be told "
            "apart; give each one a heading"
        )
    *whole, last = body
    if whole and len(body[last]) < min(len(body[number]) for number in whole) and body[last][0].strip()[-1:].isdigit():
        warnings.warn(f"{name} is cut short: its last line, {last}, is left out", StreamGuardWarning, stacklevel=2)
        cells = cells.drop(last)
    sample = [cell for number in list(body)[:200] for cell in map(str.strip, body[number]) if _NUMBER.fullmatch(cell)]
    marks = [cell.rfind(",") > cell.rfind(".") for cell in sample if not cell.lstrip("+-").isdigit()]
    comma = sum(marks) > max(len(marks) / 2, len(sample) / 50)
    return Table(names, cells, "\n".join(lines[: next(iter(body)) - 1]), comma)


def _is_row(line: str) -> bool:
    return bool(line.strip(' \t,;|"')) and not _COMMENT.match(line)


def _is_data(row: list[str]) -> bool:
    cells = [cell for cell in map(str.strip, row) if cell]
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def _rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """By the number of each one's first line. A quoted cell may go on over several."""
    kept = (("" if _COMMENT.match(line) else line.strip(" ")) + "\n" for line in lines)
    reader, rows, number = csv.reader(kept, delimiter=separator, skipinitialspace=True), {}, 1
    unclosed = "a quotation mark on line {} is never closed"
    try:
        for row in reader:
            if reader.line_num > number and sum(line.count('"') for line in lines[number - 1 : reader.line_num]) % 2:
                raise StreamGuardError(unclosed.format(number))
            if any(map(str.strip, row)):
                rows[number] = row
            number = reader.line_num + 1
    except csv.Error as error:
        raise StreamGuardError(unclosed.format(number)) from error
    return rows
