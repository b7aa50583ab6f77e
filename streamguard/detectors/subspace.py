"""Power in the spatial directions where clean EEG has little.

Neighbouring electrodes see nearly the same sources, so some combinations of channels are almost silent. A
perturbation chosen channel by channel is not.
"""

from functools import cached_property

import numpy as np

from streamguard.arrays import Values, library, like, side_by_side, spectrum_of
from streamguard.config import Config
from streamguard.detectors.detector import SignalDetector, State
from streamguard.models.classifier import Classifier

_BATCH_SIZE = 64
_NULL = 1e-7
"""Directions below this share of the largest hold only rounding, as after an average reference."""


class Subspace(SignalDetector):
    """The mean, over bands and each band's quietest directions, of the z-scored log power."""

    name = "subspace"
    phrase = "power where this head has none"
    in_numpy = True

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        return "it needs at least three channels" if len(config.signal.channels) < 3 else None

    def fit_signal(self, epochs: Values) -> State:
        batches = [self._bands(epochs[first : first + _BATCH_SIZE]) for first in range(0, len(epochs), _BATCH_SIZE)]
        covariance = sum((bands @ bands.mT).sum(0, dtype=float) for bands in batches)  # (bands, channels, channels)
        variances, directions = np.linalg.eigh(covariance)
        n_null = int((variances < _NULL * variances[:, -1:]).sum(1).max())
        count = max(round(self.config.constants.quiet_share * (epochs.shape[1] - n_null)), 1)
        quiet = np.ascontiguousarray(directions[:, :, n_null : n_null + count].mT, np.float32)
        powers = np.concatenate([_log_power(quiet, bands) for bands in batches])
        return {"quiet": quiet, "mean": powers.mean(0), "spread": powers.std(0, ddof=1).clip(min=1e-3)}

    def score_signal(self, epochs: Values) -> Values:
        powers = _log_power(like(self.state["quiet"], epochs), self._bands(epochs))
        z_scores = (powers - like(self.state["mean"], powers)) / like(self.state["spread"], powers)
        return z_scores.sum((1, 2)) / self.state["mean"].size

    def _bands(self, epochs: Values) -> Values:
        """(batch, bands, channels, Fourier coefficients)."""
        bins, n_bands = self._layout
        spectrum = spectrum_of(epochs)[..., bins].reshape(*epochs.shape[:2], n_bands, -1)
        return side_by_side(spectrum.swapaxes(1, 2))

    @cached_property
    def _layout(self) -> tuple[slice, int]:
        """The bins of equal bands across the pass band, and how many bands they make."""
        settings, constants = self.config.signal, self.config.constants
        low_hz, high_hz = settings.band_hz or (4.0, min(40.0, settings.rate_hz / 2))
        low = max(self.bin_at(max(low_hz, min(constants.subspace_lowest_hz, high_hz / 2))), 1)
        count = max(min(self.bin_at(high_hz), self.config.epoch_shape[1] // 2) - low, 1)
        n_bands = max(min(constants.subspace_bands, count // 4), 1)
        return slice(low, low + count // n_bands * n_bands), n_bands


def _log_power(directions: Values, bands: Values) -> Values:
    """(batch, bands, directions)."""
    projected = directions @ bands
    return library(bands).log(((projected * projected).sum(3) / bands.shape[3]).clip(min=1e-30))
