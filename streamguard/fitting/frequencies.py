"""Finding the frequencies of flickering lights in labelled epochs."""

import numpy as np
from scipy import fft, ndimage, signal

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.witness.flicker import BINS

_OVERSAMPLING = 4
_LOWEST_HZ = 5.0


def find_frequencies(config: Config, epochs: Array, labels: Array) -> list[float]:
    """The narrow peaks by which a class stands out from the others. `epochs` is (n, channels, times)."""
    rate_hz = config.signal.rate_hz
    size = _OVERSAMPLING * epochs.shape[2]
    log_powers = np.array([np.log(np.square(np.abs(fft.rfft(epoch, size))).mean(0) + 1e-12) for epoch in epochs])
    by_class = np.stack([log_powers[labels == label].mean(0) for label in np.unique(labels)])
    narrow = by_class - ndimage.median_filter(by_class, (1, 12 * _OVERSAMPLING + 1), mode="nearest")
    hz = fft.rfftfreq(size, 1 / rate_hz)
    low_hz, high_hz = config.signal.band_hz or (0, rate_hz / 2)
    heights = np.where((hz > max(low_hz, _LOWEST_HZ)) & (hz < high_hz), narrow.max(0) - np.median(narrow, 0), 0)
    peaks = signal.find_peaks(heights, height=heights.max() / 4, distance=BINS * _OVERSAMPLING)[0]
    return sorted(hz[peaks[np.argsort(-heights[peaks])[: 2 * len(by_class)]]].tolist())
