"""DeepCNN (Schirrmeister et al. 2017), in the geometry that the paper's Table I implies."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamguard.models.layers import SplitConvolution, folded, uniform
from streamguard.models.network import Drop, Network, max_norm, require_length

_WIDTHS = (25, 50, 100, 200)
_TAPS = 5


class DeepCNN(Network):
    """Works on channels-last images of height one, the layout that the CPU's convolutions use inside."""

    def __init__(self, n_channels: int, n_times: int, n_classes: int) -> None:
        super().__init__()
        require_length("deepcnn", n_times, 76)
        self.first = SplitConvolution(n_channels, _WIDTHS[0], _TAPS)
        self.kernels = nn.ParameterList(uniform((b, a, _TAPS), a * _TAPS) for a, b in pairwise(_WIDTHS))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in _WIDTHS)
        self.dropout = nn.Dropout(0.5)
        for _ in _WIDTHS:
            n_times = (n_times - _TAPS + 1) // 2
        self.head = nn.Linear(_WIDTHS[-1] * n_times, n_classes)

    def stem(self, epochs: Tensor) -> Tensor:
        return self._block(epochs.transpose(1, 2), self.first.kernel(), self.norms[0])

    def features(self, stem: Tensor, drop: Drop) -> Tensor:
        maps = drop(stem)
        for kernel, norm in zip(self.kernels, list(self.norms)[1:], strict=True):
            maps = drop(self._block(maps, kernel, norm))
        return maps.flatten(1)

    @staticmethod
    def _block(maps: Tensor, kernel: Tensor, norm: nn.Module) -> Tensor:
        """(batch, times, maps) to the same layout. ELU rises, so it may follow the max-pool, at half the cost."""
        assert isinstance(norm, nn.BatchNorm2d)
        image = maps.transpose(1, 2)[:, :, None].contiguous(memory_format=torch.channels_last)
        if norm.training:
            image = norm(functional.conv2d(image, kernel[:, :, None]))
        else:
            scale, shift = folded(norm)
            image = functional.conv2d(image, (kernel * scale[:, None, None])[:, :, None], shift)
        if image.requires_grad:
            return functional.elu(functional.max_pool2d(image, (1, 2))[:, :, 0].transpose(1, 2))
        # max_pool2d would also record where each maximum was.
        maps = image[:, :, 0].transpose(1, 2)
        return functional.elu_(torch.maximum(maps[:, :-1:2], maps[:, 1::2]))

    def constrain(self) -> None:
        max_norm(self.head.weight, 0.5)
