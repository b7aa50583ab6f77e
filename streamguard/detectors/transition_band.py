"""The signal above the pass band, where the harmonics of a two-valued perturbation meet little EEG."""

from functools import cached_property

import numpy as np
from scipy import fft, signal

from streamguard.arrays import Array, Values, library, like, side_by_side, spectrum_of
from streamguard.config import Config
from streamguard.detectors.detector import Detector
from streamguard.detectors.stopband import StopBand
from streamguard.models.classifier import Classifier
from streamguard.preprocessing.path.signal_path import SignalPath

_WEAKEST_GAIN = 1e-3
"""Where the filter passes less, float32's rounding and the taper's leakage outweigh the signal."""
_BINS_A_CHANNEL = 20
_RIDGE = 1e-4


class TransitionBandDetector(Detector):
    """A matched filter in the band-pass's upper transition band.

    The noise is estimated from each epoch, so it does not drift.
    """

    in_numpy = True

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        if found := super().obstacle(config, classifier) or StopBand.obstacle(config, classifier):
            return found
        enough = cls(config).bins.size >= 2 * len(config.signal.channels)
        return None if enough else "an epoch is too short to estimate the noise above the pass band"

    def bands(self, epochs: Values) -> Values:
        """(..., bands, channels, Fourier coefficients), with the filter's slope undone."""
        spectrum = spectrum_of(epochs * like(self._taper, epochs))[..., self.bins] / like(self._gain[self.bins], epochs)
        return side_by_side(spectrum).swapaxes(-3, -2)

    @staticmethod
    def precision(bands: Values) -> Values:
        """(..., bands, channels, channels): the inverse of each band's covariance."""
        n_channels, n_coefficients = bands.shape[-2:]
        covariance = bands @ bands.mT / n_coefficients
        mean_power = (bands * bands).sum((-2, -1)) / (n_channels * n_coefficients)
        ridge = _RIDGE * mean_power.clip(min=1e-20)[..., None, None] * like(np.eye(n_channels, dtype=np.float32), bands)
        return library(bands).linalg.inv(covariance + ridge)

    def filtered(self, waves: Values, is_transposed: bool = False) -> Values:
        """Waves through the band-pass or its transpose, circularly over `span` samples."""
        spectrum = spectrum_of(waves, self.span)
        response = self._response.conj() if is_transposed else self._response
        return library(waves).fft.irfft(spectrum * like(response, spectrum))

    def as_epoch(self, waves: Values) -> Values:
        """Waves of `span` samples, as an epoch would hold them after the band-pass."""
        return self.filtered(waves)[..., : self.config.epoch_shape[1]]

    @cached_property
    def span(self) -> int:
        """Longer than an epoch. The filtering is circular, so the extra samples lead into the epoch."""
        return int(2 * fft.next_fast_len(round(0.6 * self.config.epoch_shape[1]), real=True))

    @cached_property
    def bins(self) -> Array:
        """(bands, bins in each)."""
        first = self.bin_at(self.config.signal.band_hz[1]) + 1
        count = int((self._gain[first:] > _WEAKEST_GAIN).cumprod().sum())
        n_bands = max(count // (_BINS_A_CHANNEL * len(self.config.signal.channels)), 1)
        return first + np.arange(count // n_bands * n_bands).reshape(n_bands, count // n_bands)

    @cached_property
    def _response(self) -> Array:
        return self._filter_spectrum(self.span)

    @cached_property
    def _taper(self) -> Array:
        return np.asarray(signal.windows.tukey(self.config.epoch_shape[1], 0.3), np.float32)

    @cached_property
    def _gain(self) -> Array:
        return np.asarray(np.abs(self._filter_spectrum(self.config.epoch_shape[1])))

    def _filter_spectrum(self, size: int) -> Array:
        path = SignalPath(self.config.signal, self.config.signal.rate_hz)
        return np.asarray(fft.rfft(path.filter.impulse_response(size)), np.complex64)
