"""A read-out of the amplitude at known stimulus frequencies, for SSVEP."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from streamguard.config import StreamGuardError
from streamguard.models.frozen.bandpower import FLOOR, SEGMENTS, FrozenBandPower, basis
from streamguard.networks.network import Drop, Network

_FILTERS = 2


class BandPower(Network):
    """For each frequency, the square root of the power through two complex spatial filters.

    The root, unlike a logarithm, has a bounded slope, so a small perturbation moves it only a little.
    """

    basis: Tensor

    def __init__(self, n_channels: int, n_times: int, n_classes: int, frequencies: Sequence[float]) -> None:
        super().__init__()
        if not frequencies or max(frequencies) >= 0.5:
            raise StreamGuardError("bandpower needs model.frequencies_hz, each below half of signal.rate_hz")
        self.register_buffer("basis", torch.from_numpy(basis(n_times, frequencies)), persistent=False)
        spatial = 0.1 * torch.randn(_FILTERS, n_channels, 1, len(frequencies), 2)
        spatial[..., 0] += 0.1
        self.spatial = nn.Parameter(spatial)
        self.dropout = nn.Dropout(FrozenBandPower.dropout_rate)
        self.head = nn.Linear(len(frequencies), n_classes)

    def stem(self, epochs: Tensor) -> Tensor:
        coefficients = torch.view_as_complex((epochs @ self.basis).unflatten(2, (SEGMENTS, -1, 2)))
        return torch.view_as_real(coefficients[:, None] * torch.view_as_complex(self.spatial))

    def features(self, stem: Tensor, drop: Drop) -> Tensor:
        """Dropout falls on each channel's contribution: on the few amplitudes it would erase a whole class."""
        return (drop(stem).sum(2).square().sum((1, 2, 4)) / SEGMENTS + FLOOR).sqrt()
