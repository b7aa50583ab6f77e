"""EEGNet in NumPy."""

import numpy as np
import torch

from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen, as_array, view
from streamguard.networks.eegnet import EEGNet
from streamguard.networks.layers import folded, same_correlation
from streamguard.recordings import Array


class _Correlation:
    """Depthwise filtering as one product for each filter, over blocks of time. It beats an FFT at this size."""

    _BLOCK = 32

    def __init__(self, kernels: Array, left_padding: int) -> None:
        self._left, lags = left_padding, np.arange(kernels.shape[1] + self._BLOCK)[:, None] - np.arange(self._BLOCK)
        self._bands = np.ascontiguousarray(np.pad(kernels, ((0, 0), (0, self._BLOCK)))[:, lags])

    def __call__(self, signal: Array, times: int) -> Array:
        (filters, width, _), blocks = self._bands.shape, -(-max(times, signal.shape[1]) // self._BLOCK)
        padded = np.zeros((len(signal), (blocks - 1) * self._BLOCK + width), np.float32)
        padded[:, self._left : self._left + signal.shape[1]] = signal
        windows = view(padded, (len(signal), blocks, width), (padded.shape[1], self._BLOCK, 1))
        return np.asarray((windows.reshape(filters, -1, width) @ self._bands).reshape(len(signal), -1)[:, :times])


class FrozenEEGNet(Frozen):
    def __init__(self, network: EEGNet, n_times: int) -> None:
        super().__init__(network)
        (scale_1, shift_1), (scale_2, shift_2) = folded(network.norm_1), folded(network.norm_2)
        self._spatial, self._shift_1 = as_array(network.spatial * scale_1[:, None]), as_array(shift_1[:, None])
        self._pointwise, self._shift_2 = as_array(network.pointwise * scale_2[:, None]), as_array(shift_2[:, None])
        maps, taps, pooled = len(network.spatial), network.temporal.shape[1], n_times // 4
        kernels = as_array(network.temporal)
        self._ahead, self._back = _Correlation(kernels, (taps - 1) // 2), _Correlation(kernels[:, ::-1], taps // 2)
        impulses = torch.eye(pooled)[:, None].expand(-1, maps, -1)
        self._depthwise = as_array(same_correlation(impulses, network.depthwise).transpose(0, 1))
        self._pool_4, self._pool_8 = np.full(4, 0.25, np.float32), as_array(network.pool_8)

    def _forward(self, epoch: Array) -> Activations:
        maps, times, pooled = len(self._spatial), epoch.shape[1], len(self._pool_8)
        first = self._ahead(self._spatial @ epoch, 4 * pooled) + self._shift_1
        derivative_1 = np.exp(np.minimum(first, 0))
        stem = ((np.maximum(first, 0) + derivative_1).reshape(-1, 4) @ self._pool_4 - 1).reshape(maps, pooled)
        second = self._pointwise @ (stem[:, None] @ self._depthwise)[:, 0] + self._shift_2
        derivative_2 = np.exp(np.minimum(second, 0))

        def backward(gradient: Array) -> Array:
            gradient = self._pointwise.T @ (gradient.reshape(len(second), -1) @ self._pool_8.T * derivative_2)
            gradient = (self._depthwise @ gradient[:, :, None] / 4).repeat(4).reshape(maps, -1) * derivative_1
            return np.asarray(self._spatial.T @ self._back(gradient, times))

        return Activations(stem, (np.maximum(second, 0) + derivative_2) @ self._pool_8 - 1, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        (maps, pooled), gain = stem.shape, 1 / (1 - self._rate)
        kept = masks.draw(passes * stem.size, self._rate).reshape(passes, maps, pooled)
        kept *= gain * stem
        second = self._pointwise @ (kept.transpose(1, 0, 2) @ self._depthwise).reshape(maps, -1)
        second += self._shift_2
        # ELU, plus one: the larger of x + 1 and exp(min(x, 0)).
        below = np.minimum(second, 0, out=kept.reshape(second.shape))
        second += 1
        np.maximum(second, np.exp(below, out=below), out=second)
        pooled_maps = (second.reshape(-1, pooled) @ self._pool_8 - 1).reshape(len(second), passes, -1)
        features = pooled_maps.transpose(1, 0, 2).reshape(passes, -1)
        return np.asarray(features * masks.draw(features.size, self._rate).reshape(passes, -1) @ self._head * gain)
