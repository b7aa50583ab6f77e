"""A witness's decoder as the classifier itself. It sums in 64 bits, so that the proof can use its result."""

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen
from streamguard.witness.decoder import Decoder
from streamguard.witness.registry import DECODERS
from streamguard.witness.waveform import Waveform
from streamguard.witness.witness import Witness

STATE_KEYS = {"spatial": "spatial", "head": "head.weight", "bias": "head.bias"}
"""A decoder's weights, and their names in a network's state."""


class FrozenDecoder(Frozen):
    dropout_rate = 1 / 16

    def __init__(self, config: Config, weights: dict[str, Array], decoder: Decoder | None = None) -> None:
        super().__init__(weights)
        self._decoder = decoder or DECODERS[config.model.architecture](config, config.model.frequencies_hz)
        self._weights = {name: weights[key] for name, key in STATE_KEYS.items()}
        self._waves = self._decoder.waves
        self._columns = np.ascontiguousarray(self._waves.T)

    @property
    def is_exact(self) -> bool:
        """Whether it reads the same waves as its witness."""
        return self._waves is self._decoder.waves

    def as_witness(self, epsilon: float) -> Witness:
        return Witness(self._decoder, self._weights, epsilon)

    def _forward(self, epoch: Array) -> Activations:
        projections = epoch.astype(float) @ self._columns

        def backward(gradient: Array) -> Array:
            return np.asarray(self._decoder.pull_back(self._weights, projections, gradient) @ self._waves)

        features = self._decoder.features(self._weights, projections[None])[0]
        return Activations(self._stem(projections, features), features, backward, projections)

    def _stem(self, projections: Array, features: Array) -> Array:
        """Dropout falls on each channel's projections: on the few features it would erase a whole class."""
        return projections

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        return np.asarray(self._decoder.features(self._weights, self._drop(stem[None], passes, masks)) @ self._head)


class FrozenSlowWave(FrozenDecoder):
    """A waveform decoder whose dropout falls on its features."""

    def __init__(self, config: Config, weights: dict[str, Array]) -> None:
        super().__init__(config, weights, Waveform(config))
        if not config.signal.band_hz:
            # Unlike its witness, it keeps the offset of a signal that no filter has taken it from.
            self._waves = self._waves - self._waves.min(axis=1, keepdims=True)
            self._columns = np.ascontiguousarray(self._waves.T)

    def _stem(self, projections: Array, features: Array) -> Array:
        return features

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        return np.asarray(self._drop(stem[None], passes, masks) @ self._head)
