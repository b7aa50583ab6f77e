"""Filter-bank CCA for training and attacks. Only its head is learnt: which class a light is, and where rest lies."""

import torch
from torch import Tensor, nn

from streamguard.arrays import as_array, like, side_by_side
from streamguard.config import Config
from streamguard.models.frozen.fbcca import GAIN, RIDGE, Bank, FrozenFbcca, best_filters
from streamguard.networks.network import Network


class Fbcca(Network):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self._bank = Bank(config)
        self.dropout = nn.Dropout(FrozenFbcca.dropout_rate)
        self.head = nn.Linear(len(self._bank.masks) * len(self._bank.references), len(config.epochs.labels))

    def stem(self, epochs: Tensor) -> Tensor:
        n_channels = epochs.shape[1]
        bands = side_by_side(torch.fft.rfft(epochs))[:, None] * like(self._bank.masks, epochs)[:, None]
        ridge = RIDGE * bands.square().sum((2, 3)) / n_channels + 1e-20
        covariances = bands @ bands.mT + ridge[..., None, None] * torch.eye(n_channels).to(epochs)
        explained = torch.einsum("nbck,lkw->nblcw", bands, like(self._bank.references, epochs))
        filters = like(best_filters(as_array(explained.cpu()), as_array(covariances.cpu())), epochs)
        fitted = (filters[..., None] * explained).sum(3).square().sum(-1)
        total = ((filters @ covariances) * filters).sum(-1)
        correlations: Tensor = (fitted / total + 1e-12).sqrt()
        return GAIN * correlations.flatten(1)
