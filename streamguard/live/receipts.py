"""Which samples a source has sent, so that one which goes back over them is not taken for a clock reset."""

import numpy as np

from streamguard.preprocessing.ring import Ring
from streamguard.recordings import Array

_KEEP_S = 360.0
"""The longest that an LSL outlet buffers by default."""
_RUN = 8


class Receipts:
    def __init__(self, sfreq: float, n_channels: int) -> None:
        self._most = round(_KEEP_S * sfreq)
        self._digests, self._times = Ring(self._most), Ring(self._most)
        self._weights = np.sqrt(np.arange(2, n_channels + 2))

    def add(self, values: Array, times: Array) -> None:
        newest = slice(-(self._most // 2), None)
        self._digests.append(self._digest(values[newest]))
        self._times.append(times[newest])

    def time_of(self, values: Array) -> float | None:
        """The time of the first of these samples, if they have come before."""
        held, wanted = slice(self._times.oldest, self._times.count), self._digest(values[:_RUN])
        digests = self._digests[held]
        places = np.flatnonzero(digests == wanted[0])
        for ahead, digest in enumerate(wanted):
            later = places + ahead
            places = places[(later >= len(digests)) | (digests.take(later, mode="clip") == digest)]
        times = self._times[held][places]
        return float(times[-1]) if len(times) and np.isfinite(times[-1]) else None

    def lacks(self, time: float, within_s: float) -> bool:
        """Whether `time` falls in a stretch that the source has skipped."""
        offsets = self._times[self._times.oldest : self._times.count] - time
        return bool((offsets < 0).any() and not ((offsets >= 0) & (offsets < within_s)).any())

    def _digest(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray((np.where(np.isfinite(values), values, 0) * self._weights).sum(axis=1))
