"""Finding the frequencies of flickering lights in labelled epochs."""

import numpy as np
from scipy import fft, ndimage

from streamguard.arrays import Array
from streamguard.config import Config

_OVERSAMPLING = 4
_LOWEST_HZ = 5.0
_BACKGROUND_BINS = 12
_MOST_EPOCHS, _MOST_DIRECTIONS = 100, 12
_HARMONIC_WEIGHTS = (1.0, 0.95, 0.3)
"""They fall, or half of a light's frequency would explain its peaks as well as the frequency itself."""
_CROSSTALK = 0.4
"""How much a peak in the other classes counts against one. Every light is seen a little, wherever the user looks."""
_MAINS_HZ = (50.0, 60.0)
_LEAST_HEIGHT = 4.0
"""In robust SDs over the frequencies. Below it a class has no light, as rest has none."""


def find_frequencies(config: Config, epochs: Array, labels: Array) -> list[float]:
    """Each class's light, and its harmonics within the band. `epochs` is (n, channels, times).

    Each class is searched by itself, the clearest first, since one light's response may be many times another's.
    """
    rate_hz = config.signal.rate_hz
    low_hz, high_hz = config.signal.band_hz or (0, rate_hz / 2)
    hz = fft.rfftfreq(_OVERSAMPLING * epochs.shape[2], 1 / rate_hz)
    is_usable = (hz > max(low_hz, _LOWEST_HZ)) & (hz < high_hz)
    if not is_usable.any() or len(np.unique(labels)) < 2:
        return []
    hz = hz[is_usable]
    peaks = _peaks(epochs, labels, is_usable)
    peaks -= np.median(peaks, axis=1, keepdims=True)
    orders = range(1, len(_HARMONIC_WEIGHTS) + 1)
    resolution_hz = 1 / config.epochs.length_s
    found: list[float] = []
    for row in np.argsort(-(peaks - np.median(peaks, axis=0)).max(axis=1)):
        excess = peaks[row] - _CROSSTALK * np.median(np.delete(peaks, row, axis=0), axis=0)
        for taken_hz in (*found, *_MAINS_HZ):
            excess[np.abs(hz - taken_hz) < resolution_hz] = 0
        heights = _HARMONIC_WEIGHTS @ np.array([np.interp(order * hz, hz, excess, right=0) for order in orders])
        if heights.max() > _LEAST_HEIGHT * 1.4826 * np.median(np.abs(heights)):
            found += [order * float(hz[heights.argmax()]) for order in orders]
    found = sorted(one for one in found if one < high_hz)
    return [one for place, one in enumerate(found) if place == 0 or one - found[place - 1] > resolution_hz]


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
