"""BCI2000's .dat: a text header, and then each sample's channels followed by its states, packed as bits."""

import re
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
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
    rows = np.frombuffer(content, row, (len(content) - len(header)) // row.itemsize, len(header))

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
    return Contents(str(path), columns, sfreq, is_typed=True, recorded_at=recorded_at)


def _listed(header: str, parameter: str) -> list[str]:
    """A list gives its length, or its entries' labels in braces, and then its entries."""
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
