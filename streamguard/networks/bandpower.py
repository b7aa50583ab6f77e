"""A read-out of the amplitude at known stimulus frequencies, for SSVEP."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from streamguard.config import StreamGuardError
from streamguard.networks.layers import pooling_matrix
from streamguard.networks.network import Drop, Network

_FILTERS = 2
_SEGMENTS = 3
"""Half-overlapping, as in Welch's method: a response does not keep its phase for a whole long epoch."""


class BandPower(Network):
    """For each frequency, the square root of the power through two complex spatial filters.

    The root, unlike a logarithm, has a bounded slope, so a small perturbation moves it only a little.
    """

    basis: Tensor

    def __init__(self, n_channels: int, n_times: int, n_classes: int, frequencies: Sequence[float]) -> None:
        super().__init__()
        if not frequencies or max(frequencies) >= 0.5:
            raise StreamGuardError("bandpower needs model.frequencies_hz, each below half of signal.rate_hz")
        phases = 2 * torch.pi * torch.arange(n_times)[:, None].double() * torch.tensor(frequencies).double()
        waves, hop = torch.stack([phases.cos(), phases.sin()], dim=2).float(), n_times // (_SEGMENTS + 1)
        segments = pooling_matrix(n_times, 2 * hop, hop)[:, :_SEGMENTS, None, None]
        self.register_buffer("basis", (20 * segments * waves[:, None]).flatten(1), persistent=False)
        spatial = 0.1 * torch.randn(_FILTERS, n_channels, 1, len(frequencies), 2)
        spatial[..., 0] += 0.1
        self.spatial = nn.Parameter(spatial)
        self.dropout = nn.Dropout(1 / 16)
        self.head = nn.Linear(len(frequencies), n_classes)

    def stem(self, epochs: Tensor) -> Tensor:
        coefficients = torch.view_as_complex((epochs @ self.basis).unflatten(2, (_SEGMENTS, -1, 2)))
        return torch.view_as_real(coefficients[:, None] * torch.view_as_complex(self.spatial))

    def features(self, stem: Tensor, drop: Drop) -> Tensor:
        """Dropout falls on each channel's contribution: on the few amplitudes it would erase a whole class."""
        return (drop(stem).sum(2).square().sum((1, 2, 4)) / _SEGMENTS + 1e-4).sqrt()
