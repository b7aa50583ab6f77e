"""What the NumPy forms share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamguard.arrays import Array
from streamguard.models.classifier import Classifier, Forward, Masks

_BATCH_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Activations:
    stem: Array
    features: Array
    backward: Callable[[Array], Array]
    """From a gradient at the features to the gradient at the epoch."""
    projections: Array | None = None
    """Of a model that is a decoder."""


@dataclass(frozen=True, kw_only=True)
class FrozenForward(Forward):
    activations: Activations
    head: Array

    def gradient_at_epochs(self, gradient: Array, is_at_features: bool = False) -> Array:
        at_features = gradient[0] if is_at_features else self.head @ gradient[0]
        return self.activations.backward(at_features.astype(self.activations.features.dtype))[None]


class Frozen(Classifier):
    abilities = frozenset({"dropout", "gradients", "features"})
    dropout_rate: ClassVar[float]

    def __init__(self, weights: dict[str, Array]) -> None:
        """`weights` is the torch network's state."""
        self._head = np.ascontiguousarray(weights["head.weight"].T)
        """(features, classes)."""
        self._bias = weights["head.bias"]

    def run(self, epochs: Array) -> Forward:
        (epoch,) = epochs
        activations = self._forward(epoch)
        features = activations.features.reshape(1, -1)
        logits = features @ self._head + self._bias
        return FrozenForward(epochs, logits, features, activations.stem[None], activations=activations, head=self._head)

    def dropout_logits(self, forward: Forward, passes: int, masks: Masks) -> Array:
        assert forward.stem is not None
        return np.asarray(self._dropped(forward.stem[0], passes, masks) + self._bias)[None]

    def _forward(self, epoch: Array) -> Activations:
        raise NotImplementedError

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        """(passes, classes), without the head's bias."""
        raise NotImplementedError

    def _drop(self, values: Array, passes: int, masks: Masks) -> Array:
        """Dropout, to (passes, ...). `values` may or may not have that first axis yet."""
        kept = masks.draw(passes * values[0].size, self.dropout_rate).reshape(passes, *values.shape[1:])
        kept *= values * np.float32(1 / (1 - self.dropout_rate))
        return kept


def folded(weights: dict[str, Array], norm: str) -> tuple[Array, Array]:
    """The scale and shift that a BatchNorm layer applies outside training."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON)
    return scale, weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale


def joined_kernel(weights: dict[str, Array]) -> Array:
    """A temporal and then a spatial convolution as one: (filters, channels, taps)."""
    return np.asarray(weights["first.spatial"].swapaxes(1, 2) @ weights["first.temporal"])


def pooling_matrix(n_times: int, size: int, stride: int) -> Array:
    """(times, pooled): average pooling as a product, which is several times faster on a CPU."""
    times = np.arange(n_times)[:, None]
    starts = np.arange(0, n_times - size + 1, stride)
    return np.asarray(((times >= starts) & (times < starts + size)) / size, np.float32)


def view(values: Array, shape: tuple[int, ...], steps: tuple[int, ...]) -> Array:
    """Overlapping windows, with `steps` counted in elements. Unlike as_strided, this checks its bounds."""
    return np.ndarray(shape, values.dtype, np.ascontiguousarray(values), 0, [values.itemsize * one for one in steps])
