"""A witness's decoder as the classifier itself, so that the guard needs no second opinion to agree with it."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from streamguard.config import StreamGuardError
from streamguard.networks.network import Drop, Network
from streamguard.witness.decoder import Decoder


class DecoderNetwork(Network):
    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        if obstacle := decoder.obstacle():
            raise StreamGuardError(obstacle)
        self.decoder, weights = decoder, decoder.initial(torch.ones(1, decoder.n_channels, len(decoder.waves)))
        self.spatial = nn.Parameter(weights["spatial"])
        self.dropout = nn.Dropout(1 / 16)
        self.head = nn.Linear(weights["head"].shape[1], decoder.n_classes)

    def stem(self, epochs: Tensor) -> Tensor:
        return self.decoder.project(epochs)

    def features(self, stem: Tensor, drop: Drop) -> Tensor:
        """Dropout falls on each channel's projections: on the few features it would erase a whole class."""
        features: Tensor = self.decoder.features({"spatial": self.spatial}, drop(stem))
        return features


_KEYS = {"spatial": "spatial", "head": "head.weight", "bias": "head.bias"}


def decoder_weights(network: Network) -> dict[str, Tensor]:
    """Of a network that is a decoder: a `DecoderNetwork`, or `slowwave`."""
    return {name: network.state_dict()[key] for name, key in _KEYS.items()}


def load_decoder_weights(network: Network, weights: Mapping[str, Tensor]) -> None:
    network.load_state_dict({key: weights[name] for name, key in _KEYS.items()})
    network.eval().requires_grad_(False)
