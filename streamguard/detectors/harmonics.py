"""The odd harmonics of a square wave injected at a stimulus frequency (Bian et al. 2022). A sine has none."""

from functools import cached_property

import numpy as np

from streamguard.arrays import Array, Values, library, like
from streamguard.config import Config
from streamguard.detectors.detector import Evidence
from streamguard.detectors.transition_band import TransitionBandDetector
from streamguard.models.classifier import Classifier

_PHASES = 16
"""Over half a cycle; the other half only changes the sign."""


class Harmonics(TransitionBandDetector):
    """The largest z-score over frequencies and phases, of a wave that is equal on all channels or has any gains."""

    name = "harmonics"
    phrase = "a square wave's overtones"

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        if found := super().obstacle(config, classifier):
            return found
        return None if cls(config).orders else "model.frequencies_hz has none with an odd harmonic above the pass band"

    def score(self, evidence: Evidence) -> Values:
        seen = self.bands(evidence.epochs)  # (n, bands, channels, coefficients)
        xp = library(seen)
        n_channels = seen.shape[-2]
        precision = self.precision(seen)
        matches = ((precision @ seen)[:, None] @ like(self._templates, seen)).sum(
            2
        )  # (n, frequencies, channels, phases)
        information = xp.einsum("nbcd,fb->nfcd", precision, like(self._template_powers, seen))
        if_equal = xp.amax(abs(matches.sum(2)), 2) / information.sum((2, 3)) ** 0.5
        chi_square = xp.amax((matches * xp.linalg.solve(information, matches)).sum(2), 2)
        # Wilson and Hilferty's cube root puts a chi-square on the scale of a z-score.
        variance = 2 / (9 * n_channels)
        if_free = ((chi_square / n_channels).clip(min=1e-20) ** (1 / 3) - 1 + variance) / variance**0.5
        return xp.amax(xp.maximum(if_equal, if_free), 1)

    @cached_property
    def orders(self) -> dict[float, list[int]]:
        """For each frequency, its odd harmonics in the transition band."""
        first, last = int(self.bins.min()), int(self.bins.max())
        orders = {
            hz: [k for k in range(3, 32, 2) if first <= self.bin_at(k * hz) <= last]
            for hz in self.config.model.frequencies_hz
        }
        return {hz: found for hz, found in orders.items() if found}

    @cached_property
    def _templates(self) -> Array:
        """(frequencies, bands, Fourier coefficients, phases)."""
        lead = self.span - self.config.epoch_shape[1]
        times = (np.arange(self.span) + lead) % self.span / self.config.signal.rate_hz
        phases = np.arange(_PHASES)[:, None] / (2 * _PHASES)
        waves = [
            sum(np.sin(2 * np.pi * k * (hz * times + phases)) / k for k in orders) for hz, orders in self.orders.items()
        ]
        one_channel = self.as_epoch(np.array(waves, np.float32))[:, :, None]
        return np.ascontiguousarray(self.bands(one_channel)[..., 0, :].transpose(0, 2, 3, 1))

    @cached_property
    def _template_powers(self) -> Array:
        """(frequencies, bands)."""
        return np.asarray(np.square(self._templates).sum(2).mean(2))
