"""What the NumPy forms share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from streamguard.models.classifier import Classifier, Masks, Pass
from streamguard.models.network import Network
from streamguard.recordings import Array


@dataclass(frozen=True)
class Forward:
    stem: Array
    features: Array
    backward: Callable[[Array], Array]
    """From a slope at the features to the slope at the epoch."""


class Frozen(Classifier):
    abilities = frozenset({"dropout", "gradients", "features"})

    def __init__(self, network: Network) -> None:
        self._rate = network.dropout.p
        self._head, self._bias = as_array(network.head.weight.T), as_array(network.head.bias)

    def run(self, epochs: Tensor) -> Pass:
        done = self._forward(epochs.numpy()[0])

        def pull_back(slope: Array, from_features: bool) -> Array:
            slope = slope.astype(np.float32)
            return done.backward(slope if from_features else self._head @ slope)

        features = done.features.reshape(1, -1)
        parts = (features @ self._head + self._bias, features, done.stem[None])
        logits, flat, stem = map(torch.from_numpy, parts)
        return Pass(epochs, logits, flat, stem, pull_back)

    def dropout_logits(self, done: Pass, passes: int, masks: Masks) -> Tensor:
        assert done.stem is not None
        return torch.from_numpy((self._dropped(done.stem.numpy()[0], passes, masks) + self._bias)[None])

    def _forward(self, epoch: Array) -> Forward:
        raise NotImplementedError

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        """(passes, classes), without the head's bias."""
        raise NotImplementedError


def as_array(weight: Tensor) -> Array:
    return np.ascontiguousarray(weight.detach().numpy())


def view(values: Array, shape: tuple[int, ...], steps: tuple[int, ...]) -> Array:
    """Overlapping windows, with `steps` counted in elements. Unlike as_strided, this checks its bounds."""
    return np.ndarray(shape, values.dtype, np.ascontiguousarray(values), 0, [values.itemsize * one for one in steps])
