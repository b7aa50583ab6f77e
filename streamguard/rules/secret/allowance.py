"""The allowance for what the EEG tells of items that are not watched: docs/secret.md, step 3."""

import math

import numpy as np

from streamguard.arrays import Array

_MARGIN = 1.25
_LEAST_SNR = 0.1
_UNKNOWN_SNR = 1.0
"""That of a good P300 user, for a guard whose fit could not measure its own."""


def assumed_snr(growth: float | None) -> float:
    """The signal-to-noise ratio in power with which one symbol or flash is told from the other kind.

    A Gaussian channel carries at most log(1 + snr) / 2 nats, so `growth` gives a lower bound. A better decoder would
    find more, and too low a value weakens the promise, so it has a margin and a floor.
    """
    return _UNKNOWN_SNR if growth is None else max(_MARGIN * math.expm1(2 * growth), _LEAST_SNR)


def allowed(factors: Array, leak_nats: float, order: float) -> Array:
    """(candidates,) to the same: (e exp(-L / q))^(1 - q), for a leak of L nats and any order q between 0 and 1.

    If e has a mean of at most 1 with no leak, this has one of at most 1 with that leak.
    """
    return np.asarray((factors * math.exp(-leak_nats / order)) ** (1 - order)) if leak_nats else factors
