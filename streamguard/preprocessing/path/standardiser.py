"""From filtered microvolts to the classifier's units."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from streamguard.arrays import Array
from streamguard.config.settings import SignalSettings

MOVING_FACTOR = 0.001
FLOOR_UV = 1e-4


def robust_sd(samples: Array) -> Array:
    """1.4826 x the median absolute deviation of each column."""
    return np.asarray(1.4826 * np.median(np.abs(samples - np.median(samples, axis=0)), axis=0))


def zscore(epochs: Array) -> Array:
    """Along the last axis."""
    centred = epochs - epochs.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=-1, keepdims=True), FLOOR_UV))


def fixed_gain(settings: SignalSettings, amplitude_uv: Array) -> Array:
    """What each channel is multiplied by, in every mode but `moving`."""
    if settings.standardise == "robust":
        return 1 / amplitude_uv
    return np.full(len(amplitude_uv), settings.gain if settings.standardise == "none" else 1.0)


def moving_weight(index: Array) -> Array:
    """The sum of the exponential weights up to each sample. Dividing by it removes the start-up bias."""
    return np.asarray(1 - (1 - MOVING_FACTOR) ** (index + 1.0))


@dataclass(frozen=True)
class Moments:
    centred: Array
    variance: Array

    @property
    def standardised(self) -> Array:
        return np.asarray(self.centred / np.maximum(np.sqrt(self.variance), FLOOR_UV))


class MovingStandardiser:
    """The paper's exponential moving standardisation, with its state kept between chunks."""

    def __init__(self, n_channels: int) -> None:
        self._states = np.zeros((2, 1, n_channels))
        self._count = 0

    def push(self, samples: Array) -> Moments:
        if not len(samples):
            return Moments(samples, np.ones_like(samples))
        weight = moving_weight(self._count + np.arange(len(samples)))[:, None]
        self._count += len(samples)
        centred = samples - self._average(0, samples) / weight
        return Moments(centred, self._average(1, centred**2) / weight)

    def _average(self, which: int, values: Array) -> Array:
        average, self._states[which] = signal.lfilter(
            [MOVING_FACTOR], [1, MOVING_FACTOR - 1], values, axis=0, zi=self._states[which]
        )
        return np.asarray(average)
