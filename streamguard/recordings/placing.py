"""From markers with timestamps to events at samples. None is left out without a word."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardWarning
from streamguard.recordings.recording import Event

_FURTHEST_S = 0.015
"""From a marker to the nearest sample."""
_STEP_BACK_S = 0.25
"""A smaller one is jitter."""
_NOWHERE = -1


def placed(marks: Sequence[tuple[Event, float]], times: Array, what: str) -> list[Event]:
    """Each event at the sample nearest to its stamp. `times` are the samples' stamps."""
    stamps = np.array([stamp for _, stamp in marks], float)
    runs = _runs(times)
    owners = _owners(stamps, times, runs)
    samples = np.full(len(stamps), _NOWHERE)
    for number, rows in enumerate(runs):
        samples[owners == number] = _nearest(stamps[owners == number], times, rows)
    if n_lost := int((samples == _NOWHERE).sum()):
        if len(runs) > 1:
            why = f"have no sure place, since the EEG's timestamps step back after {runs[1][0]} samples"
        elif n_lost == len(marks):
            why = "have no EEG; were the two streams stamped by different clocks?"
        else:
            why = "fall before or after the EEG, or where it is missing"
        warnings.warn(f"{n_lost} of the {len(marks)} {what} are left out: they {why}", StreamGuardWarning, stacklevel=2)
    return [
        replace(event, sample=sample, stamp=stamp)
        for (event, stamp), sample in zip(marks, samples.tolist(), strict=True)
        if sample != _NOWHERE
    ]


def _runs(times: Array) -> list[Array]:
    """The rows of each stretch in which the clock does not step back."""
    rows = np.flatnonzero(np.isfinite(times))
    return np.split(rows, np.flatnonzero(np.diff(times[rows]) < -_STEP_BACK_S) + 1)


def _owners(stamps: Array, times: Array, runs: list[Array]) -> Array:
    """Each marker's run. If the EEG's clock has stepped back, the markers' may or may not have stepped with it."""
    owners = np.full(len(stamps), _NOWHERE)
    if len(runs) > 1 and len(own_runs := _runs(stamps)) == len(runs):
        for number, rows in enumerate(own_runs):
            owners[rows] = number
        return owners
    firsts, lasts = (np.array([times[rows[end]] for rows in runs]) for end in (0, -1))
    fits = (stamps[:, None] >= firsts - _STEP_BACK_S) & (stamps[:, None] <= lasts + _STEP_BACK_S)
    is_sure = fits.sum(1) == 1
    for number in range(1, len(runs)):
        # Where the later EEG would lie on a clock that had not stepped.
        went_on_s = stamps - lasts[number - 1]
        is_sure &= (went_on_s <= 0) | (went_on_s > (lasts - firsts)[number:].sum())
    return np.where(is_sure, fits.argmax(1), owners)


def _nearest(stamps: Array, times: Array, rows: Array) -> Array:
    rows = rows[np.argsort(times[rows], kind="stable")]
    nearest = rows[np.interp(stamps, times[rows], np.arange(len(rows))).round().astype(int)]
    # A stream that comes in bursts has long steps that are no loss.
    longest_step_s = np.quantile(np.diff(times[rows]), 0.99) if len(rows) > 1 else 0.0
    return np.where(np.abs(times[nearest] - stamps) <= max(_FURTHEST_S, 1.01 * longest_step_s), nearest, _NOWHERE)
