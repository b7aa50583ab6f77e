"""Which epochs are due. Each comes out exactly once: with its place in the stream, or with why it has none."""

import bisect
import math
from dataclasses import dataclass, field, replace

from streamguard.causes import Cause
from streamguard.config import Config, limits
from streamguard.preprocessing.epoching.cues import CueName, Cues
from streamguard.preprocessing.epoching.history import History
from streamguard.preprocessing.soundness.quality import Problem
from streamguard.preprocessing.soundness.timing import BLOCK_S

_LONGEST_GAP_S = 600.0
"""A longer jump is another clock, not a gap that owes sliding windows."""
_BROKEN = Problem("stream_gap", Cause.BREAK, "the stream broke, or its clock jumped, before the epoch was complete")
_CLASH = Problem(
    "error", Cause.CLASH, "another cue came within epochs.cue_gap_s, and only the first can give a command"
)
_UNPLACED = Problem("stream_gap", Cause.UNPLACED, "the EEG's clock has stepped, and the cue fits neither of its times")
_FLOOD = Problem("error", Cause.FLOOD, f"more than {limits.MAX_PENDING_EPOCHS} epochs await their samples")
_ENDED = Problem("stream_gap", Cause.ENDED, "the stream ended before the epoch was complete")


@dataclass(frozen=True)
class Due:
    start: float
    marker: CueName | None
    place: int | Problem
    """The epoch's first sample at the classifier's rate."""
    cue_time: float | None = None

    @property
    def text(self) -> str | None:
        """Its marker's, unless that is secret."""
        return self.marker if isinstance(self.marker, str) else None


@dataclass(frozen=True, order=True)
class _Waiting:
    start: float
    cue_time: float
    marker: CueName
    offset: int = field(compare=False)


class CueEpocher:
    """Epochs locked to markers, which may come before or after their samples."""

    def __init__(self, config: Config) -> None:
        self._settings = config.epochs
        self._rate = config.signal.rate_hz
        self._waiting: list[_Waiting] = []
        self._placed: list[Due] = []
        self._cues = Cues.of(config)

    def mark(self, marker: CueName, time: float, is_placed: bool) -> None:
        news = self._cues.hear(marker, time)
        if news == "repeat":
            return
        for start_s in self._settings.offsets_s:
            if news == "clash":
                self._placed.append(Due(time + start_s, marker, _CLASH, time))
            elif not is_placed:
                self._placed.append(Due(time + start_s, marker, _UNPLACED, time))
            elif len(self._waiting) >= limits.MAX_PENDING_EPOCHS:
                self._placed.append(Due(time + start_s, marker, _FLOOD, time))
            else:
                bisect.insort(self._waiting, _Waiting(time + start_s, time, marker, round(start_s * self._rate)))

    def misplace(self) -> None:
        self._placed += _given_up([], self._waiting, _BROKEN)
        self._waiting = []

    def ready(self, history: History, sfreq: float) -> list[Due]:
        """The epochs whose samples have all come."""
        newest = history.stamp(history.received - 1) if history.received else -math.inf
        horizon = bisect.bisect(self._waiting, newest + BLOCK_S, key=lambda epoch: epoch.start)
        unplaced = []
        for epoch in self._waiting[:horizon]:
            until_end_s = epoch.start + self._settings.length_s - epoch.cue_time
            sample = history.locate(epoch.cue_time, max(int(min(BLOCK_S, until_end_s / 2) * sfreq), 1))
            if sample is None:
                unplaced.append(epoch)
            else:
                place = sample if isinstance(sample, Problem) else history.resampler.to_output(sample) + epoch.offset
                self._placed.append(Due(epoch.start, epoch.marker, place, epoch.cue_time))
        self._waiting[:horizon] = unplaced
        last = history.produced - history.n_times
        ready = [due for due in self._placed if isinstance(due.place, Problem) or due.place <= last]
        self._placed = [due for due in self._placed if isinstance(due.place, int) and due.place > last]
        return sorted(ready, key=_in_order)

    def broken(self, history: History, last_time: float, next_time: float) -> list[Due]:
        """The stream breaks between two stamps. Cues that it had reached cannot be completed."""
        lost = [epoch for epoch in self._waiting if epoch.cue_time <= last_time]
        self._waiting = [epoch for epoch in self._waiting if epoch.cue_time > last_time]
        placed = self._placed
        self._placed = []
        if next_time < last_time:
            self._cues.forget(last_time)
        return _given_up(placed, lost, _BROKEN)

    def overdue(self, deadline: float, problem: Problem) -> list[Due]:
        """The epochs that should have ended before `deadline`."""
        latest = deadline - self._settings.length_s
        count = bisect.bisect_left(self._waiting, latest, key=lambda epoch: epoch.start)
        lost = self._waiting[:count]
        del self._waiting[:count]
        placed = [due for due in self._placed if due.start < latest]
        self._placed = [due for due in self._placed if due.start >= latest]
        return _given_up(placed, lost, problem)

    def coming(self, count: int) -> list[int]:
        """A marker can make an epoch due at any sample."""
        return []

    def remaining(self) -> list[Due]:
        return [replace(due, place=_ENDED) for due in self.overdue(math.inf, _ENDED)]


