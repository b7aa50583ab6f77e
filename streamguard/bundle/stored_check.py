"""What a bundle keeps of the check that set its threshold. It holds scores, and no EEG."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, get_type_hints

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.leads import Leads


@dataclass(frozen=True, eq=False)
class CheckScores:
    """Every epoch of a check. It gives the threshold of any stated rate, and an estimate for other settings."""

    guarantee: float
    """At which the reach was bounded."""
    leads: Leads
    starts: Array
    """(epochs,), in seconds."""
    owners: Array
    """(epochs,): the attempt that each belongs to, or -1."""
    p_values: Array
    """(epochs,): NaN where the signal was unsound."""
    is_warm: Array
    wanted: Array
    """(attempts,): the place of the wanted command among the leads, or -1 at rest."""


@dataclass(frozen=True, eq=False)
class StoredCheck:
    basis: Array
    """The bytes of a digest of all that the scores depended on. A guard with another basis is unchecked."""
    sfreq: float
    made_at: float
    """Unix time."""
    scoresheet: CheckScores

    def is_of(self, basis: bytes) -> bool:
        return self.basis.tobytes() == basis


def flattened(value: Any, name: str) -> dict[str, Array]:
    """A dataclass of numbers, arrays and more such dataclasses, as arrays with paths for names."""
    if not is_dataclass(value):
        return {name: np.asarray(value)}
    parts = [flattened(getattr(value, part.name), f"{name}/{part.name}") for part in fields(value)]
    return {key: array for part in parts for key, array in part.items()}


def rebuilt(kind: Any, name: str, arrays: Mapping[str, Array]) -> Any:
    """The inverse of `flattened`."""
    if kind is float:
        return float(arrays[name])
    if not is_dataclass(kind):
        return arrays[name]
    parts = {part: rebuilt(hint, f"{name}/{part}", arrays) for part, hint in get_type_hints(kind).items()}
    return kind(**parts)  # type: ignore[operator]
