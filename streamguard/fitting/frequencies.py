"""Finding the frequencies of flickering lights in labelled epochs."""

from collections.abc import Iterable

import numpy as np
from scipy import fft, ndimage

from streamguard.arrays import Array
from streamguard.config import Config

_OVERSAMPLING = 4
_LOWEST_HZ, _HIGHEST_USUAL_HZ = 5.0, 30.0
_BACKGROUND_BINS = 12
_MOST_EPOCHS, _MOST_DIRECTIONS = 100, 12
_ORDERS = (1, 2, 3)
_HARMONIC_WEIGHTS = (1.0, 0.95, 0.3)
"""They fall, or half of a light's frequency would explain its peaks as well as the frequency itself."""
_CROSSTALK = 0.4
"""How much a peak in the other classes counts against one. Every light is seen a little, wherever the user looks."""
_MAINS_HZ = (50.0, 60.0)
_LEAST_HEIGHT = 3.6
"""In robust SDs over the frequencies. Below it a class has no light, as rest has none."""


def find_frequencies(config: Config, epochs: Array, labels: Array) -> list[float]:
    return with_harmonics(config, find_lights(config, epochs, labels).values())


def with_harmonics(config: Config, lights_hz: Iterable[float]) -> list[float]:
    """Those within the band, and of two that an epoch cannot tell apart only the first."""
    found = sorted(order * hz for hz in lights_hz for order in _ORDERS if order * hz < _band_hz(config)[1])
    resolution_hz = 1 / config.epochs.length_s
    return [one for place, one in enumerate(found) if place == 0 or one - found[place - 1] > resolution_hz]


def find_lights(config: Config, epochs: Array, labels: Array) -> dict[int, float]:
    """The frequency of each class that has one. `epochs` is (n, channels, times).

    Each class is searched by itself, the clearest first, since one light's response may be many times another's.
    """
    rate_hz = config.signal.rate_hz
    low_hz, high_hz = _band_hz(config)
    hz = fft.rfftfreq(_OVERSAMPLING * epochs.shape[2], 1 / rate_hz)
    is_usable = (hz > max(low_hz, _LOWEST_HZ)) & (hz < high_hz)
    if not is_usable.any() or len(np.unique(labels)) < 2:
        return {}
    hz = hz[is_usable]
    peaks = _peaks(epochs, labels, is_usable)
    peaks -= np.median(peaks, axis=1, keepdims=True)
    resolution_hz = 1 / config.epochs.length_s
    # Some amplifiers leave a line at the rate of their blocks of samples.
    lines_hz = [*_MAINS_HZ, *(rate_hz / block for block in (4, 8) if rate_hz / block > _HIGHEST_USUAL_HZ)]
    found: dict[int, float] = {}
    for row in np.argsort(-(peaks - np.median(peaks, axis=0)).max(axis=1)):
        excess = peaks[row] - _CROSSTALK * np.median(np.delete(peaks, row, axis=0), axis=0)
        for taken_hz in (*with_harmonics(config, found.values()), *lines_hz):
            excess[np.abs(hz - taken_hz) < resolution_hz] = 0
        heights = _HARMONIC_WEIGHTS @ np.array([np.interp(order * hz, hz, excess, right=0) for order in _ORDERS])
        if heights.max() > _LEAST_HEIGHT * 1.4826 * np.median(np.abs(heights)):
            found[int(np.unique(labels)[row])] = float(hz[heights.argmax()])
    return found


def _band_hz(config: Config) -> tuple[float, ...]:
    return config.signal.band_hz or (0, config.signal.rate_hz / 2)


def _peaks(epochs: Array, labels: Array, is_usable: Array) -> Array:
    """(classes, frequencies): the log of the power over the background around it."""
    steps = np.diff(epochs[:: -(-len(epochs) // _MOST_EPOCHS)])
    directions = np.linalg.eigh(np.einsum("nct,ndt->cd", steps, steps, optimize=True))[1][:, -_MOST_DIRECTIONS:]
    by_class = []
    for label in np.unique(labels):
        own = epochs[labels == label]
        spectra = fft.rfft(directions.T @ own[:: -(-len(own) // _MOST_EPOCHS)], _OVERSAMPLING * epochs.shape[2])
        spectra = spectra[..., is_usable].T  # (frequencies, directions, n)
        by_class.append((spectra @ spectra.conj().swapaxes(1, 2)).real.astype(float) / spectra.shape[2])
    covariances = np.stack(by_class)  # (classes, frequencies, directions, directions)
    background = ndimage.uniform_filter1d(covariances, _BACKGROUND_BINS * _OVERSAMPLING + 1, axis=1)
    ridge = 1e-3 * np.trace(background, axis1=2, axis2=3)[..., None, None] + 1e-20
    whiteners = np.linalg.inv(np.linalg.cholesky(background + ridge * np.eye(directions.shape[1])))
    powers = np.linalg.eigvalsh(whiteners @ covariances @ whiteners.swapaxes(2, 3)) + 1e-9
    # The best direction alone is noisy on a few epochs, and the sum over all of them dilutes a response.
    return np.asarray(np.log(powers[..., -1]) + np.log(powers.sum(-1)))
