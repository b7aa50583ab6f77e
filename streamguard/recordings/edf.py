"""What MNE does not tell of an EDF or BDF file: the units as spelt, and when each record of an EDF+D begins."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamguard.arrays import Array

_ANNOTATIONS = ("EDF Annotations", "BDF Annotations")


@dataclass(frozen=True)
class Header:
    units: list[str]
    record_s: float
    record_starts_s: Array | None
    """From the first record's; None unless the file is discontinuous."""


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        fixed = file.read(256)
        count = int(fixed[252:256].strip(b"\0"))
        described = file.read(256 * count)

    def fields(before: int, width: int) -> list[str]:
        starts = range(before * count, (before + width) * count, width)
        return [described[at : at + width].decode("latin-1").strip(" \0") for at in starts]

    labels, starts = fields(0, 16), None
    if fixed[192:197] in (b"EDF+D", b"BDF+D"):
        edges = np.cumsum([0, *map(int, fields(216, 8))]) * (3 if fixed[0] == 255 else 2)
        body = np.memmap(path, np.uint8, "r", 256 * (count + 1))
        records = body[: len(body) // edges[-1] * edges[-1]].reshape(-1, edges[-1])
        notes = next(at for at, label in enumerate(labels) if label in _ANNOTATIONS)
        starts = np.array([float(bytes(one).split(b"\x14")[0]) for one in records[:, edges[notes] : edges[notes + 1]]])
        starts -= starts[0]
    units = [unit for label, unit in zip(labels, fields(96, 8), strict=True) if label not in _ANNOTATIONS]
    return Header(units, float(fixed[244:252].strip(b"\0")), starts)
