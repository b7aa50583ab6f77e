"""Knowing EEG again after it has been cropped, joined, rescaled or saved in another format.

A landmark is the signs of two band-passed traces around a moment at which their power peaks. The signal itself chooses
those moments, so they do not depend on where a file begins, and signs do not depend on its unit or precision.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage, signal

from streamguard.arrays import Array

_BAND_HZ = (8.0, 26.0)
_OFFSETS_S = np.arange(-64, 64) / 64
_MOST_DIFFERENT = 32
"""Of 256 bits. Copies of real EEG differ in a few, and other EEG in over 50."""
_MOST_LOOKALIKES = 3
_LEAST_MATCHES = 3
_LARGEST_UV = 1e9
_BATCH = 256
N_BYTES = 2 * len(_OFFSETS_S) // 8


def landmarks(samples: Array, sfreq: float) -> Array:
    """(n, channels) to (landmarks, bytes), about one for every two seconds.

    Those with many lookalikes are left out, since a test signal or a dead amplifier gives them in any recording.
    """
    margin = round(1.2 * sfreq)
    if len(samples) < 4 * margin:
        return np.zeros((0, N_BYTES), np.uint8)
    band_hz = np.array(_BAND_HZ) * min(0.45 * sfreq / _BAND_HZ[1], 1)
    traces = signal.sosfiltfilt(signal.butter(2, band_hz, "band", fs=sfreq, output="sos"), _two_traces(samples), 0)
    power = (traces**2).sum(axis=1)
    is_peak = (power == ndimage.maximum_filter1d(power, 2 * round(sfreq) + 1)) & (power > np.roll(power, 1))
    peaks = np.flatnonzero(is_peak[margin:-margin]) + margin
    # The top of a parabola through three samples, so that another rate finds the same moment.
    before, top, after = power[peaks - 1], power[peaks], power[peaks + 1]
    moments = peaks + (after - before) / (2 * (2 * top - before - after))
    at = moments[:, None] + _OFFSETS_S * sfreq
    signs = np.concatenate([np.interp(at, np.arange(len(trace)), trace) > 0 for trace in traces.T], axis=1)
    found = np.packbits(signs, axis=1)
    n_alike = np.concatenate([np.zeros(0), *(is_alike.sum(axis=1) for is_alike in _alike(found, found))])
    return np.asarray(found[n_alike <= 1 + _MOST_LOOKALIKES])


def shared(known: Array, found: Array) -> Array:
    """(known,): which of the known landmarks are among those found. None are, if so few could be chance."""
    is_shared = np.zeros(len(known), bool)
    n_matches = 0
    for is_alike in _alike(found, known):
        is_shared |= is_alike.any(axis=0)
        n_matches += int(is_alike.any(axis=1).sum())
    return is_shared & (n_matches >= _LEAST_MATCHES)


def _two_traces(samples: Array) -> Array:
    """With four channels or more, each is a difference of two, which no reference changes."""
    picks = np.linspace(0, samples.shape[1] - 1, 4).round().astype(int)
    four = np.nan_to_num(samples[:, picks].astype(float)).clip(-_LARGEST_UV, _LARGEST_UV)
    return np.asarray(four[:, [0, 3]] if samples.shape[1] < 4 else four[:, [0, 3]] - four[:, [1, 2]])


def _alike(some: Array, others: Array) -> Iterator[Array]:
    """(batch of some, others), for one batch after another."""
    signs, other_signs = (2 * np.unpackbits(one, axis=1).astype(np.float32) - 1 for one in (some, others))
    for first in range(0, len(signs), _BATCH):
        yield signs[first : first + _BATCH] @ other_signs.T >= 8 * N_BYTES - 2 * _MOST_DIFFERENT
