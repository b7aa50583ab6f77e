"""Voltage units, as files and streams spell them."""

from streamguard.config.errors import StreamGuardError

_MICROVOLTS = {
    spelling: factor
    for factor, spellings in (
        (1e6, "v volt volts"),
        (1e3, "mv millivolt millivolts"),
        (1.0, "uv \N{GREEK SMALL LETTER MU}v microvolt microvolts -6"),
        (1e-3, "nv nanovolt nanovolts"),
    )
    for spelling in spellings.split()
}


def is_voltage(unit: str) -> bool:
    return unit.strip().casefold() in _MICROVOLTS


def microvolts_per(unit: str) -> float:
    if not is_voltage(unit):
        raise StreamGuardError(f"unknown unit {unit!r}; the choices are V, mV, uV and nV")
    return _MICROVOLTS[unit.strip().casefold()]
