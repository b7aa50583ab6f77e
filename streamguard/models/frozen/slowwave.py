"""SlowWave in NumPy."""

import numpy as np

from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen, as_array
from streamguard.networks.slowwave import SlowWave
from streamguard.recordings import Array


class FrozenSlowWave(Frozen):
    def __init__(self, network: SlowWave) -> None:
        super().__init__(network)
        self._spatial, self._pool = as_array(network.spatial), as_array(network.pool)

    def _forward(self, epoch: Array) -> Activations:
        def backward(gradient: Array) -> Array:
            return np.asarray(self._spatial.T @ (gradient.reshape(len(self._spatial), -1) @ self._pool.T))

        stem = self._spatial @ epoch @ self._pool
        return Activations(stem, stem, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        kept = masks.draw(passes * stem.size, self._rate).reshape(passes, -1)
        return np.asarray(kept * stem.ravel() @ self._head / (1 - self._rate))
