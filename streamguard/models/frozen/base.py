"""What the NumPy forms share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from streamguard.models.classifier import Classifier, Forward, Masks
from streamguard.networks.network import Network
from streamguard.recordings import Array


@dataclass(frozen=True)
class Activations:
    stem: Array
    features: Array
    backward: Callable[[Array], Array]
    """From a gradient at the features to the gradient at the epoch."""


@dataclass(frozen=True, kw_only=True)
class FrozenForward(Forward):
    pull_back: Callable[[Array, bool], Array]
    """Instead of autograd: from a gradient at the logits, or if told so at the features, to that at the epoch."""

    def gradient_at_epochs(self, gradient_at_logits: Tensor) -> Tensor:
        return torch.from_numpy(self.pull_back(gradient_at_logits.numpy()[0], False)[None])


class Frozen(Classifier):
    abilities = frozenset({"dropout", "gradients", "features"})

    def __init__(self, network: Network) -> None:
        self._rate = network.dropout.p
        self._head, self._bias = as_array(network.head.weight.T), as_array(network.head.bias)

    def run(self, epochs: Tensor) -> Forward:
        layers = self._forward(epochs.numpy()[0])

        def pull_back(gradient: Array, from_features: bool) -> Array:
            gradient = gradient.astype(np.float32)
            return layers.backward(gradient if from_features else self._head @ gradient)

        features = layers.features.reshape(1, -1)
        parts = (features @ self._head + self._bias, features, layers.stem[None])
        logits, flat, stem = map(torch.from_numpy, parts)
        return FrozenForward(epochs, logits, flat, stem, pull_back=pull_back)

    def dropout_logits(self, forward: Forward, passes: int, masks: Masks) -> Tensor:
        assert forward.stem is not None
        return torch.from_numpy((self._dropped(forward.stem.numpy()[0], passes, masks) + self._bias)[None])

    def _forward(self, epoch: Array) -> Activations:
        raise NotImplementedError

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        """(passes, classes), without the head's bias."""
        raise NotImplementedError


def as_array(weight: Tensor) -> Array:
    return np.ascontiguousarray(weight.detach().numpy())


def view(values: Array, shape: tuple[int, ...], steps: tuple[int, ...]) -> Array:
    """Overlapping windows, with `steps` counted in elements. Unlike as_strided, this checks its bounds."""
    return np.ndarray(shape, values.dtype, np.ascontiguousarray(values), 0, [values.itemsize * one for one in steps])
