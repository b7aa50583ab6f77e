"""Files that stamp each sample (XDF, text) and may leave rate and unit unsaid."""

import numpy as np

from streamguard.config import StreamGuardError
from streamguard.config.units import microvolts_per
from streamguard.recordings.recording import Array

_COMMON_RATES_HZ = np.array(
    [100, 125, 128, 160, 200, 220, 250, 256, 300, 500, 512, 600, 1000, 1024, 1200, 2000, 2048, 4000, 4096]
)
_GAP_S = 0.25


def find_gaps(times: Array, sfreq: float) -> tuple[tuple[int, float], ...]:
    """Where the stamps break. A step back counts as a second lost, so that no epoch spans it."""
    lost = np.diff(times) - 1 / sfreq
    breaks = np.flatnonzero(np.abs(lost) > max(_GAP_S, 2 / sfreq))
    return tuple((int(i) + 1, float(lost[i]) if lost[i] > 0 else 1.0) for i in breaks)


def rate_from(times: Array) -> float:
    """The nominal rate that the stamps imply."""
    steps = np.diff(times)
    steps = steps[np.abs(steps) <= _GAP_S]
    if not steps.sum() > 0:
        raise StreamGuardError("the timestamps do not give a sampling rate; state it with --rate")
    measured = len(steps) / steps.sum()
    nearest = _COMMON_RATES_HZ[np.argsort(np.abs(_COMMON_RATES_HZ - measured))]
    if abs(nearest[0] / measured - 1) < 0.01:
        return float(nearest[0])
    if np.ptp(steps) < 0.5 / measured:
        return float(f"{measured:.4g}")
    raise StreamGuardError(
        f"the timestamps give {measured:.1f} samples a second, which could be {nearest[0]} or {nearest[1]} Hz "
        "with samples lost; state the rate with --rate"
    )


def in_microvolts(samples: Array, unit: str | None) -> Array:
    """Numbers without a unit are taken for microvolts, unless they are far too small for that."""
    if unit:
        return samples * microvolts_per(unit)
    finite = samples[np.isfinite(samples).all(axis=1)]
    if len(finite) > 1 and 0 < (spread := np.median(finite.std(axis=0))) < 0.1:
        raise StreamGuardError(
            f"the file gives no unit, and its values vary by only {spread:.2g}; "
            "say whether they are V, mV or uV with --unit"
        )
    return samples
