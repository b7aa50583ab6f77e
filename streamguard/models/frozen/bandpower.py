"""BandPower in NumPy."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen, pooling_matrix

SEGMENTS = 3
"""Half-overlapping, as in Welch's method: a response does not keep its phase for a whole long epoch."""
FLOOR = 1e-4


def basis(n_times: int, frequencies: Sequence[float]) -> Array:
    """(times, segments x frequencies x 2): a cosine and a sine in each segment. Frequencies are in cycles a sample."""
    phases = 2 * np.pi * np.arange(n_times)[:, None] * np.array(frequencies, np.float32)
    waves = np.stack([np.cos(phases), np.sin(phases)], axis=2)
    hop = n_times // (SEGMENTS + 1)
    segments = pooling_matrix(n_times, 2 * hop, hop)[:, :SEGMENTS, None, None]
    return np.asarray(20 * segments * waves[:, None], np.float32).reshape(n_times, -1)


class FrozenBandPower(Frozen):
    dropout_rate = 1 / 16

    def __init__(self, config: Config, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        self._basis = basis(config.epoch_shape[1], [hz / config.signal.rate_hz for hz in config.model.frequencies_hz])
        self._filters = np.ascontiguousarray(weights["spatial"]).view(np.complex64)[..., 0]
        """(filters, channels, 1, frequencies)."""

    def _forward(self, epoch: Array) -> Activations:
        coefficients = (epoch @ self._basis).view(np.complex64).reshape(len(epoch), SEGMENTS, -1)
        by_channel = coefficients * self._filters  # (filters, channels, segments, frequencies)
        stem = by_channel[..., None].view(np.float32)
        features = _amplitudes(stem[None])[0]

        def backward(gradient: Array) -> Array:
            at_sums = by_channel.sum(1, keepdims=True) * (gradient / features / SEGMENTS)
            at_coefficients = (at_sums * self._filters.conj()).sum(0)
            return np.asarray(at_coefficients.reshape(len(epoch), -1).view(np.float32) @ self._basis.T)

        return Activations(stem, features, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        return np.asarray(_amplitudes(self._drop(stem[None], passes, masks)) @ self._head)


def _amplitudes(stems: Array) -> Array:
    """(n, filters, channels, segments, frequencies, 2) to (n, frequencies)."""
    return np.asarray(np.sqrt(np.square(stems.sum(2)).sum((1, 2, 4)) / SEGMENTS + FLOOR))
