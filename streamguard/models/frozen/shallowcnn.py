"""ShallowCNN in NumPy."""

import numpy as np

from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen, as_array, view
from streamguard.networks.layers import folded
from streamguard.networks.shallowcnn import ShallowCNN
from streamguard.recordings import Array

_FLOOR = np.float32(1e-6)


class FrozenShallowCNN(Frozen):
    def __init__(self, network: ShallowCNN) -> None:
        super().__init__(network)
        scale, shift = folded(network.norm)
        kernel = network.first.kernel() * scale[:, None, None]
        self._kernel, self._taps = as_array(kernel.mT.flatten(1)), kernel.shape[2]
        self._shift, self._pool = as_array(shift[:, None].expand(-1, len(network.pool))), as_array(network.pool)
        self._unpool, self._dropped_head = (
            2 * as_array(network.pool.T),
            as_array(network.head.weight) / (1 - self._rate),
        )

    def _forward(self, epoch: Array) -> Activations:
        (channels, times), length = epoch.shape, len(self._pool)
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
        kept = masks.draw(passes * stem.size, self._rate).reshape(passes, -1)
        return np.asarray(kept @ (self._dropped_head * stem.ravel()).T)
