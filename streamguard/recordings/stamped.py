"""The rate and the gaps that raw timestamps imply.

Jitter moves a stamp's lag behind a perfect clock up and down. A loss moves it up for good.
"""

import warnings
from itertools import pairwise

import numpy as np
from scipy import ndimage

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.recordings.recording import Gaps

_COMMON_RATES_HZ = np.array(
    [100, 125, 128, 160, 200, 220, 250, 256, 300, 500, 512, 600, 1000, 1024, 1200, 2000, 2048, 4000, 4096]
)
_SURE_GAP_S = 0.25
_BLOCK_S = 0.25
_CATCH_UP_S = 2.0
"""A radio link may pause, and then deliver what it held back."""
_NEAR = 7
"""Samples."""
UNKNOWN_GAP_S = 1.0
"""For a break of unknown length, or a step back. It is enough that no epoch spans it."""


def tamed(times: Array, nominal_hz: float | None, what: str) -> Array:
    """With a good value for each stamp that leaps away from its neighbours' line, if they come back within 2 s."""
    period = _period(np.diff(times[np.isfinite(times)])) or (1 / nominal_hz if nominal_hz else 0)
    if not period or len(times) < _NEAR:
        return times
    line = period * np.arange(len(times))
    lag = np.nan_to_num(times - line, nan=0, posinf=0, neginf=0)
    # A running median keeps a lasting step. The short one also finds a wild first or last stamp.
    near = ndimage.median_filter(lag, _NEAR, mode="mirror")
    usual = ndimage.median_filter(near, 2 * round(_CATCH_UP_S / period) + 1, mode="nearest")
    is_wild = (np.abs(lag - near) > max(_SURE_GAP_S, _NEAR * period)) | (np.abs(lag - usual) > _CATCH_UP_S)
    is_wild |= ~np.isfinite(times)
    if is_wild.any():
        message = f"{is_wild.sum()} timestamps of {what} are wild, and are put in line with their neighbours"
        warnings.warn(message, StreamGuardWarning, stacklevel=2)
    return np.where(is_wild, usual + line, times)


def timing(times: Array, stated_hz: float | None, given_hz: float | None, what: str) -> tuple[float, Gaps]:
    """The user's rate wins over the file's, and that over the stamps'."""
    nominal_hz = given_hz or stated_hz
    gaps = find_gaps(times, nominal_hz)
    steps = np.delete(np.diff(times), [at - 1 for at, _ in gaps])
    measured = len(steps) / steps.sum() if steps.sum() > 0 else None
    if not nominal_hz:
        return _nearest_rate(measured, steps), gaps
    if measured and not given_hz and abs(measured / nominal_hz - 1) > 0.02:
        warnings.warn(
            f"{what} is nominally {nominal_hz:g} Hz but its timestamps give {measured:.1f} Hz; "
            "if that is the true rate, state it with --rate",
            StreamGuardWarning,
            stacklevel=2,
        )
    return nominal_hz, gaps


def find_gaps(times: Array, nominal_hz: float | None) -> Gaps:
    steps = np.diff(times)
    period = _period(steps) or (1 / nominal_hz if nominal_hz else 0)
    if not period or not len(steps):
        return ()
    lag, block = times - times[0] - period * np.arange(len(times)), min(max(round(_BLOCK_S / period), 4), len(times))
    jitter = np.quantile(np.ptp(lag[len(lag) % block :].reshape(-1, block), axis=1), 0.25)
    # A program that stamps as it sends is sometimes held up for a few samples, and loses none.
    is_exact = np.quantile(np.abs(steps - period), 0.75) < 1e-3 * period or np.allclose(steps, steps.round(3), 0, 1e-5)
    least = max(0.75 * period, min(max(2 * jitter, 0 if is_exact else 4 * period), _SURE_GAP_S))
    span = max(round(_CATCH_UP_S / period), 4)
    gaps: list[tuple[int, float]] = []
    for at in (np.flatnonzero(np.abs(steps - period) > least) + 1).tolist():
        before = lag[max(at - span, gaps[-1][0] if gaps else 0) : at].min()
        lasting, lost = lag[at : at + span].min() - before, steps[at - 1] - period
        if lost > 0 and lasting > max(least, lost / 4):
            gaps.append((at, float(min(lost, lasting) if lasting < 0.9 * lost else lost)))
        elif lost < -max(_SURE_GAP_S, 2 * period) and np.median(lag[at : at + span]) - before < lost / 4:
            gaps.append((at, UNKNOWN_GAP_S))
    return tuple(gaps)


def smoothed(times: Array, gaps: Gaps) -> Array:
    """A straight line through each unbroken stretch."""
    parts = [times[first:stop] for first, stop in pairwise([0, *(at for at, _ in gaps), len(times)])]
    fits = (np.polynomial.Polynomial.fit(np.arange(len(one)), one, 1) if len(one) > 1 else None for one in parts)
    return np.concatenate([fit(np.arange(len(one))) if fit else one for one, fit in zip(parts, fits, strict=True)])


def _period(steps: Array) -> float:
    """The mean step where nothing is lost. Where whole packets share a stamp, only long pauses are left out."""
    if not len(steps):
        return 0.0
    usual = float(np.median(steps))
    even = steps[np.abs(steps - usual) <= max(0.6 * usual, 0.0011)]
    short = steps[np.abs(steps) <= max(_SURE_GAP_S, 2 * usual)]
    is_even = len(even) > 0.8 * len(steps) and even.sum() > 0.5 * short.sum()
    return max(float((even if is_even else short).mean()), 0.0) if len(short) else 0.0


def _nearest_rate(measured: float | None, steps: Array) -> float:
    if measured is None:
        raise StreamGuardError("the timestamps do not give a sampling rate; state it with --rate")
    nearest = _COMMON_RATES_HZ[np.argsort(np.abs(_COMMON_RATES_HZ - measured))]
    if abs(nearest[0] / measured - 1) < 0.01:
        return float(nearest[0])
    if np.ptp(steps) < max(0.5 / measured, 0.0011):
        return float(f"{measured:.4g}")
    raise StreamGuardError(
        f"the timestamps give {measured:.1f} samples a second, which could be {nearest[0]} or {nearest[1]} Hz "
        "with samples lost; state the rate with --rate"
    )
