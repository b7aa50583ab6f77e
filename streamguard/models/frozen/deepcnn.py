"""DeepCNN in NumPy."""

import math
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen, folded, joined_kernel, view

_N_BLOCKS = 4
_PASSES_AT_ONCE = 5
"""So few that a block's work stays in the processor's cache."""


@dataclass(frozen=True)
class _Block:
    """A convolution with BatchNorm folded in, a max-pool of 2, and ELU."""

    kernel: Array
    """(taps x maps in, maps out)."""
    shift: Array

    def pooled(self, maps: Array) -> int:
        """How many times its output has, for an input of (n, times, maps in)."""
        _, times, width = maps.shape
        return int(times - len(self.kernel) // width + 1) // 2

    def pairs(self, maps: Array) -> Array:
        """(n, times, maps in) to the convolution's outputs as the pool pairs them: (2, n, pooled, maps out)."""
        count, times, width = maps.shape
        pooled = self.pooled(maps)
        windows = view(maps, (2, count, pooled, len(self.kernel)), (width, times * width, 2 * width, 1))
        return np.asarray(windows.reshape(-1, len(self.kernel)) @ self.kernel).reshape(2, count, pooled, -1)

    def activated(self, pairs: Array) -> tuple[Array, Array]:
        """The block's output, and ELU's derivative there. ELU rises, so it may follow the pool."""
        larger = np.maximum(pairs[0], pairs[1])
        larger += self.shift
        derivative = np.exp(np.minimum(larger, 0))
        np.maximum(larger, 0, out=larger)
        larger += derivative
        larger -= 1
        return larger, derivative

    def backward(self, gradient: Array, pairs: Array, shape: tuple[int, ...]) -> Array:
        """From (pooled, maps out) before ELU to the block's input, of this shape."""
        is_first = pairs[0, 0] >= pairs[1, 0]
        unpooled = np.stack([gradient * is_first, gradient * ~is_first], axis=1).reshape(-1, gradient.shape[1])
        by_lag = (unpooled @ self.kernel.T).reshape(len(unpooled), -1, shape[1])
        at_input = np.zeros(shape, np.float32)
        for lag in range(by_lag.shape[1]):
            at_input[lag : lag + len(by_lag)] += by_lag[:, lag]
        return at_input


class FrozenDeepCNN(Frozen):
    """Signals are (times, maps) here, so that a kernel's reach is one stretch of memory."""

    dropout_rate = 0.5

    def __init__(self, config: Config, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        kernels = [joined_kernel(weights), *(weights[f"kernels.{at}"] for at in range(_N_BLOCKS - 1))]
        self._blocks = []
        for at, kernel in enumerate(kernels):
            scale, shift = folded(weights, f"norms.{at}")
            self._blocks.append(_Block(kernel.T.reshape(-1, len(kernel)) * scale, shift))

    def _forward(self, epoch: Array) -> Activations:
        maps = [np.ascontiguousarray(epoch.T)]
        trail = []
        for block in self._blocks:
            pairs = block.pairs(maps[-1][None])
            output, derivative = block.activated(pairs)
            trail.append((block, pairs, derivative[0], maps[-1].shape))
            maps.append(output[0])

        def backward(gradient: Array) -> Array:
            for block, pairs, derivative, shape in reversed(trail):
                gradient = block.backward(gradient.reshape(derivative.shape) * derivative, pairs, shape)
            return np.ascontiguousarray(gradient.T)

        return Activations(maps[1], maps[-1], backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        maps = self._drop(stem[None], passes, masks)
        for block in self._blocks[1:]:
            shape = (passes, block.pooled(maps), len(block.shift))
            kept = masks.draw(math.prod(shape), self.dropout_rate).reshape(shape)
            for first in range(0, passes, _PASSES_AT_ONCE):
                some = slice(first, first + _PASSES_AT_ONCE)
                kept[some] *= block.activated(block.pairs(maps[some]))[0] / (1 - self.dropout_rate)
            maps = kept
        return np.asarray(maps.reshape(passes, -1) @ self._head)
