"""Which of several clocks a source of markers keeps."""

from collections import deque

import numpy as np

from streamguard.arrays import Array

_REMEMBERED = 16
_HABIT_SHARE = 0.25
"""A timing is a habit if this share of the recent markers had it."""
_SAME_S = 0.1
"""Two clocks that agree this well place a marker alike."""
_FIT_S = 0.5
_WORST_MISFIT_S = 60.0


class MarkerClock:
    """A program sends its markers early or late by habit. The right clock is the one on which that habit goes on.

    One marker cannot tell: after the EEG's clock has stepped by a second, a marker that is a second late looks
    punctual on the wrong clock. So the misfits add up. A source that is new is taken to be punctual.
    """

    def __init__(self, n_clocks: int) -> None:
        self._recent_early_s: deque[float] = deque(maxlen=_REMEMBERED)
        self._usual_early_s = np.zeros(1)
        self._misfits_s = np.zeros(n_clocks)
        self._has_fitted = np.ones(n_clocks, bool)
        """Since the last step: whether a marker has fitted this clock and no other."""
        self.is_sure = True
        """Of the last choice."""

    def step(self) -> None:
        """The EEG's clock has stepped, and the markers' may or may not have."""
        self._usual_early_s = np.array(self._recent_early_s or [0.0])
        self._misfits_s[:] = 0
        self._has_fitted[:] = False

    def choose(self, early_s: Array, is_plausible: Array) -> int:
        """Both are (clocks,). `early_s` is how far ahead of the present each clock puts a marker."""
        misfits_s = np.quantile(np.abs(early_s[:, None] - self._usual_early_s), _HABIT_SHARE, axis=1)
        self._misfits_s += np.minimum(misfits_s, _WORST_MISFIT_S)
        chosen = int(np.where(is_plausible, self._misfits_s, np.inf).argmin())

        apart_s = np.abs(early_s - early_s[chosen])
        is_rival = is_plausible & (apart_s > _SAME_S)
        fit_s = apart_s[is_rival].min(initial=3 * _FIT_S) / 3
        if not is_rival.any() or misfits_s[chosen] < fit_s <= misfits_s[is_rival].min():
            self._has_fitted |= apart_s <= _SAME_S
        self.is_sure = bool(self._has_fitted[chosen])
        if self.is_sure:
            self._recent_early_s.append(float(early_s[chosen]))
        return chosen
