"""A witness for SSVEP whose spatial filters are the user's own, found without labels. Only its head is trained."""

import numpy as np
from scipy import linalg

from streamguard.arrays import Array, Values
from streamguard.witness.decoder import SMALL, Weights
from streamguard.witness.flicker import BINS, Flicker

_NOISE_OFFSETS_HZ = np.concatenate([np.arange(-1.8, -0.5, 0.2), np.arange(0.6, 1.9, 0.2)])
"""Where the background around a frequency is measured."""
_N_FILTERS = 2
_LEAST_STRENGTH = 1e-3
_SHRINKAGE = 0.12
"""Less reads better and proves less, since the filters then lean on directions with little signal of any kind."""
_EARLIER_WEIGHT = 0.3
"""In units of the background's power. It keeps the earlier directions where a calibration shows no flicker."""


class Beamformer(Flicker):
    """Its bound is `Flicker`'s, which asks only that each feature is the norm of filtered projections."""

    name = "beamformer"
    is_personal = True

    def features(self, weights: Weights, projections: Values) -> Values:
        """The norm of sum_c s_fkc z_cfw over the filters k and the waves w, for each frequency f."""
        return ((self._through(weights, projections) ** 2).sum(-1).sum(-1) + SMALL) ** 0.5

    def pull_back(self, weights: Weights, projections: Array, gradient: Array) -> Array:
        scale = gradient / self.features(weights, projections[None])[0]
        at_filtered = self._through(weights, projections[None])[0] * scale[:, None, None]
        at_projections = weights["spatial"].swapaxes(1, 2) @ at_filtered  # (frequencies, channels, waves)
        return np.asarray(at_projections.swapaxes(0, 1).reshape(self.n_channels, -1))

    def own_filters(self, epochs: Array, earlier: Array | None = None) -> Array:
        """For each frequency, the two directions in which it stands out most, scaled so that background gives 1."""
        filters = np.empty(self.spatial_shape, np.float32)
        bin_offsets_hz = (np.arange(BINS) - (BINS - 1) / 2) / self.config.epochs.length_s
        # In a short epoch a response is wider, so the background lies further off.
        noise_offsets_hz = _NOISE_OFFSETS_HZ * max(3 / self.config.epochs.length_s, 1)
        for row, hz in enumerate(self.frequencies_hz):
            response = self._covariance(epochs, hz + bin_offsets_hz)
            noise = self._covariance(epochs, hz + noise_offsets_hz)
            sphere = (np.trace(noise) / self.n_channels + SMALL) * np.eye(self.n_channels)
            shrunk = (1 - _SHRINKAGE) * noise + _SHRINKAGE * sphere
            excess = response - noise
            if earlier is not None:
                patterns = shrunk @ earlier[row].T  # (channels, filters)
                excess += _EARLIER_WEIGHT * patterns @ np.linalg.pinv(earlier[row] @ patterns) @ patterns.T
            strengths, directions = (part[..., -_N_FILTERS:] for part in linalg.eigh(excess, shrunk))
            # A weak direction would add as much sway as a strong one, and little signal.
            directions = (directions * np.sqrt(strengths.clip(_LEAST_STRENGTH))).T
            background = 2 * BINS * np.trace(directions @ noise @ directions.T)
            filters[row, :] = directions / np.sqrt(background + SMALL)
        return filters

    def _through(self, weights: Weights, projections: Values) -> Values:
        """(n, frequencies, filters, waves of one frequency)."""
        by_frequency = projections.reshape(len(projections), self.n_channels, len(self.frequencies_hz), -1)
        return weights["spatial"] @ by_frequency.swapaxes(1, 2)

    def _covariance(self, epochs: Array, frequencies_hz: Array) -> Array:
        """(channels, channels), of the projections on one cosine or sine at these frequencies."""
        angles = 2 * np.pi * np.outer(np.arange(self.n_times), frequencies_hz) / self.config.signal.rate_hz
        waves = np.hstack([np.cos(angles), np.sin(angles)]) * 2 / self.n_times
        projections = (epochs @ (waves - waves.mean(0)).astype(epochs.dtype)).astype(float)
        return np.asarray(np.einsum("ncw,ndw->cd", projections, projections) / (len(epochs) * waves.shape[1]))