class SlidingEpocher:
    """Windows at a fixed hop. They are due by the clock, so a gap owes its windows too."""

    def __init__(self, config: Config) -> None:
        self._rate = config.signal.rate_hz
        self._length_s = config.epochs.length_s
        self._hop = hop_samples(config)
        self._index = 0
        self._time: float | None = None

    def mark(self, marker: CueName, time: float, is_placed: bool) -> None:
        pass

    def misplace(self) -> None:
        pass

    def ready(self, history: History, sfreq: float) -> list[Due]:
        if self._time is None and history.received:
            self._time = history.stamp(0)
        ready = []
        while self._index + history.n_times <= history.produced:
            self._time = history.stamp(history.resampler.to_input(self._index))
            ready.append(self._next(self._index))
        return ready

    def broken(self, history: History, last_time: float, next_time: float) -> list[Due]:
        is_gap = last_time < next_time < last_time + _LONGEST_GAP_S
        lost = self._before((next_time if is_gap else last_time) - 0.5 / self._rate, _BROKEN)
        if self._time is None or not is_gap:
            self._time = next_time
        ahead = max(round((self._time - next_time) * self._rate), 0)
        self._index = history.resampler.to_output(history.received) + ahead
        return lost

    def overdue(self, deadline: float, problem: Problem) -> list[Due]:
        latest = deadline - self._length_s
        return [] if self._time is None or latest > self._time + _LONGEST_GAP_S else self._before(latest, problem)

    def remaining(self) -> list[Due]:
        return []

    def coming(self, count: int) -> list[int]:
        """The first samples of the next windows."""
        return [self._index + ahead * self._hop for ahead in range(count)]

    def _before(self, time: float, problem: Problem) -> list[Due]:
        count = 0 if self._time is None else math.ceil((time - self._time) * self._rate / self._hop)
        return [self._next(problem) for _ in range(count)]

    def _next(self, place: int | Problem) -> Due:
        assert self._time is not None
        due = Due(self._time, None, place)
        self._index += self._hop
        self._time += self._hop / self._rate
        return due


def hop_samples(config: Config) -> int:
    """Between sliding windows, at the classifier's rate."""
    return max(round((config.epochs.hop_s or 0) * config.signal.rate_hz), 1)


def _in_order(due: Due) -> tuple[float, str]:
    return due.start, str(due.marker)


def _given_up(placed: list[Due], waiting: list[_Waiting], problem: Problem) -> list[Due]:
    lost = [due if isinstance(due.place, Problem) else replace(due, place=problem) for due in placed]
    return sorted(lost + [Due(epoch.start, epoch.marker, problem, epoch.cue_time) for epoch in waiting], key=_in_order)
