"""A witness's decoder as the classifier itself, so that the guard needs no second opinion to agree with it."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from streamguard.config import StreamGuardError
from streamguard.models.network import Drop, Network
from streamguard.witness.decoder import Decoder
from streamguard.witness.witness import Witness


class DecoderNetwork(Network):
    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        if obstacle := decoder.obstacle():
            raise StreamGuardError(obstacle)
        self.decoder, weights = decoder, decoder.initial(torch.ones(1, decoder.n_channels, len(decoder.waves)))
        self.spatial = nn.Parameter(weights["spatial"])
        self.dropout = nn.Dropout(1 / 16)
        self.head = nn.Linear(weights["head"].shape[1], decoder.n_classes)

    @property
    def witness(self) -> Witness:
        """It names the same class as this network if the standardisation is `robust`."""
        weights = {"spatial": self.spatial, "head": self.head.weight, "bias": self.head.bias}
        return Witness(self.decoder, {name: one.detach() for name, one in weights.items()})

    def take(self, weights: Mapping[str, Tensor]) -> None:
        self.load_state_dict(
            {"spatial": weights["spatial"], "head.weight": weights["head"], "head.bias": weights["bias"]}
        )
        self.eval().requires_grad_(False)

    def stem(self, epochs: Tensor) -> Tensor:
        return self.decoder.project(epochs)

    def features(self, stem: Tensor, drop: Drop) -> Tensor:
        """Dropout falls on each channel's projections: on the few features it would erase a whole class."""
        features: Tensor = self.decoder.features({"spatial": self.spatial}, drop(stem))
        return features
