"""The decoder of coded lights in torch, and its fit, which is one ridge regression."""

import torch
from torch import Tensor, nn

from streamguard.config import Config
from streamguard.models.frozen.symbols import CLIP, FrozenSymbols, symbol_samples
from streamguard.networks.network import Network

_RIDGE = 30.0
"""In examples' worth of each input's power."""


class Symbols(Network):
    """Its features are all the symbols' log odds, and its two logits are of the first symbol alone."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._samples = torch.from_numpy(symbol_samples(config))
        self.kernel = nn.Parameter(torch.zeros(config.epoch_shape[0], self._samples.shape[1]))
        self.dropout = nn.Dropout(FrozenSymbols.dropout_rate)
        self.head = nn.Linear(len(self._samples), 2)
        with torch.no_grad():
            self.head.bias.zero_()
            self.head.weight.zero_()[:, 0] = torch.tensor([-0.5, 0.5])

    def stem(self, epochs: Tensor) -> Tensor:
        return torch.einsum("ncsl,cl->ns", epochs.clamp(-CLIP, CLIP)[..., self._samples], self.kernel)

    @torch.no_grad()
    def regress(self, epochs: Tensor, bits: Tensor) -> None:
        """On epochs that each begin with a symbol. Twice the fitted sign is about its log odds."""
        inputs = epochs[..., self._samples[0]].clamp(-CLIP, CLIP).flatten(1).double()
        gram = inputs.T @ inputs
        gram += _RIDGE * gram.diagonal().mean() / len(inputs) * torch.eye(len(gram))
        self.kernel.copy_(2 * torch.linalg.solve(gram, inputs.T @ (2 * bits.double() - 1)).view_as(self.kernel))
