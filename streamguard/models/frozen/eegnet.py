"""EEGNet in NumPy."""

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen, folded, pooling_matrix, view

_LONGEST_DENSE = 128


class _Correlation:
    """Depthwise filtering as one product for each filter, over blocks of time. It beats an FFT at this size."""

    _BLOCK = 32

    def __init__(self, kernels: Array, left_padding: int) -> None:
        self._left = left_padding
        lags = np.arange(kernels.shape[1] + self._BLOCK)[:, None] - np.arange(self._BLOCK)
        self._bands = np.ascontiguousarray(np.pad(kernels, ((0, 0), (0, self._BLOCK)))[:, lags])

    def __call__(self, signal: Array, times: int) -> Array:
        filters, width, _ = self._bands.shape
        blocks = -(-max(times, signal.shape[1]) // self._BLOCK)
        padded = np.zeros((len(signal), (blocks - 1) * self._BLOCK + width), np.float32)
        padded[:, self._left : self._left + signal.shape[1]] = signal
        windows = view(padded, (len(signal), blocks, width), (padded.shape[1], self._BLOCK, 1))
        return np.asarray((windows.reshape(filters, -1, width) @ self._bands).reshape(len(signal), -1)[:, :times])


class _Depthwise:
    """The second convolution, from (maps, n, pooled) to the same shape. A short signal takes one dense product."""

    def __init__(self, kernels: Array, left_padding: int, length: int) -> None:
        self._blocked = _Correlation(kernels, left_padding)
        self._dense: Array | None = None
        if length <= _LONGEST_DENSE:
            self._dense = self(np.tile(np.eye(length, dtype=np.float32), (len(kernels), 1, 1))).copy()

    def __call__(self, signal: Array) -> Array:
        if self._dense is not None:
            return np.asarray(signal @ self._dense)
        return self._blocked(signal.reshape(-1, signal.shape[2]), signal.shape[2]).reshape(signal.shape)


class FrozenEEGNet(Frozen):
    dropout_rate = 0.25

    def __init__(self, config: Config, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        scale, shift = folded(weights, "norm_1")
        self._spatial = weights["spatial"] * scale[:, None]
        self._shift_1 = shift[:, None]
        scale, shift = folded(weights, "norm_2")
        self._pointwise = weights["pointwise"] * scale[:, None]
        self._shift_2 = shift[:, None]
        temporal = weights["temporal"]
        self._temporal = _Correlation(temporal, (temporal.shape[1] - 1) // 2)
        self._temporal_back = _Correlation(temporal[:, ::-1], temporal.shape[1] // 2)
        depthwise = weights["depthwise"]
        pooled = config.epoch_shape[1] // 4
        self._depthwise = _Depthwise(depthwise, (depthwise.shape[1] - 1) // 2, pooled)
        self._depthwise_back = _Depthwise(depthwise[:, ::-1], depthwise.shape[1] // 2, pooled)
        self._pool_4 = np.full(4, 0.25, np.float32)
        self._pool_8 = pooling_matrix(pooled, 8, 8)

    def _forward(self, epoch: Array) -> Activations:
        """ELU is max(x, 0) + exp(min(x, 0)) - 1, whose second term is also its derivative."""
        n_maps = len(self._spatial)
        pooled = len(self._pool_8)
        first = self._temporal(self._spatial @ epoch, 4 * pooled) + self._shift_1
        derivative_1 = np.exp(np.minimum(first, 0))
        stem = ((np.maximum(first, 0) + derivative_1).reshape(-1, 4) @ self._pool_4 - 1).reshape(n_maps, pooled)
        second = self._pointwise @ self._depthwise(stem[:, None])[:, 0] + self._shift_2
        derivative_2 = np.exp(np.minimum(second, 0))

        def backward(gradient: Array) -> Array:
            at_second = gradient.reshape(len(second), -1) @ self._pool_8.T * derivative_2
            at_stem = self._depthwise_back((self._pointwise.T @ at_second)[:, None])
            at_first = (at_stem / 4).repeat(4).reshape(n_maps, -1) * derivative_1
            return np.asarray(self._spatial.T @ self._temporal_back(at_first, epoch.shape[1]))

        return Activations(stem, (np.maximum(second, 0) + derivative_2) @ self._pool_8 - 1, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        n_maps, pooled = stem.shape
        kept = self._drop(stem[None], passes, masks)
        second = self._pointwise @ self._depthwise(kept.transpose(1, 0, 2)).reshape(n_maps, -1)
        second += self._shift_2
        # ELU, plus one: the larger of x + 1 and exp(min(x, 0)). The buffers are reused.
        below = np.minimum(second, 0, out=kept.reshape(second.shape))
        second += 1
        np.maximum(second, np.exp(below, out=below), out=second)
        pooled_maps = (second.reshape(-1, pooled) @ self._pool_8 - 1).reshape(len(second), passes, -1)
        features = pooled_maps.transpose(1, 0, 2).reshape(passes, -1)
        return np.asarray(self._drop(features, passes, masks) @ self._head)
