"""Putting a source's stamps and its markers' on this machine's clock, so that lateness means something."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from streamguard.recordings import Array

_UNIX_WITHIN_S = 86_400.0
_PLAUSIBLE_S = 60.0
_IN_STEP_S = 0.5
_FOLLOW_S = 10.0


@dataclass(frozen=True)
class Aligned:
    stamps: Array
    break_at: int | None
    """The first sample after a jump of the source's clock."""


class Clock:
    """Local time is `stamp * scale + offset`.

    Old stamps stay old, since they may be EEG that sat in a buffer. The offset moves only for what a buffer
    cannot do: step back, or leap past the present. With `restamp` it follows the arrivals instead, and delay
    before this machine goes unseen.
    """

    def __init__(self, unix_origin: Callable[[], float], restamp: bool) -> None:
        """`unix_origin` gives the Unix time at which the local clock read zero."""
        self._unix_origin, self._restamp = unix_origin, restamp
        self._scale, self._base, self._moved = 1.0, 0.0, 0.0
        self._is_unix = False
        self._newest: float | None = None
        """In local time."""
        self._lag = 0.0
        self._lags: deque[tuple[float, float]] = deque()
        self.problem: str | None = None
        self.marker_problem: str | None = None

    def restart(self) -> None:
        """A new source may have any clock."""
        self._newest, self._moved, self.problem = None, 0.0, None
        self._lags.clear()

    @property
    def to_source_s(self) -> float:
        """From local time to the stream's own clock, in seconds."""
        return -self._base - self._moved

    def samples(self, stamps: Array, arrival: float, correction: float, sfreq: float, gap_s: float) -> Aligned:
        """`correction` is LSL's estimate of the offset between the two machines' clocks."""
        known = np.flatnonzero(np.isfinite(stamps))
        if not len(known):
            return Aligned(stamps, None)
        if self._newest is None:
            self._choose_clock(float(stamps[known[-1]]), arrival)
        if not self._is_unix:
            self._base = correction
        local = stamps * self._scale + self._base + self._moved
        steps = np.diff(local[known], prepend=local[known[0]] if self._newest is None else self._newest)
        jumps = np.flatnonzero(np.abs(steps - 1 / sfreq) > max(gap_s, 2 / sfreq))
        lag, break_at = arrival - float(local[known[-1]]), None
        in_step = self._newest is not None and self._lag > -_IN_STEP_S
        if len(jumps) and in_step and (steps[jumps[-1]] < 0 or lag < -gap_s / 2):
            # If no sample was lost, the step itself is the exact size of the jump.
            step = float(steps[jumps[-1]]) - 1 / sfreq
            move = -step if abs(lag + step - self._lag) < gap_s else lag - max(self._lag, 0.0)
            break_at = int(known[jumps[-1]])
            local[break_at:] += move
            self._moved, lag = self._moved + move, lag - move
        elif self._restamp:
            move = self._followed(arrival, lag + self._moved) - self._moved
            local += move
            self._moved, lag = self._moved + move, lag - move
        self._newest, self._lag = float(local[known[-1]]), lag
        self.problem = _describe(lag)
        return Aligned(local, break_at)

    def marker(self, stamp: float, arrival: float, correction: float) -> float:
        """Read the stamp on whichever clock puts the marker nearest to the stream's present."""
        ahead = max(-self._lag, 0.0) if self._newest is not None else 0.0
        present, origin = arrival + ahead, self._unix_origin()
        on_lsl = stamp + correction
        if ahead > 0.1 and arrival - _IN_STEP_S < on_lsl <= arrival:
            return on_lsl + ahead  # The marker keeps this machine's time, while the EEG's clock has run ahead.
        readings = (stamp * self._scale + self._base + self._moved, on_lsl, stamp - origin, stamp / 1000 - origin)
        best = min(readings, key=lambda reading: abs(reading - present))
        # A sped-up replay covers much signal in the time that a marker may overtake its samples.
        if -_PLAUSIBLE_S - ahead <= best - present <= _PLAUSIBLE_S + 10 * ahead:
            self.marker_problem = None
            return best
        self.marker_problem = "the markers are stamped on an unknown clock, so their time of arrival is used"
        return present

    def _choose_clock(self, stamp: float, arrival: float) -> None:
        origin = self._unix_origin()
        scale = next((s for s in (1.0, 1e-3) if abs(stamp * s - origin - arrival) < _UNIX_WITHIN_S), None)
        self._is_unix, self._scale = scale is not None, scale or 1.0
        self._base = -origin

    def _followed(self, arrival: float, lag: float) -> float:
        """The least lag of the last seconds: that of the chunk which was held up least."""
        while self._lags and self._lags[-1][1] >= lag:
            self._lags.pop()
        self._lags.append((arrival, lag))
        while self._lags[0][0] < arrival - _FOLLOW_S:
            self._lags.popleft()
        return self._lags[0][1]


def _describe(lag: float) -> str | None:
    if math.fabs(lag) <= _IN_STEP_S:
        return None
    if lag < 0:
        return "the EEG's stamps run ahead of this machine's clock, as in a sped-up replay; delays cannot be seen"
    return (
        "the EEG's stamps are old: it is buffered, or its clock is another or drifts. "
        "If the signal is really live, --restamp times it by arrival"
    )
