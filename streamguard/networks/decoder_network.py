"""A witness's decoder as the classifier itself, so that the guard needs no second opinion to agree with it."""

import torch
from torch import Tensor, nn

from streamguard.config import StreamGuardError
from streamguard.models.frozen.decoder import FrozenDecoder
from streamguard.networks.network import Drop, Network
from streamguard.witness.decoder import SMALL, Decoder


class DecoderNetwork(Network):
    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        if obstacle := decoder.obstacle():
            raise StreamGuardError(obstacle)
        self.decoder = decoder
        weights = initial_weights(decoder, torch.ones(1, decoder.n_channels, len(decoder.waves)))
        self.spatial = nn.Parameter(weights["spatial"])
        self.dropout = nn.Dropout(FrozenDecoder.dropout_rate)
        self.head = nn.Linear(weights["head"].shape[1], decoder.n_classes)

    def stem(self, epochs: Tensor) -> Tensor:
        projections: Tensor = self.decoder.project(epochs)
        return projections

    def features(self, stem: Tensor, drop: Drop) -> Tensor:
        features: Tensor = self.decoder.features({"spatial": self.spatial}, drop(stem))
        return features


def initial_weights(decoder: Decoder, projections: Tensor) -> dict[str, Tensor]:
    """Random, and scaled to these examples."""
    spatial = torch.randn(decoder.spatial_shape) / decoder.n_channels
    features = decoder.features({"spatial": spatial}, projections)
    return {
        "spatial": spatial / features.square().mean().sqrt().clamp_min(SMALL),
        "head": 0.1 * torch.randn(decoder.n_classes, features.shape[1]),
        "bias": torch.zeros(decoder.n_classes),
    }
