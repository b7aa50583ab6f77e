"""Shares with their uncertainty, and ROC curves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats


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
        return cls.counted(sum(found), len(found))

    @classmethod
    def counted(cls, count: int, total: int) -> "Share":
        if not total:
            return cls(0, 0, None, None, None)
        interval = stats.binomtest(count, total).proportion_ci(method="wilson")
        return cls(count, total, count / total, float(interval.low), float(interval.high))

    def __str__(self) -> str:
        return "n/a" if self.value is None else f"{self.value:.0%} ({self.count} of {self.of})"

    @property
    def interval(self) -> str:
        return "n/a" if self.value is None else f"{self.value:.0%} [{self.low:.0%}, {self.high:.0%}]"

    def of_all(self, things: str) -> str:
        return f"{self.count} of {self.of} {things}: {self.value:.0%} ({self.low:.0%} to {self.high:.0%})"


def rate_interval(count: int, duration: float) -> tuple[float, float]:
    """The exact 95% interval of a Poisson rate (Garwood 1936)."""
    low = stats.gamma.ppf(0.025, count) if count else 0.0
    return float(low / duration), float(stats.gamma.ppf(0.975, count + 1) / duration)


def auc(clean: Sequence[float], attacked: Sequence[float]) -> float | None:
    """For scores where higher means attacked."""
    if not len(clean) or not len(attacked):
        return None
    return float(stats.mannwhitneyu(attacked, clean, method="asymptotic").statistic) / (len(clean) * len(attacked))


def balanced_accuracy(labels: Sequence[object], predicted: Sequence[object]) -> float | None:
    """The mean recall of the classes that occur in `labels`."""
    hits = hits_by_class(labels, predicted)
    return float(np.mean([np.mean(own) for own in hits.values()])) if hits else None


def hits_by_class(labels: Sequence[object], predicted: Sequence[object]) -> dict[object, list[bool]]:
    hits: dict[object, list[bool]] = {}
    for label, guess in zip(labels, predicted, strict=True):
        hits.setdefault(label, []).append(label == guess)
    return hits
