"""Putting a source's stamps and its markers' on this machine's clock, so that lateness means something."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamguard.arrays import Array
from streamguard.live.marker_clock import MarkerClock
from streamguard.live.sample_history import SampleHistory

_UNIX_WITHIN_S = 86_400.0
_PLAUSIBLE_S = 60.0
_IN_STEP_S = 0.5
_FOLLOW_S = 10.0
_JITTER_S = 0.1
_MARKER_CLOCKS = 4
"""The EEG's, LSL's, and Unix time in seconds and in milliseconds."""
_DRIFT = 1e-3
"""How fast a source's clock may lose on this machine's, in seconds a second."""


@dataclass(frozen=True)
class Aligned:
    """A stretch of a chunk."""

    values: Array
    stamps: Array
    """In local time."""
    follows_jump: bool


@dataclass(frozen=True)
class MarkerTime:
    time: float
    """In local time."""
    is_sure: bool = True
    """False if a step of the EEG's clock has left two readings. Its epoch might then be another trial's."""


class Clock:
    """Local time is `stamp * scale + offset`.

    Old stamps stay old, since they may be EEG that sat in a buffer. The offset moves only when stamps step back or
    leap past the present, and then by no more than keeps the samples as old as they may be: no jump forgives a
    delay. With `restamp` the offset follows the arrivals too, and delay before this machine goes unseen.
    """

    def __init__(self, unix_origin: Callable[[], float], restamp: bool) -> None:
        """`unix_origin` gives the Unix time at which the local clock read zero."""
        self._unix_origin, self._restamp = unix_origin, restamp
        self._scale, self._base = 1.0, 0.0
        self._is_unix = False
        self.marker_problem: str | None = None
        self.restart()

    def restart(self) -> None:
        """A new source may have any clock."""
        self._history: SampleHistory | None = None
        self._newest = self._arrival = math.nan
        """The last sample's local time, and when it came."""
        self._moved = self._lag = 0.0
        self._lead = 0.0
        """How far the stamps have been ahead of their arrival. The source's clock is at least that far ahead."""
        self._doubt_s = 0.0
        """How much more signal to search for resent samples, since a step back may land on a few that were lost."""
        self._lags: deque[tuple[float, float]] = deque()
        self.problem: str | None = None
        self.restart_markers()

    def restart_markers(self) -> None:
        """A new source of markers may have any clock."""
        self._marker_clock = MarkerClock(_MARKER_CLOCKS)

    @property
    def to_source_s(self) -> float:
        """From local time to the stream's own clock, in seconds."""
        return -self._base - self._moved

    def present(self, now: float) -> float:
        """What a sample's local time is to be compared with. A clock that is ahead must not hide a delay."""
        return now + self._lead if self._lag + self._lead > _JITTER_S else now

    def samples(
        self, values: Array, stamps: Array, arrival: float, correction: float, sfreq: float, gap_s: float
    ) -> Iterator[Aligned]:
        """`correction` is LSL's estimate of the offset between the two machines' clocks."""
        known = np.flatnonzero(np.isfinite(stamps))
        if not len(known):
            yield Aligned(values, stamps, False)
            return
        if self._history is None:
            self._choose_clock(float(stamps[known[-1]]), arrival)
        if not self._is_unix:
            self._base = correction
        face, gap_s = stamps * self._scale + self._base, max(gap_s, 2 / sfreq)
        if self._history is None:
            self._history, self._arrival = SampleHistory(sfreq, values.shape[1]), arrival
            self._newest = float(face[known[0]]) - 1 / sfreq
        self._lead, self._arrival = max(self._lead - _DRIFT * (arrival - self._arrival), 0.0), arrival
        steps = np.diff(face[known], prepend=self._newest - self._moved) - 1 / sfreq
        jumps = set(np.flatnonzero(np.abs(steps) > gap_s).tolist())
        for first, stop in pairwise(sorted({0, *jumps, len(known)})):
            rows = slice(known[first] if first else 0, known[stop] if stop < len(known) else None)
            ends, before = (float(face[known[first]]), float(face[known[stop - 1]])), self._moved
            stamped = values[known[first] : rows.stop]
            if first in jumps:
                self._moved = self._after_jump(stamped, *ends, sfreq, gap_s)
                self._doubt_s = 2 * gap_s if steps[first] < 0 else 0.0
            elif self._doubt_s > 0:
                self._doubt_s -= len(stamped) / sfreq
                resent = self._history.time_of(stamped, gap_s)
                if resent is not None and resent - ends[0] < self._moved - gap_s:
                    self._moved = resent - ends[0]
            is_jump = self._moved != before
            if is_jump:
                self._marker_clock.step()
            elif self._restamp:
                self._moved = self._followed(arrival, arrival - ends[1])
            self._newest = ends[1] + self._moved
            self._lag = arrival - self._newest
            self._lead = max(self._lead, -self._lag)
            self._history.add(values[rows], local := face[rows] + self._moved)
            self.problem = _JUMPING if len(jumps) > 2 else _describe(self._lag, self._lead)
            yield Aligned(values[rows], local, is_jump)

    def _after_jump(self, values: Array, first: float, last: float, sfreq: float, gap_s: float) -> float:
        """The offset for samples whose stamps, at face value, run from `first` to `last`."""
        assert self._history is not None
        following = self._newest + 1 / sfreq - first
        if self._moved and not self._restamp and following < 0 and abs(self._arrival - last) < gap_s:
            return 0.0  # The source is back on the true clock.
        if following > self._moved:
            if (resent := self._history.time_of(values, gap_s)) is not None:
                return resent - first
            if self._history.lacks(first + self._moved, gap_s):
                return self._moved  # What was missing comes after all.
        else:
            present = self._arrival + self._lead
            is_loss = last + self._moved < present + gap_s / 2
            is_sped_up = self._lead > _IN_STEP_S and last + following > present - gap_s
            if is_loss or is_sped_up:
                return self._moved
        self._lags.clear()
        return following

    def marker(self, stamp: float, arrival: float, correction: float) -> MarkerTime:
        """Read the stamp on the clock that this source's markers keep."""
        ahead = max(-self._lag, 0.0)
        present, origin = arrival + ahead, self._unix_origin()
        on_lsl = stamp + correction
        if ahead > _JITTER_S and arrival - _IN_STEP_S < on_lsl <= arrival:
            # The marker keeps this machine's time, while the EEG's clock has run ahead.
            return MarkerTime(on_lsl + ahead)
        on_eeg = stamp * self._scale + self._base + self._moved
        readings = np.array([on_eeg, on_lsl, stamp - origin, stamp / 1000 - origin])
        early_s = readings - present
        # A sped-up replay covers much signal in the time that a marker may overtake its samples.
        is_plausible = (early_s >= -_PLAUSIBLE_S - ahead) & (early_s <= _PLAUSIBLE_S + 10 * ahead)
        if is_plausible.any():
            chosen = self._marker_clock.choose(early_s, is_plausible)
            self.marker_problem = None if self._marker_clock.is_sure else _UNPLACED
            return MarkerTime(float(readings[chosen]), self._marker_clock.is_sure)
        self.marker_problem = "the markers are stamped on an unknown clock, so their time of arrival is used"
        return MarkerTime(present)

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


_UNPLACED = (
    "the EEG's clock has stepped, and the markers fit neither its old nor its new time, so their cues are rejected; "
    "restart the amplifier's program"
)
_JUMPING = "the EEG's stamps jump from sample to sample; they must be in seconds, or in Unix milliseconds"


def _describe(lag: float, lead: float) -> str | None:
    if lag + lead > _IN_STEP_S:
        return (
            "the EEG's stamps are old: it is buffered, or its clock is another, drifts, or jumped during a pause. "
            "If the signal is really live, restart its source, or time it by arrival with --restamp"
        )
    if lag < -_IN_STEP_S:
        return "the EEG's stamps run ahead of this machine's clock, as in a sped-up replay; a steady delay goes unseen"
    return None
