"""From a model's logits to probabilities that mean what they say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from streamguard.arrays import Array

_WIDEST = 30.0
"""The temperature stays within this factor of 1."""


@dataclass(frozen=True)
class Odds:
    """It changes no prediction, detector or proof. The default leaves the model's own probabilities."""

    temperature: float = 1.0
    leaning: Sequence[float] = ()
    """The logits that the model gives for no evidence, as one trained on rare targets has them."""
    growth: float | None = None
    """With two classes: the nats that a held-out epoch told of its class, on average. For coded lights, that is how
    fast a symbol raises the watched light's wealth."""

    def __post_init__(self) -> None:
        if not (self.temperature > 0 and math.isfinite(self.temperature + sum(self.leaning))):
            raise ValueError("the temperature of its probabilities is not a positive number")

    @classmethod
    def fit(cls, logits: Array, labels: Array, may_lean: bool) -> "Odds":
        """On (n, classes) logits of held-out epochs. Each class weighs the same.

        As in Platt's method, the aims stop short of certainty, so that a few right answers cannot make it sure.
        """
        counts, n_classes = np.bincount(labels), logits.shape[1]
        if np.count_nonzero(counts) < 2:
            return cls()
        weights = 1 / counts[labels] / np.count_nonzero(counts)
        leaning = weights @ logits * may_lean
        aims = (len(labels) * np.eye(n_classes)[labels] + 1) / (len(labels) + n_classes)

        def loss(log_temperature: float) -> float:
            logs = special.log_softmax((logits - leaning) / math.exp(log_temperature), axis=1)
            return float(-weights @ (aims * logs).sum(axis=1))

        best = optimize.minimize_scalar(loss, bounds=(-math.log(_WIDEST), math.log(_WIDEST)), method="bounded")
        temperature = math.exp(best.x)
        logs = special.log_softmax((logits - leaning) / temperature, axis=1)[np.arange(len(labels)), labels]
        growth = math.log(2) + float(weights @ logs) if n_classes == 2 else None
        return cls(temperature, leaning.tolist() if may_lean else (), growth)

    def probabilities(self, logits: Sequence[float]) -> list[float]:
        top = max(logits)
        odds = [math.exp((logit - top) / self.temperature) for logit in logits]
        total = sum(odds)
        return [one / total for one in odds]

    def neutral(self, label: int, rival: int) -> float:
        """The log odds of a class against another when the epoch says nothing."""
        return (self.leaning[label] - self.leaning[rival]) / self.temperature if self.leaning else 0.0
