"""DeepCNN (Schirrmeister et al. 2017), in the geometry that the paper's Table I implies."""

from itertools import pairwise

from torch import Tensor, nn

from streamguard.models.frozen.deepcnn import FrozenDeepCNN
from streamguard.networks.layers import SplitConvolution, folded, uniform
from streamguard.networks.network import Drop, Network, max_norm, require_length
from streamguard.networks.time_major import QuickDropout, normalise, pooled_elu
from streamguard.networks.winograd import correlate

_WIDTHS = (25, 50, 100, 200)
_TAPS = 5


class DeepCNN(Network):
    def __init__(self, n_channels: int, n_times: int, n_classes: int) -> None:
        super().__init__()
        require_length("deepcnn", n_times, 76)
        self.first = SplitConvolution(n_channels, _WIDTHS[0], _TAPS)
        self.kernels = nn.ParameterList(uniform((b, a, _TAPS), a * _TAPS) for a, b in pairwise(_WIDTHS))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in _WIDTHS)
        self.dropout = QuickDropout(FrozenDeepCNN.dropout_rate)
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
        """(batch, times, maps) to the same, as a view of time-major memory."""
        assert isinstance(norm, nn.BatchNorm1d)
        maps = maps.transpose(0, 1)
        if norm.training:
            return pooled_elu(normalise(correlate(maps, kernel), norm)).transpose(0, 1)
        # A sample that the pool drops must get no gradient at all, not even rounding error, whose sign FGSM would take.
        scale, shift = folded(norm)
        return pooled_elu(correlate(maps[: len(maps) // 2 * 2], kernel * scale[:, None, None]), shift).transpose(0, 1)

    def constrain(self) -> None:
        max_norm(self.head.weight, 0.5)
