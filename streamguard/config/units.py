"""Voltage units, as files and streams spell them."""

import re

import numpy as np
from numpy.typing import ArrayLike

from streamguard.config.errors import StreamGuardError

# A micro sign comes as itself, or as what a wrong encoding has made of it. The numbers are mne-lsl's powers of ten.
_MICROVOLTS = {
    1e6: r"v(olts?)?|0",
    1e3: r"m(illi)?[ _-]?v(olts?)?|-3",
    1.0: r"(u|micro|mu|[^\x00-\x7f]{1,2}|\?)[ _-]?v(olts?)?|-6",
    1e-3: r"n(ano)?[ _-]?v(olts?)?|-9",
}


def _factor(unit: str) -> float | None:
    spelt = unit.strip(" ()[]\0").casefold()
    return next((factor for factor, pattern in _MICROVOLTS.items() if re.fullmatch(pattern, spelt)), None)


def is_unstated(unit: str) -> bool:
    return unit.strip().casefold() in ("", "unknown", "n/a", "na", "none", "?")


def is_voltage(unit: str) -> bool:
    return _factor(unit) is not None


def microvolts_per(unit: str) -> float:
    if (factor := _factor(unit)) is None:
        raise StreamGuardError(f"unknown unit {unit!r}; the choices are V, mV, uV and nV")
    return factor


def plain_unit(unit: str) -> str:
    return {1e6: "V", 1e3: "mV", 1.0: "uV", 1e-3: "nV"}[microvolts_per(unit)]


def scaling_factor(text: str) -> float:
    """Of an LSL or XDF channel: what turns its stored numbers into its unit. One that says nothing usable is 1."""
    try:
        factor = float(text.replace(",", "."))
    except ValueError:
        return 1.0
    return factor if 0 < abs(factor) < float("inf") else 1.0


def are_counts(values: ArrayLike, tolerance: float = 0.0) -> bool:
    """A `scaling_factor` is for a converter's whole counts. Some programs give it for what they have scaled, too."""
    values = np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0)
    return bool((np.abs(values - values.round()) <= tolerance).all())
