"""ShallowCNN (Schirrmeister et al. 2017), in the geometry that the paper's Table I implies."""

from torch import Tensor, nn

from streamguard.models.frozen.shallowcnn import POOL, STRIDE, FrozenShallowCNN
from streamguard.networks.layers import SplitConvolution, folded, pooling_matrix
from streamguard.networks.network import Network, max_norm, require_length
from streamguard.networks.time_major import QuickDropout, batch_precision, block_sums
from streamguard.networks.winograd import correlate

_FILTERS, _TAPS = 40, 13


class ShallowCNN(Network):
    pool: Tensor

    def __init__(self, n_channels: int, n_times: int, n_classes: int) -> None:
        super().__init__()
        require_length("shallowcnn", n_times, _TAPS + POOL - 1)
        self.first = SplitConvolution(n_channels, _FILTERS, _TAPS)
        self.norm = nn.BatchNorm1d(_FILTERS)
        self.register_buffer("pool", pooling_matrix(n_times - _TAPS + 1, POOL, STRIDE), persistent=False)
        self.dropout = QuickDropout(FrozenShallowCNN.dropout_rate)
        self.head = nn.Linear(_FILTERS * self.pool.shape[1], n_classes)

    def stem(self, epochs: Tensor) -> Tensor:
        """The pooled square of a z + b is a^2 sum(z^2) + 2 a b sum(z) + b^2, so BatchNorm need not touch each z."""
        kernel, blocks = self.first.kernel(), self.pool.shape[1] - 1 + POOL // STRIDE
        if not self.training:
            # As in DeepCNN, the samples that the pool drops are left out.
            epochs = epochs[..., : STRIDE * blocks + _TAPS - 1]
        # Each channel's level goes round the convolution, or an offset would cancel the sums' precision away.
        level = epochs.detach().mean(2)
        maps, offset = correlate((epochs - level[..., None]).permute(2, 0, 1), kernel), level @ kernel.sum(2).T
        sums, squares = block_sums(maps, STRIDE)
        if self.training:
            own = sums.sum(0) / len(maps)
            mean = (own + offset).mean(0)
            variance = (squares.sum(0) / len(maps) - own.square() + (own + offset - mean).square()).mean(0)
            scale = self.norm.weight * batch_precision(self.norm, mean, variance, len(maps) * len(epochs))
            shift = self.norm.bias + scale * (offset - mean)
        else:
            scale, shift = folded(self.norm)
            shift = shift + scale * offset
        power = (scale * scale) * squares + (2 * scale * shift) * sums + STRIDE * shift * shift
        pooled: Tensor = power.flatten(1).T @ self.pool[::STRIDE][: len(power)]
        return pooled.clamp_min(1e-6).log().view(*power.shape[1:], -1)

    def constrain(self) -> None:
        max_norm(self.head.weight, 0.5)
