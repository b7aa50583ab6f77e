"""The recent past of a stream, addressed by sample index."""

import numpy as np
from numpy.typing import DTypeLike

from streamguard.arrays import Array


class Ring:
    def __init__(self, keep: int, width: tuple[int, ...] = (), dtype: DTypeLike = np.float64) -> None:
        self._keep = keep
        self._store = np.zeros((keep + keep // 2 + 1, *width), dtype)
        self._origin = 0
        self.count = 0

    @property
    def oldest(self) -> int:
        return max(self.count - self._keep, 0)

    def append(self, rows: Array) -> None:
        """Take at most half of `keep` rows."""
        if self.count - self._origin + len(rows) > len(self._store):
            kept = self[self.oldest : self.count]
            self._store[: len(kept)], self._origin = kept, self.oldest
        self._store[self.count - self._origin :][: len(rows)] = rows
        self.count += len(rows)

    def __getitem__(self, span: slice) -> Array:
        if not self.oldest <= span.start <= span.stop <= self.count:
            raise IndexError(f"samples {span.start}-{span.stop} are not among {self.oldest}-{self.count}")
        return self._store[span.start - self._origin : span.stop - self._origin]
