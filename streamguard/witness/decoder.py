"""What every witness is: fixed waves, learnt spatial filters and a linear head, with a bound on its own sway.

The methods use only what NumPy and torch share, so one text serves training, attacks and the live guard.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from streamguard.config import Config
from streamguard.recordings import Array
from streamguard.witness.path import Path

Values = Any
"""A NumPy array or a torch tensor."""
Weights = Mapping[str, Values]
SMALL = 1e-12
"""Under each root, as one more coordinate that never moves: it keeps gradients finite and changes no bound."""


@dataclass(frozen=True)
class Sway:
    """A perturbation of size r lowers the lead over each class by at most `linear * r + quadratic * r**2`."""

    linear: Values
    quadratic: Values = 0.0

    def at(self, size: float) -> Values:
        return size * self.linear + size**2 * self.quadratic


Swayer = Callable[[Values, Values, int], Sway]
"""From (n, channels, waves) projections, (n,) leading classes and the epochs' first sample, to (n, classes)."""
Bound = Callable[[Weights, Values], Swayer]
"""From the weights and a baseline's `budgets`."""


class Decoder:
    name: ClassVar[str]

    def __init__(self, config: Config, frequencies_hz: Sequence[float] = ()) -> None:
        self.config, self.frequencies_hz = config, tuple(frequencies_hz)
        (self.n_channels, self.n_times), self.n_classes = config.epoch_shape, len(config.epochs.labels)

    @classmethod
    def suited_to(cls, config: Config, epochs: Tensor, labels: Tensor) -> Self:
        return cls(config)

    def obstacle(self) -> str | None:
        """Why it cannot read these epochs, if it cannot."""
        return None

    @cached_property
    def waves(self) -> Array:
        """(waves, times). An epoch's projections on them are all that it reads."""
        waves = self._waves()
        return waves if self.config.signal.band_hz else waves - waves.mean(axis=1, keepdims=True)

    def project(self, epochs: Tensor) -> Tensor:
        """(n, channels, times) to (n, channels, waves)."""
        return epochs @ self._columns

    @cached_property
    def _columns(self) -> Tensor:
        with torch.inference_mode(False):
            return as_tensor(self.waves.T).contiguous()

    def initial(self, projections: Tensor) -> dict[str, Tensor]:
        """Random weights, scaled to these examples."""
        weights = {"spatial": torch.randn(self._spatial_shape()) / self.n_channels}
        features = self.features(weights, projections)
        weights["spatial"] /= features.square().mean().sqrt().clamp_min(SMALL)
        return weights | {
            "head": 0.1 * torch.randn(self.n_classes, features.shape[1]),
            "bias": torch.zeros(self.n_classes),
        }

    def logits(self, weights: Weights, projections: Values) -> Values:
        return self.features(weights, projections) @ weights["head"].T + weights["bias"]

    def features(self, weights: Weights, projections: Values) -> Values:
        """(n, channels, waves) to (n, features). Each is linear, or the norm of something linear."""
        raise NotImplementedError

    def bound(self, path: Path, cast: Callable[[Array], Values]) -> Bound:
        """What depends only on the source is worked out first, then what depends on the weights and the
        budgets, and last what depends on the epoch. `cast` turns constants into the kind of array in use."""
        raise NotImplementedError

    def gain(self, weights: Weights) -> float:
        """The most that a lead can move when no sample of the epoch itself moves by more than 1."""
        projection = np.linalg.norm(self.waves, 2) * self.n_times**0.5
        feature = 2 * abs(weights["spatial"]).sum(-1).max() * projection  # A complex filter has two rows.
        return float(feature * abs(contrasts(weights["head"])).sum(-1).max())

    def _waves(self) -> Array:
        raise NotImplementedError

    def _spatial_shape(self) -> tuple[int, ...]:
        raise NotImplementedError


def contrasts(head: Values) -> Values:
    """(classes, classes, features): the weights of each class's lead over each other."""
    return head[:, None] - head[None]


def as_tensor(values: Array) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
