"""Shares with their uncertainty, and ROC curves."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn import metrics

_Z_95 = 1.96


@dataclass(frozen=True)
class Share:
    """With its 95% Wilson interval. All three are None when there is nothing to count."""

    count: int
    of: int
    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def among(cls, flags: Iterable[object]) -> "Share":
        found = [bool(flag) for flag in flags]
        count, total = sum(found), len(found)
        if not total:
            return cls(0, 0, None, None, None)
        value, weight = count / total, _Z_95**2 / total
        centre = (value + weight / 2) / (1 + weight)
        half = math.sqrt(weight * value * (1 - value) + weight**2 / 4) / (1 + weight)
        return cls(count, total, value, max(centre - half, 0.0), min(centre + half, 1.0))

    def __str__(self) -> str:
        return "n/a" if self.value is None else f"{self.value:.0%} ({self.count} of {self.of})"

    @property
    def interval(self) -> str:
        return "n/a" if self.value is None else f"{self.value:.0%} [{self.low:.0%}, {self.high:.0%}]"


def auc(clean: Sequence[float], attacked: Sequence[float]) -> float | None:
    """For scores where higher means attacked."""
    if not len(clean) or not len(attacked):
        return None
    return float(metrics.roc_auc_score(np.repeat([0, 1], [len(clean), len(attacked)]), [*clean, *attacked]))


def balanced_accuracy(labels: Sequence[object], predicted: Sequence[object]) -> float | None:
    pairs = list(zip(labels, predicted, strict=True))
    recalls = [np.mean([guess == one for label, guess in pairs if label == one]) for one in dict.fromkeys(labels)]
    return float(np.mean(recalls)) if recalls else None
