"""Filter-bank CCA for training and attacks. Only its head is learnt: which class a light is, and where rest lies."""

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from streamguard.arrays import as_array, like, side_by_side
from streamguard.config import Config
from streamguard.models.frozen.fbcca import RIDGE, Bank, FrozenFbcca, best_filters
from streamguard.networks.network import Network

_FREEDOM = 0.3


class Fbcca(Network):
    usual: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__()
        self._bank = Bank(config)
        self.dropout = nn.Dropout(FrozenFbcca.dropout_rate)
        self.head = nn.Linear(len(self._bank.masks) * len(self._bank.references), len(config.epochs.labels))
        self.register_buffer("usual", torch.zeros(self.head.in_features))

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
        return correlations.flatten(1) - self.usual

    @torch.no_grad()
    def centre_on(self, epochs: Tensor) -> Tensor:
        """Takes one user's unlabelled epochs as the usual, and returns their features."""
        features = torch.cat([self.stem(batch) for batch in epochs.split(64)])
        median = features.median(0).values
        self.usual += median
        return features - median

    @torch.no_grad()
    def regress(self, epochs: Tensor, labels: Tensor, owners: Tensor) -> None:
        """A logistic regression, with each recording centred on its own usual."""
        features = torch.empty(len(epochs), len(self.usual))
        usuals = []
        for owner in owners.unique():
            features[owners == owner] = self.centre_on(epochs[owners == owner])
            usuals.append(self.usual.clone())
        self.usual.copy_(torch.stack(usuals).mean(0))
        scale = float(features.std()) + 1e-9
        fitted = LogisticRegression(C=_FREEDOM, class_weight="balanced", max_iter=1000).fit(features / scale, labels)
        # For two classes it gives only the second one's row.
        rows = slice(-len(fitted.coef_), None)
        self.head.weight.zero_()[rows] = torch.from_numpy(fitted.coef_ / scale)
        self.head.bias.zero_()[rows] = torch.from_numpy(fitted.intercept_)
