"""Following a signal detector's slow drift, within bounds that an attacker cannot widen."""

from collections import deque

import numpy as np

from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.preprocessing.epoching.history import LATE_MARKER_S, History, Window

_HOP_S = 1.0


class Drift:
    """Scores one window a second, whether or not a cue falls on it.

    A tail's shift is its warm-up median less its calibration median, clipped to `recentre_sd`, plus the
    movement of a recent upper quantile since then, clipped to `follow_sd`, plus `headroom_sd`. All hang from
    the calibration, so no history of signal moves a threshold further than their sum.
    """

    def __init__(self, bundle: Bundle) -> None:
        config = bundle.config
        self._bundle = bundle
        self._policy = config.policy
        self._rate = config.signal.rate_hz
        self._length_s = config.epochs.length_s
        self._quantile = config.constants.followed_quantile
        # One entry for each drifting tail.
        tails = bundle.drifting_tails
        self._median = np.array([np.median(tail.ranked) for tail in tails])
        self._upper = np.array([np.quantile(tail.ranked, self._quantile) for tail in tails])
        self._spread = np.array([tail.spread for tail in tails])
        self._anchor = None if tails and self._policy.warmup_s else np.zeros(len(tails))
        """How far warm-up has moved each. None until warm-up is over."""
        room_s = self._policy.warmup_s - self._length_s - config.signal.settle_s
        self._least = max(round(room_s / _HOP_S / 2), 1)
        """The sound windows that warm-up needs."""
        self._recent: deque[list[float]] = deque(maxlen=max(round(self._policy.follow_s / _HOP_S), self._least))
        self._shifts: deque[tuple[int, dict[str, float] | None]] = deque(maxlen=round(8 * LATE_MARKER_S / _HOP_S))
        self._shifts.append((0, None if self._anchor is None else {}))
        self._next = 0

    @property
    def is_warm(self) -> bool:
        return self._anchor is not None

    def renumber(self) -> None:
        """The stream's samples count from zero again. What was learnt stays."""
        newest = self._shifts[-1][1]
        self._shifts.clear()
        self._shifts.append((0, newest))
        self._next = 0

    def shifts(self, index: int) -> dict[str, float] | None:
        """As they stood when the epoch that starts at `index` ended; None if that was during warm-up."""
        return next((shifts for at, shifts in reversed(self._shifts) if at <= index), self._shifts[0][1])

    def observe(self, history: History, until: int | None = None) -> None:
        """Catch up with the history, or with its windows that start at `until` or before."""
        last = history.produced - history.n_times if until is None else until
        while self._bundle.drifting_tails and self._next <= last:
            index = self._next
            self._next += round(_HOP_S * self._rate)
            window = history.cut(index)
            if isinstance(window, Window) and window.problem is None:
                self._learn(window)
            if len(self._recent) >= self._least:
                self._update(index)

    def _learn(self, window: Window) -> None:
        try:
            scores = self._bundle.panel.score_signal(window.epoch)
        except StreamGuardError:  # The same detector fails in each verdict, which reports it.
            return
        if np.isfinite(list(scores.values())).all():
            self._recent.append([tail.measure(scores[tail.detector]) for tail in self._bundle.drifting_tails])

    def _update(self, index: int) -> None:
        policy = self._policy
        if self._anchor is None:
            if self._next / self._rate + self._length_s <= policy.warmup_s:
                return
            most = policy.recentre_sd * self._spread
            self._anchor = (np.median(self._recent, axis=0) - self._median).clip(-most, most)
        most = policy.follow_sd * self._spread
        moved = np.quantile(self._recent, self._quantile, axis=0) - self._upper - self._anchor
        shifts = self._anchor + moved.clip(-most, most) + policy.headroom_sd * self._spread
        keys = [tail.key for tail in self._bundle.drifting_tails]
        self._shifts.append((index, dict(zip(keys, shifts.tolist(), strict=True))))
