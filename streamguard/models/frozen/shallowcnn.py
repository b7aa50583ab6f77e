"""ShallowCNN in NumPy."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Forward, Frozen, as_array
from streamguard.models.layers import folded
from streamguard.models.shallowcnn import ShallowCNN
from streamguard.recordings import Array


class FrozenShallowCNN(Frozen):
    def __init__(self, network: ShallowCNN) -> None:
        super().__init__(network)
        scale, shift = folded(network.norm)
        kernel = network.first.kernel() * scale[:, None, None]
        self._kernel, self._shift, self._taps = (
            as_array(kernel.mT.flatten(1)),
            as_array(shift[:, None]),
            kernel.shape[2],
        )
        self._pool = as_array(network.pool)

    def _forward(self, epoch: Array) -> Forward:
        (channels, _), length, (row, step) = epoch.shape, len(self._pool), epoch.strides
        lagged = as_strided(epoch, (self._taps, channels, length), (step, row, step)).reshape(-1, length)
        maps = self._kernel @ lagged + self._shift
        power = np.square(maps) @ self._pool

        def backward(slope: Array) -> Array:
            slope = np.divide(2 * slope.reshape(power.shape), power, np.zeros_like(power), where=power > 1e-6)
            result = np.zeros_like(epoch)
            for lag, part in enumerate((self._kernel.T @ (slope @ self._pool.T * maps)).reshape(-1, channels, length)):
                result[:, lag : lag + length] += part
            return result

        stem = np.log(np.maximum(power, 1e-6))
        return Forward(stem, stem, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        kept = masks.draw(passes * stem.size, self._rate).reshape(passes, -1)
        return np.asarray(kept @ (stem.reshape(-1, 1) / (1 - self._rate) * self._head))
