"""From scores to p-values, and from several p-values to one.

Each suspicious end of a detector is a tail. A tail's surprise is minus the log of its p-value against the
calibration scores. The fused statistic is the largest surprise after each is handicapped by its share of the
budget, and is itself ranked among the calibration windows' statistics, so correlated detectors cost nothing extra.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamguard.arrays import Array, Values, library
from streamguard.detectors.detector import Detector

_LOG_FLOOR = 1e-300


@dataclass(frozen=True, eq=False)
class Tail:
    """One suspicious end of a detector. Thresholds, drift and attacks all work on its `measure`."""

    detector: str
    sign: int
    log_scale: bool
    is_attack: bool
    log_share: float
    scores: Array
    """The detector's calibration scores, in the order of the windows."""

    @cached_property
    def key(self) -> str:
        return f"{self.detector} {'high' if self.sign > 0 else 'low'}"

    def measure(self, scores: Values, shift: Values = 0.0) -> Values:
        """Scores on a scale where larger is more suspicious, less how far that scale has drifted."""
        if self.log_scale:
            is_one = isinstance(scores, float)
            scores = math.log(max(scores, _LOG_FLOOR)) if is_one else library(scores).log(scores.clip(min=_LOG_FLOOR))
        return self.sign * scores - shift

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
        return _surprise_curve(self.ranked, self.spread)

    @cached_property
    def left_out_surprises(self) -> Array:
        """Each calibration window's surprise against the others alone.

        Ranked against itself too, no window could pass the largest score, which a later epoch often does.
        """
        measures, count = self.measure(self.scores), len(self.ranked)
        if count < 3:
            return self.surprise(measures)
        values, first, ties = np.unique(self.ranked, return_index=True, return_counts=True)
        at_least = count - first
        surprises = -np.log(np.maximum(at_least - 1, 1) / count)
        # A value that no other window has lies between its neighbours, on the curve of the others.
        below, above = -np.log((at_least[:-2] - 1) / count), -np.log(at_least[2:] / count)
        between = below + (above - below) * (values[1:-1] - values[:-2]) / (values[2:] - values[:-2])
        surprises[1:-1] = np.where(ties[1:-1] == 1, between, surprises[1:-1])
        surprises[-1] = np.interp(values[-1], *_surprise_curve(self.ranked[:-1], self.spread))
        return np.asarray(surprises[np.searchsorted(values, measures)])

    def surprise(self, measures: Array) -> Array:
        return np.asarray(np.interp(measures, *self._curve))

    def rank(self, measure: float) -> tuple[float, float]:
        """One measure's p-value and surprise, in plain floats: NumPy's cost for each call would be most of the work."""
        ranked, values, levels = self._lists
        held = min(max(measure, values[0]), values[-1])
        at = min(bisect_right(values, held), len(values) - 1) - 1
        slope = (levels[at + 1] - levels[at]) / (values[at + 1] - values[at] or 1.0)
        return _conformal(ranked, measure), slope * (held - values[at]) + levels[at]

    @cached_property
    def _lists(self) -> list[list[float]]:
        return [one.tolist() for one in (self.ranked, *self._curve)]

    def score_at(self, measure: float) -> float:
        """The inverse of `measure`."""
        return math.exp(self.sign * measure) if self.log_scale else self.sign * measure

    def limit(self, statistic: float) -> float:
        """The measure at which this tail alone gives the fused statistic."""
        values, levels = self._curve
        return float(np.interp(statistic - self.log_share, levels, values))


@dataclass(frozen=True)
class Fused:
    statistic: float
    p_value: float
    culprit: Tail
    """The most surprised tail."""
    detector_p_values: dict[str, float]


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
        self._statistics: list[float] = np.sort(
            np.max([tail.left_out_surprises + tail.log_share for tail in self.tails], axis=0)
        ).tolist()

    @property
    def n_windows(self) -> int:
        return len(self._statistics)

    def threshold(self, budget: float) -> float:
        """A statistic above this has a p-value within the budget, and is rejected."""
        rank = math.floor(budget * (self.n_windows + 1) + 1e-9)
        return self._statistics[-rank] if rank else math.inf

    def statistics(self, scores: Mapping[str, Array]) -> Array:
        """The fused statistic of each epoch of a batch."""
        surprises = [tail.surprise(tail.measure(scores[tail.detector])) + tail.log_share for tail in self.tails]
        return np.asarray(np.max(surprises, axis=0))

    def fuse(self, scores: Mapping[str, float], shifts: Mapping[str, float]) -> Fused:
        """One epoch's finite scores. `shifts` says how far each drifting tail has moved since calibration."""
        p_values: dict[str, float] = {}
        surprises = []
        for tail in self.tails:
            p_value, surprise = tail.rank(float(tail.measure(scores[tail.detector], shifts.get(tail.key, 0.0))))
            if tail.detector in p_values:
                p_value = min(2 * min(p_value, p_values[tail.detector]), 1.0)
            p_values[tail.detector] = p_value
            surprises.append(surprise + tail.log_share)
        statistic = max(surprises)
        culprit = self.tails[surprises.index(statistic)]
        return Fused(statistic, _conformal(self._statistics, statistic), culprit, p_values)


def _surprise_curve(ranked: Array, spread: float) -> tuple[Array, Array]:
    """Surprise against measure. Past the largest calibration score it goes on as an exponential tail."""
    values, below = np.unique(ranked, return_index=True)
    count = len(ranked)
    levels = -np.log((count - below) / (count + 1))
    top = ranked[-max(count // 10, 2) :]
    slope, far = max(float(top.mean() - top[0]), 1e-3 * spread), 1e9
    return np.append(values, values[-1] + far * slope), np.append(levels, levels[-1] + far)


def _conformal(ranked: list[float], value: float) -> float:
    return (1 + len(ranked) - bisect_left(ranked, value)) / (1 + len(ranked))
