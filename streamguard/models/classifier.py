"""A trained model as the detectors see it, whatever framework it came from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor

from streamguard.config import Config
from streamguard.recordings import Array

Ability = Literal["dropout", "gradients", "features"]


@dataclass(frozen=True)
class Forward:
    """One forward pass over a batch, shared among the detectors."""

    epochs: Tensor
    logits: Tensor
    features: Tensor | None = None
    """The input of the last layer."""
    stem: Tensor | None = None
    """The activations before the first dropout."""

    def gradient_at_epochs(self, gradient_at_logits: Tensor) -> Tensor:
        return torch.autograd.grad(self.logits, self.epochs, gradient_at_logits, retain_graph=True)[0]


@dataclass(frozen=True)
class Stored:
    """What a bundle keeps of a part: JSON and arrays, never code."""

    facts: dict[str, Any]
    tensors: dict[str, Tensor]


class Classifier:
    kind: ClassVar[str]
    abilities: frozenset[Ability] = frozenset()

    def run(self, epochs: Tensor) -> Forward:
        """(batch, channels, times), float32, with dropout off."""
        raise NotImplementedError

    def dropout_logits(self, forward: Forward, passes: int, masks: "Masks") -> Tensor:
        """(batch, passes, classes), with only dropout switched on."""
        raise NotImplementedError

    def for_one_epoch(self, n_times: int) -> "Classifier | None":
        """A quicker form for a batch of one that needs no autograd, if there is one."""
        return None

    def differentiable_copy(self) -> Callable[[Tensor], Tensor] | None:
        """For attacking a model without gradients: from epochs to about its logits, in torch. It may be wrong."""
        return None

    def store(self) -> Stored:
        raise NotImplementedError

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        raise NotImplementedError

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        """From a user's file or object."""
        raise NotImplementedError

    def logits(self, epochs: Tensor, batch_size: int = 64) -> Tensor:
        with torch.no_grad():
            return torch.cat([self.run(batch).logits for batch in epochs.split(batch_size)])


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

    def apply(self, values: Tensor, rate: float) -> Tensor:
        """Drop from (epochs x passes, ...)."""
        kept = self.draw(values.numel(), rate)
        kept *= 1 / (1 - rate)
        mask = torch.from_numpy(kept).view(values.shape)
        return values * mask if values.requires_grad else mask.mul_(values)
