"""ShallowCNN in NumPy."""

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen, folded, joined_kernel, pooling_matrix, view

POOL, STRIDE = 35, 7
_FLOOR = np.float32(1e-6)


class FrozenShallowCNN(Frozen):
    dropout_rate = 0.5

    def __init__(self, config: Config, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        scale, shift = folded(weights, "norm")
        kernel = joined_kernel(weights) * scale[:, None, None]
        self._taps = kernel.shape[2]
        self._kernel = kernel.swapaxes(1, 2).reshape(len(kernel), -1)
        self._pool = pooling_matrix(config.epoch_shape[1] - self._taps + 1, POOL, STRIDE)
        self._shift = shift[:, None].repeat(len(self._pool), axis=1)
        self._unpool = np.ascontiguousarray(2 * self._pool.T)
        self._dropped_head = weights["head.weight"] / np.float32(1 - self.dropout_rate)

    def _forward(self, epoch: Array) -> Activations:
        channels, times = epoch.shape
        length = len(self._pool)
        maps = self._kernel @ view(epoch, (self._taps, channels, length), (1, times, 1)).reshape(-1, length)
        maps += self._shift
        power = np.maximum(np.square(maps) @ self._pool, _FLOOR)

        def backward(gradient: Array) -> Array:
            padded = np.zeros((len(maps), times), np.float32)
            padded[:, :length] = gradient.reshape(power.shape) * (power > _FLOOR) / power @ self._unpool * maps
            # Reading each lag's part that many places early delays it, and brings in the row before's zeros.
            parts = view(self._kernel.T @ padded, (self._taps, epoch.size), (epoch.size - 1, 1))
            return np.asarray(parts.sum(0).reshape(epoch.shape))

        stem = np.log(power)
        return Activations(stem, stem, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        kept = masks.draw(passes * stem.size, self.dropout_rate).reshape(passes, -1)
        return np.asarray(kept @ (self._dropped_head * stem.ravel()).T)
