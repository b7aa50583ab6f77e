"""What bets have made of their stakes. The stakes are so small that a wealth of 1 is enough for a command."""

import math

import numpy as np

from streamguard.arrays import Array

_MOST = 1e100


class Wealth:
    """Of each candidate: a light, a row or a column. Each stake is kept apart, so that it can expire."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._stakes: list[tuple[float, float]] = []
        """The time and the size of each."""
        self._grown: Array | None = None
        """(stakes, candidates)."""

    def stake(self, size: float, n_candidates: int, time: float) -> None:
        """The same on each candidate."""
        row = np.full((1, n_candidates), size)
        self._grown = row if self._grown is None else np.concatenate([self._grown, row])
        self._stakes.append((time, size))

    def bet(self, factors: Array) -> None:
        if self._grown is not None:
            self._grown = np.minimum(self._grown * factors, _MOST)

    def expire(self, before: float) -> None:
        while self._grown is not None and self._stakes and self._stakes[0][0] < before:
            del self._stakes[0]
            self._grown = self._grown[1:]

    @property
    def totals(self) -> Array | None:
        """(candidates,). None if nothing is staked."""
        return self._grown.sum(axis=0) if self._grown is not None and self._stakes else None

    def nearness(self, total: float) -> float:
        """On a log scale: 0 for what was staked, and 1 for a command."""
        staked = min(sum(size for _, size in self._stakes), 0.5)
        return 1 - math.log(total) / math.log(staked) if total > staked > 0 else 0.0
