"""DeepCNN in NumPy."""

import numpy as np
import torch

from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen, as_array, view
from streamguard.networks.deepcnn import DeepCNN
from streamguard.networks.layers import folded
from streamguard.recordings import Array


class FrozenDeepCNN(Frozen):
    """Signals are (times, maps) here, so that a kernel's reach is one stretch of memory."""

    def __init__(self, network: DeepCNN) -> None:
        super().__init__(network)
        self._network, self._blocks = network, []
        for kernel, norm in zip([network.first.kernel(), *network.kernels], network.norms, strict=True):
            assert isinstance(norm, torch.nn.BatchNorm1d)
            scale, shift = folded(norm)
            self._blocks.append((as_array(kernel.permute(2, 1, 0).flatten(0, 1) * scale), as_array(shift)))

    def _forward(self, epoch: Array) -> Activations:
        maps, outputs, trail = np.ascontiguousarray(epoch.T), [], []
        for kernel, shift in self._blocks:
            length = (len(maps) - len(kernel) // maps.shape[1] + 1) // 2
            pairs = (view(maps, (2 * length, len(kernel)), (maps.shape[1], 1)).copy() @ kernel).reshape(length, 2, -1)
            larger = np.maximum(pairs[:, 0], pairs[:, 1]) + shift
            trail.append((maps.shape, kernel, pairs[:, 0] >= pairs[:, 1], np.exp(np.minimum(larger, 0))))
            outputs.append(maps := np.maximum(larger, 0) + trail[-1][3] - 1)

        def backward(gradient: Array) -> Array:
            for shape, kernel, is_first, rise in reversed(trail):
                gradient = gradient.reshape(rise.shape) * rise
                unpooled = np.stack([gradient * is_first, gradient * ~is_first], axis=1).reshape(-1, rise.shape[1])
                parts, gradient = (
                    (unpooled @ kernel.T).reshape(len(unpooled), -1, shape[1]),
                    np.zeros(shape, np.float32),
                )
                for lag in range(parts.shape[1]):
                    gradient[lag : lag + len(parts)] += parts[:, lag]
            return np.ascontiguousarray(gradient.T)

        return Activations(outputs[0], maps, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        # Fifty passes through three convolutions are real arithmetic, which torch does best.
        stems = torch.from_numpy(stem).expand(passes, -1, -1)
        return np.asarray(self._network.features(stems, lambda one: masks.apply(one, self._rate)).numpy() @ self._head)
