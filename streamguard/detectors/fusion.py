"""From scores to p-values, and from several p-values to one.

Each suspicious end of a detector is a tail. A tail's surprise is minus the log of its p-value against the
calibration scores. The fused statistic is the largest surprise after each is handicapped by its share of the
budget, and is itself ranked among the calibration windows' statistics, so correlated detectors cost nothing extra.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamguard.detectors.detector import Detector
from streamguard.recordings import Array

LOG_FLOOR = 1e-300


@dataclass(frozen=True, eq=False)
class Tail:
    detector: str
    sign: int
    log_scale: bool
    is_attack: bool
    log_share: float
    scores: Array
    """The detector's calibration scores, in the order of the windows."""

    def measure(self, scores: Array) -> Array:
        """Scores on a scale where larger is more suspicious."""
        measures = np.log(np.maximum(scores, LOG_FLOOR)) if self.log_scale else scores
        return measures if self.sign > 0 else -measures

    @cached_property
    def ranked(self) -> Array:
        return np.sort(self.measure(self.scores))

    @cached_property
    def spread(self) -> float:
        """A robust SD of the measures."""
        low, high = np.quantile(self.ranked, [0.16, 0.84])
        return max(float(high - low) / 2, 1e-6)

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        """Surprise against measure. Past the largest calibration score it goes on as an exponential tail."""
        values, below = np.unique(self.ranked, return_index=True)
        count = len(self.ranked)
        levels = -np.log((count - below) / (count + 1))
        top = self.ranked[-max(count // 10, 2) :]
        slope, far = max(float(top.mean() - top[0]), 1e-3 * self.spread), 1e9
        return np.append(values, values[-1] + far * slope), np.append(levels, levels[-1] + far)

    def surprise(self, measures: Array) -> Array:
        return np.asarray(np.interp(measures, *self._curve))

    def limit(self, statistic: float) -> float:
        """The measure at which this tail alone gives the fused statistic."""
        values, levels = self._curve
        return float(np.interp(statistic - self.log_share, levels, values))


@dataclass(frozen=True)
class Fused:
    """For a batch."""

    statistic: Array
    p_value: Array
    culprit: Array
    """The index of the most surprised tail."""
    detector_p_values: dict[str, Array]


class Fusion:
    def __init__(
        self, detectors: Mapping[str, Detector], weights: Mapping[str, float], scores: Mapping[str, Array]
    ) -> None:
        """`scores` are of clean windows that neither the model nor the detectors were fitted on."""
        self.scores = dict(scores)
        total = sum(weights[name] for name in detectors)
        self.tails = [
            Tail(
                name,
                1 if end == "high" else -1,
                detector.log_scale,
                detector.reason == "attack",
                math.log(weights[name] / total / len(detector.suspicious)),
                scores[name],
            )
            for name, detector in detectors.items()
            for end in detector.suspicious
        ]
        surprises = self._surprises([tail.measure(tail.scores) for tail in self.tails])
        self._statistics = np.sort(surprises.max(axis=0))

    @property
    def n_windows(self) -> int:
        return len(self._statistics)

    def threshold(self, budget: float) -> float:
        """A statistic above this has a p-value within the budget, and is rejected."""
        rank = math.floor(budget * (self.n_windows + 1) + 1e-9)
        return float(self._statistics[-rank]) if rank else math.inf

    def fuse(self, scores: Mapping[str, Array], shifts: Mapping[str, float | Array] | None = None) -> Fused:
        """`shifts` says how far each drifting detector's clean scores have moved since calibration."""
        shifts = shifts or {}
        shifted = {name: score - shifts[name] if name in shifts else score for name, score in scores.items()}
        measures = [tail.measure(shifted[tail.detector]) for tail in self.tails]
        surprises = self._surprises(measures)
        p_values: dict[str, Array] = {}
        for tail, measure in zip(self.tails, measures, strict=True):
            p_value = _conformal(tail.ranked, measure)
            if tail.detector in p_values:
                p_value = np.minimum(2 * np.minimum(p_value, p_values[tail.detector]), 1)
            p_values[tail.detector] = p_value
        statistic = surprises.max(axis=0)
        return Fused(statistic, _conformal(self._statistics, statistic), surprises.argmax(axis=0), p_values)

    def _surprises(self, measures: list[Array]) -> Array:
        return np.array([t.surprise(m) + t.log_share for t, m in zip(self.tails, measures, strict=True)])


def _conformal(ranked: Array, values: Array) -> Array:
    """NaN sorts last, so it gets the smallest p-value."""
    return np.asarray((1 + len(ranked) - ranked.searchsorted(values)) / (1 + len(ranked)))
