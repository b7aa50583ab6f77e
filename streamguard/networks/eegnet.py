"""EEGNet (Lawhern et al. 2018) with F1 = 8, D = 2 and F2 = 16."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from streamguard.models.frozen.eegnet import FrozenEEGNet
from streamguard.networks.layers import mix, pooling_matrix, same_correlation, uniform
from streamguard.networks.network import Drop, Network, max_norm, require_length

_F1, _DEPTH, _F2 = 8, 2, 16


class EEGNet(Network):
    """Mixes the channels before the temporal filter, with which that commutes.

    The BatchNorm between the two is left out: it is affine, and the next one undoes it.
    """

    pool_4: Tensor
    pool_8: Tensor

    def __init__(self, n_channels: int, n_times: int, n_classes: int) -> None:
        super().__init__()
        require_length("eegnet", n_times, 32)
        maps = _F1 * _DEPTH
        self.temporal = uniform((_F1, 64), 64)
        self.spatial = uniform((maps, n_channels), n_channels)
        self.norm_1 = nn.BatchNorm1d(maps)
        self.depthwise = uniform((maps, 16), 16)
        self.pointwise = uniform((_F2, maps), maps)
        self.norm_2 = nn.BatchNorm1d(_F2)
        self.dropout = nn.Dropout(FrozenEEGNet.dropout_rate)
        self.head = nn.Linear(_F2 * (n_times // 32), n_classes)
        self.register_buffer("pool_4", pooling_matrix(32, 4, 4), persistent=False)
        self.register_buffer("pool_8", pooling_matrix(n_times // 4, 8, 8), persistent=False)

    def stem(self, epochs: Tensor) -> Tensor:
        maps = same_correlation(mix(self.spatial, epochs), self.temporal.repeat_interleave(_DEPTH, 0))
        maps = functional.elu(self.norm_1(maps.contiguous()))
        times = maps.shape[-1]
        if times % 32:
            maps = functional.pad(maps, (0, -times % 32))
        return (torch.unflatten(maps, -1, (-1, 32)) @ self.pool_4).flatten(2)[..., : times // 4]

    def features(self, stem: Tensor, drop: Drop) -> Tensor:
        maps = mix(self.pointwise, same_correlation(drop(stem), self.depthwise))
        return drop(functional.elu(self.norm_2(maps)) @ self.pool_8).flatten(1)

    def constrain(self) -> None:
        max_norm(self.spatial, 1.0)
        max_norm(self.head.weight, 0.25)
