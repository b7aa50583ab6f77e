"""Which samples a source has sent, so that one which goes back over them is not taken for a clock reset."""

import numpy as np

from streamguard.arrays import Array
from streamguard.preprocessing.ring import Ring

_KEEP_S = 360.0
"""The longest that an LSL outlet buffers by default."""
_RUN = 8


class SampleHistory:
    def __init__(self, sfreq: float, n_channels: int) -> None:
        self._most = round(_KEEP_S * sfreq)
        self._digests, self._times = Ring(self._most), Ring(self._most)
        self._weights = np.sqrt(np.arange(2, n_channels + 2))

    def add(self, values: Array, times: Array) -> None:
        newest = slice(-(self._most // 2), None)
        self._digests.append(self._digest(values[newest]))
        self._times.append(times[newest])

    def time_of(self, values: Array, gap_s: float) -> float | None:
        """The time of the first of these samples, if they have come before, as far as the next gap."""
        held, wanted = slice(self._times.oldest, self._times.count), self._digest(values[:_RUN])
        digests, times = self._digests[held], self._times[held]
        places = np.flatnonzero(digests == wanted[0])
        for ahead, digest in enumerate(wanted):
            later = places + ahead
            is_unseen = (later >= len(digests)) | (np.abs(times.take(later, mode="clip") - times[places]) > gap_s)
            places = places[is_unseen | (digests.take(later, mode="clip") == digest)]
        return float(times[places[-1]]) if len(places) and np.isfinite(times[places[-1]]) else None

    def lacks(self, time: float, gap_s: float) -> bool:
        """Whether `time` falls in a stretch longer than `gap_s` that the source has skipped."""
        offsets = self._times[self._times.oldest : self._times.count] - time
        before, after = offsets[offsets < 0], offsets[offsets >= 0]
        return bool(len(before) and after.min(initial=np.inf) - before.max() > gap_s)

    def _digest(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray((np.where(np.isfinite(values), values, 0) * self._weights).sum(axis=1))
