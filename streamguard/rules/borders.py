"""Where one selection ends and the next begins, when markers may be late, lost or out of order."""

import bisect
import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from streamguard.config import Config

_MOST_REMEMBERED = 8
_MOST_STARTS = 1000
_STEP_SLACK = 1.5
"""In flashes: how far dropped frames may move a round."""


@dataclass(eq=False)
class Flashes:
    """The flashes of one selection."""

    times: list[float] = field(default_factory=list)
    """In order. Those of a selection that has outlasted its time are not kept."""
    markers: list[str] = field(default_factory=list)
    """One for each of `times`."""
    last: float = -math.inf

    @property
    def first(self) -> float:
        return self.times[0]

    def add(self, time: float, marker: str, longest_s: float) -> None:
        self.last = max(self.last, time)
        if not self.times or time - self.first <= longest_s:
            place = bisect.bisect(self.times, time)
            self.times.insert(place, time)
            self.markers.insert(place, marker)

    def are_rounds(self, size: int, skipped: int = 0) -> bool:
        """Whether no flash comes twice in a round, if the first round lacks its first `skipped` flashes."""
        numbered = {((skipped + place) // size, marker) for place, marker in enumerate(self.markers)}
        return len(numbered) == len(self.markers)


class Borders:
    """A start marker, a pause or the count of `last_flash` begins a selection. It never looks at the EEG."""

    def __init__(self, config: Config) -> None:
        self._settings = config.commands
        self._longest_s = config.constants.longest_selection_s
        self._stamp_slack_s = config.epochs.cue_gap_s / 2
        self._starts: deque[float] = deque(maxlen=_MOST_STARTS)
        self.recent: deque[Flashes] = deque(maxlen=_MOST_REMEMBERED)
        """Several are kept, so that a flash which comes out of turn cannot make a finished selection new."""

    def start(self, time: float) -> None:
        """A start marker. It may carry the stamp of its first flash, or one a little later."""
        self._starts.append(time - self._stamp_slack_s)

    def place(self, time: float, marker: str) -> Flashes:
        """Add a flash to its selection, which may be a new one."""
        flashes = next((one for one in reversed(self.recent) if self._belongs(time, one)), None)
        if flashes is None:
            flashes = Flashes()
            self.recent.append(flashes)
        flashes.add(time, marker, self._longest_s)
        return flashes

    def may_be_rest_of(self, flashes: Flashes, given_at: float, time: float) -> bool:
        """Whether a flash after a pause could still be of a selection that gave its command at `given_at`.

        Lost markers look just like a pause. A start marker or the selection's known length tells them apart. With
        neither, see `is_new`.
        """
        if self._has_start_between(given_at, time):
            return False
        span_s = max(flashes.last, time) - min(flashes.first, time)
        if self._settings.last_flash:
            return span_s < (self._settings.last_flash - 0.5) * self._pace_s(flashes)
        began_with_start = self._has_start_between(flashes.first - self._settings.pause_s, given_at)
        return began_with_start and span_s < self._longest_s

    def is_new(self, later: Flashes, earlier: Flashes) -> bool:
        """Whether a real pause, and not a loss of markers, lies between two runs of flashes."""
        if self._settings.last_flash or self._has_start_between(earlier.first, later.first):
            return True
        if later.first - earlier.first >= self._longest_s:
            return True
        # A loss would hardly cut a selection at the very length of another.
        others = (one for one in self.recent if one is not earlier and one is not later)
        return any(len(one.times) == len(earlier.times) for one in others) or self._is_out_of_step(later, earlier)

    def _is_out_of_step(self, later: Flashes, earlier: Flashes) -> bool:
        """After a loss the rounds go on in their old rhythm. A new selection begins a round when it likes."""
        size = len(self._settings.flashes)
        begins_round = [skipped for skipped in range(size) if later.are_rounds(size, skipped)] == [0]
        if not (begins_round and earlier.are_rounds(size) and len(earlier.times) > size):
            return False
        last_round_at = earlier.times[(len(earlier.times) - 1) // size * size]
        flashes_between = (later.first - last_round_at) / self._pace_s(earlier)
        return abs(math.remainder(flashes_between, size)) > _STEP_SLACK

    def _belongs(self, time: float, flashes: Flashes) -> bool:
        pause_s = self._settings.pause_s
        is_near = flashes.first - pause_s <= time <= flashes.last + pause_s
        return is_near and not self._has_start_between(flashes.first, time) and not self._is_over(flashes, time)

    def _is_over(self, flashes: Flashes, time: float) -> bool:
        """By its count or, if markers were lost, by a short pause after the time that its count takes."""
        count = self._settings.last_flash
        if not count or time <= flashes.last:
            return False
        if len(flashes.times) >= count:
            return True
        usual_gap_s = (flashes.last - flashes.first) / max(len(flashes.times) - 1, 1)
        is_pause = len(flashes.times) > 1 and time - flashes.last > 2 * usual_gap_s
        return is_pause and time - flashes.first > (count - 1) * self._pace_s(flashes)

    def _has_start_between(self, time: float, other: float) -> bool:
        earlier, later = sorted((time, other))
        return any(earlier < start <= later for start in self._starts)

    def _pace_s(self, flashes: Flashes) -> float:
        """The time that a flash takes. It is measured over whole rounds, since a program may rest between them."""
        lag = max(min(len(self._settings.flashes), len(flashes.times) - 1), 1)
        times = np.array(flashes.times)
        return float(np.median(times[lag:] - times[:-lag])) / lag if len(times) > 1 else 0.0
