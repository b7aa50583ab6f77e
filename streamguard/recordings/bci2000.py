"""BCI2000's .dat: a text header, and then each sample's channels followed by its states, packed as bits."""

import re
import warnings
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.config.settings import SourceSettings
from streamguard.config.units import microvolts_per
from streamguard.recordings import dates
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.names import numbered

_TYPES = {"int16": "<i2", "int32": "<i4", "float32": "<f4"}
_QUANTITY = re.compile(r"([-+]?[\d.]+(?:e[-+]?\d+)?)(.*)", re.IGNORECASE)


def read_bci2000(path: Path, source: SourceSettings) -> Contents:
    content = path.read_bytes()
    sizes = dict(re.findall(r"(\w+)= *(\S+)", content[:200].decode("latin-1").splitlines()[0]))
    if "HeaderLen" not in sizes:
        raise StreamGuardError("a .dat file is read as BCI2000's, but this one has no such header")
    header = content[: int(sizes["HeaderLen"])].decode("latin-1")
    count = int(sizes["SourceCh"])
    state_bytes = int(sizes.get("StatevectorLen") or sizes["StateVectorLength"])
    row = np.dtype([("counts", _TYPES[sizes.get("DataFormat", "int16")], (count,)), ("states", "u1", (state_bytes,))])
    n_rows, n_spare = divmod(len(content) - len(header), row.itemsize)
    if n_spare:
        warnings.warn(
            f"{path} is cut short in the middle of a sample, and only a part is read", StreamGuardWarning, stacklevel=2
        )
    rows = np.frombuffer(content, row, n_rows, len(header))

    names = [unquote(one) for one in _listed(header, "ChannelNames")]
    offsets = [_quantity(one)[0] for one in _listed(header, "SourceChOffset")] or [0.0] * count
    gains = [_quantity(one) for one in _listed(header, "SourceChGain")] or [(1.0, "")] * count
    columns = []
    for at, spare in enumerate(numbered(count)):
        gain, unit = gains[at]
        scale = gain * microvolts_per(unit.replace("mu", "u") or "uV")
        values = partial(_scaled, rows["counts"][:, at], offsets[at], scale)
        columns.append(Column(names[at] if at < len(names) else spare, values, "eeg", "uV"))

    states = {found[0]: found[1:] for found in re.findall(r"^(\w+) (\d+) \d+ (\d+) (\d+)\s*$", header, re.MULTILINE)}
    is_speller = {"StimulusCode", "StimulusType"} <= set(states) and _state(rows, *states["StimulusType"]).any()
    usual = ("StimulusCode", "StimulusType") if is_speller else ("StimulusCode", "TargetCode")
    for name in (one for one in source.events or usual if one in states):
        levels = _state(rows, *states[name])
        if levels.any() or source.events:
            columns.append(Column(name, levels.copy, "stim"))
    rate = re.search(r"\bSamplingRate= *(\S+)", header)
    if rate is None:
        raise StreamGuardError("its header has no SamplingRate")
    rate_hz, unit = _quantity(rate[1])
    sfreq = source.rate_hz or rate_hz * (1000 if unit == "kHz" else 1)
    stored = re.search(r"\bStorageTime= *(\S+)", header)
    recorded_at = dates.from_text(unquote(stored[1])) if stored else None
    return Contents(str(path), columns, sfreq, is_typed=True, recorded_at=recorded_at, flashes=_flashes(header))


def _flashes(header: str) -> dict[str, tuple[str, ...]]:
    """A P3Speller's codes count its rows first and then its columns. With several menus, no one layout holds."""
    sizes = [_listed(header, f"NumMatrix{axis}") for axis in ("Rows", "Columns")]
    if [len(one) for one in sizes] != [1, 1]:
        return {}
    n_rows, n_columns = (int(one[0]) for one in sizes)
    items = _targets(header)
    if len(items) != n_rows * n_columns:
        items = [f"({number + 1})" for number in range(n_rows * n_columns)]
    grid = np.array(items).reshape(n_rows, n_columns)
    return {str(code): tuple(line.tolist()) for code, line in enumerate([*grid, *grid.T], 1)}


def _targets(header: str) -> list[str]:
    """What each shows, row by row. A matrix gives its two sizes, each as a number or as labels, and then its cells."""
    size = r"(\d+|\{[^}]*\})"
    found = re.search(rf"\bTargetDefinitions= *{size} +{size} (.*)", header)
    if found is None:
        return []
    n_targets, n_fields = (int(one) if one.isdigit() else len(one[1:-1].split()) for one in found.groups()[:2])
    shown = [
        unquote(cell, "latin-1").strip() if cell != "%" else "" for cell in found[3].split()[::n_fields][:n_targets]
    ]
    # A blank or repeated one goes by its number.
    return [text if text and shown.count(text) == 1 else f"({number})" for number, text in enumerate(shown, 1)]


def _listed(header: str, parameter: str) -> list[str]:
    """A list gives its length, or its entries' labels in braces, and then its entries."""
    if single := re.search(rf"\bint {parameter}= *(\S+)", header):
        return [single[1]]
    found = re.search(rf"\b{parameter}= *(?:(\d+)|\{{([^}}]*)\}}) (.*)", header)
    if found is None:
        return []
    return found[3].split()[: int(found[1]) if found[1] else len(found[2].split())]


def _quantity(text: str) -> tuple[float, str]:
    found = _QUANTITY.fullmatch(text)
    if found is None:
        raise StreamGuardError(f"its header has {text!r:.40} where a number belongs")
    return float(found[1]), found[2]


def _scaled(counts: Array, offset: float, scale: float) -> Array:
    return np.asarray((counts.astype(float) - offset) * scale)


def _state(rows: Array, n_bits: str, first_byte: str, first_bit: str) -> Array:
    touched = rows["states"][:, int(first_byte) : int(first_byte) + (int(first_bit) + int(n_bits) + 7) // 8]
    bits = np.unpackbits(touched, axis=1, bitorder="little")[:, int(first_bit) : int(first_bit) + int(n_bits)]
    return np.asarray(bits @ 2 ** np.arange(bits.shape[1]))
