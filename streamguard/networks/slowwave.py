"""A linear read-out of slow potentials. It is also an attacker's smallest substitute."""

import torch
from torch import Tensor, nn

from streamguard.models.frozen.decoder import FrozenSlowWave
from streamguard.networks.layers import mix, pooling_matrix
from streamguard.networks.network import Network, require_length

_FILTERS, _BINS = 2, 16


class SlowWave(Network):
    """Two spatial filters, each averaged in 16 stretches of the epoch."""

    pool: Tensor

    def __init__(self, n_channels: int, n_times: int, n_classes: int) -> None:
        super().__init__()
        require_length("slowwave", n_times, _BINS)
        self.register_buffer("pool", pooling_matrix(n_times, n_times // _BINS, n_times // _BINS), persistent=False)
        self.spatial = nn.Parameter(0.1 * torch.randn(_FILTERS, n_channels))
        self.dropout = nn.Dropout(FrozenSlowWave.dropout_rate)
        self.head = nn.Linear(_FILTERS * self.pool.shape[1], n_classes)

    def stem(self, epochs: Tensor) -> Tensor:
        return mix(self.spatial, epochs @ self.pool)
