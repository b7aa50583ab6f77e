"""ShallowCNN (Schirrmeister et al. 2017), in the geometry that the paper's Table I implies."""

from torch import Tensor, nn

from streamguard.models.layers import SplitConvolution, normalised_convolution, pooling_matrix
from streamguard.models.network import Network, max_norm, require_length

_FILTERS, _TAPS, _POOL, _STRIDE = 40, 13, 35, 7


class ShallowCNN(Network):
    pool: Tensor

    def __init__(self, n_channels: int, n_times: int, n_classes: int) -> None:
        super().__init__()
        require_length("shallowcnn", n_times, _TAPS + _POOL - 1)
        self.first = SplitConvolution(n_channels, _FILTERS, _TAPS)
        self.norm = nn.BatchNorm1d(_FILTERS)
        self.register_buffer("pool", pooling_matrix(n_times - _TAPS + 1, _POOL, _STRIDE), persistent=False)
        self.dropout = nn.Dropout(0.5)
        self.head = nn.Linear(_FILTERS * self.pool.shape[1], n_classes)

    def stem(self, epochs: Tensor) -> Tensor:
        maps = normalised_convolution(epochs, self.first.kernel(), self.norm)
        return (maps.square() @ self.pool).clamp_min(1e-6).log()

    def constrain(self) -> None:
        max_norm(self.head.weight, 0.5)
