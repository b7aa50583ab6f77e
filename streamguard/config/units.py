"""Voltage units, as files and streams spell them."""

import re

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
