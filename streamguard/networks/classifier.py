"""A torch network as a Classifier: for batches, and with gradients."""

from typing import Self

import torch
from torch import Tensor

from streamguard.arrays import as_array, as_tensor
from streamguard.config import Config
from streamguard.models.classifier import Classifier, Forward, Masks, Stored
from streamguard.networks.network import Network
from streamguard.networks.registry import build_for


class NetworkClassifier(Classifier):
    kind = "builtin"
    abilities = frozenset({"dropout", "gradients", "features"})
    needs_torch = True

    def __init__(self, network: Network) -> None:
        self.network = network

    def run(self, epochs: Tensor) -> Forward:
        stem = self.network.stem(epochs)
        features = self.network.features(stem, lambda values: values)
        return Forward(epochs, self.network.head(features), features, stem)

    def dropout_logits(self, forward: Forward, passes: int, masks: Masks) -> Tensor:
        assert forward.stem is not None
        stems = forward.stem[:, None].expand(-1, passes, *forward.stem.shape[1:]).flatten(0, 1)
        features = self.network.features(stems, lambda values: masks.apply(values, self.network.dropout.p))
        logits: Tensor = self.network.head(features)
        return logits.view(-1, passes, logits.shape[1])

    def store(self) -> Stored:
        return Stored({}, {name: as_array(one).copy() for name, one in self.network.state_dict().items()})

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        with torch.random.fork_rng(devices=[]):
            network = build_for(config)
        network.load_state_dict({name: as_tensor(one) for name, one in stored.arrays.items()})
        return cls(network.eval().requires_grad_(False))
