"""A trained model as the detectors see it, whatever framework it came from."""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from streamguard.arrays import Array, Values, as_tensor, library, load_torch
from streamguard.config import Config

Ability = Literal["dropout", "gradients", "features"]


@dataclass(frozen=True)
class Forward:
    """One forward pass over a batch, shared among the detectors. Its parts are of the same library as the epochs."""

    epochs: Values
    logits: Values
    features: Values | None = None
    """The input of the last layer."""
    stem: Values | None = None
    """The activations before the first dropout."""

    def gradient_at_epochs(self, gradient: Values, is_at_features: bool = False) -> Values:
        """From a gradient at the logits, or at the features."""
        outputs = self.features if is_at_features else self.logits
        return load_torch().autograd.grad(outputs, self.epochs, gradient.to(self.logits), retain_graph=True)[0]


@dataclass(frozen=True)
class Stored:
    """What a bundle keeps of a part: JSON and arrays, never code."""

    facts: dict[str, Any]
    arrays: dict[str, Array]


# Named, not imported: a guard should not carry the memory of a framework that it does not use.
_KINDS = {
    "builtin": "streamguard.models.builtin:BuiltIn",
    "network": "streamguard.networks.classifier:NetworkClassifier",
    "torch": "streamguard.models.own.torch_graph:TorchGraph",
    "onnx": "streamguard.models.own.onnx_model:OnnxModel",
    "sklearn": "streamguard.models.own.sklearn_model:SklearnModel",
}


class Classifier:
    kind: ClassVar[str]
    abilities: frozenset[Ability] = frozenset()
    needs_torch: bool = False
    """Whether it takes only tensors. Otherwise it also takes a NumPy batch of one, which is what a guard gives it."""

    @staticmethod
    def named(kind: str) -> "type[Classifier]":
        found: type[Classifier] = pkgutil.resolve_name(_KINDS[kind])
        return found

    def run(self, epochs: Values) -> Forward:
        """(batch, channels, times), float32, with dropout off."""
        raise NotImplementedError

    def dropout_logits(self, forward: Forward, passes: int, masks: "Masks") -> Values:
        """(batch, passes, classes), with only dropout switched on."""
        raise NotImplementedError

    def store(self) -> Stored:
        raise NotImplementedError

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        raise NotImplementedError

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        """From a user's file or object."""
        raise NotImplementedError

    def logits(self, epochs: Values, batch_size: int = 64) -> Values:
        """Of a tensor of any number of epochs, with no gradients."""
        with library(epochs).no_grad():
            return library(epochs).cat([self.run(batch).logits for batch in epochs.split(batch_size)])


class Masks:
    """Dropout in which each epoch has its own generator, so that its score ignores the rest of the batch."""

    def __init__(self, seeds: Sequence[Sequence[int]]) -> None:
        self._generators = [np.random.PCG64(list(seed)) for seed in seeds]

    def of(self, row: int) -> "Masks":
        """For one epoch of the batch."""
        own = Masks([])
        own._generators = [self._generators[row]]
        return own

    def draw(self, total: int, rate: float) -> Array:
        """Ones to keep and zeros to drop. Raw bytes are several times faster than torch's Bernoulli."""
        kind, size = (np.uint8, 1) if (rate * 256).is_integer() else (np.uint32, 4)
        kept = np.empty((len(self._generators), total // len(self._generators)), np.float32)
        for row, source in zip(kept, self._generators, strict=True):
            drawn: Array = source.random_raw(-(-len(row) * size // 8)).view(kind)
            row[:] = drawn[: len(row)] >= int(rate * 256**size)
        return kept

    def apply(self, values: Values, rate: float) -> Values:
        """Drop from a tensor of (epochs x passes, ...)."""
        kept = self.draw(values.numel(), rate)
        kept *= 1 / (1 - rate)
        mask = as_tensor(kept).view(values.shape)
        return values * mask if values.requires_grad else mask.mul_(values)
