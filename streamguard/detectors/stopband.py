"""Power above the pass band, where the filter has left almost none."""

from functools import cached_property

import numpy as np

from streamguard.arrays import Array, Values, library, like, spectrum_of
from streamguard.config import Config
from streamguard.detectors.detector import SignalDetector
from streamguard.models.classifier import Classifier


class StopBand(SignalDetector):
    """The mean log power in the upper part of the stop band.

    It finds any signed-gradient perturbation added after the filter, and broadband noise added before it.
    """

    name = "stopband"
    phrase = "power above the pass band"
    in_numpy = True
    trips_on_bridges = True  # A straight line through mains hum is itself a click above the pass band.
    rate_bound = True  # A digital filter's slope depends on the rate that it runs at.

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        band = config.signal.band_hz
        nyquist_hz = config.signal.rate_hz / 2
        return None if band and band[1] <= 0.8 * nyquist_hz else "the filter leaves no stop band"

    def score_signal(self, epochs: Values) -> Values:
        spectrum = spectrum_of(epochs * like(self._taper, epochs))[..., self._lowest_bin :]
        powers = (spectrum.real**2 + spectrum.imag**2).sum(1)  # (batch, bins)
        return library(powers).log(powers.clip(min=1e-30)).sum(1) / powers.shape[1]

    @cached_property
    def _taper(self) -> Array:
        return np.hanning(self.config.epoch_shape[1] + 1)[:-1].astype(np.float32)

    @cached_property
    def _lowest_bin(self) -> int:
        nyquist_hz = self.config.signal.rate_hz / 2
        watched_hz = self.config.detectors.stopband_share * (nyquist_hz - self.config.signal.band_hz[1])
        return min(self.bin_at(nyquist_hz - watched_hz), self.config.epoch_shape[1] // 2)
