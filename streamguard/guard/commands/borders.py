"""Where one selection ends and the next begins, when markers may be late, lost or out of order."""

import bisect
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from streamguard.config import Config
from streamguard.recordings import Event, Recording
from streamguard.recordings.markers import parts_of

_MOST_REMEMBERED = 8
_MOST_STARTS = 1000


@dataclass(eq=False)
class Flashes:
    """The flashes of one selection."""

    times: list[float] = field(default_factory=list)
    """In order. Those of a selection that has outlasted its time are not kept."""
    last: float = -math.inf

    @property
    def first(self) -> float:
        return self.times[0]

    def add(self, time: float, longest_s: float) -> None:
        self.last = max(self.last, time)
        if not self.times or time - self.first <= longest_s:
            bisect.insort(self.times, time)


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

    def place(self, time: float) -> Flashes:
        """Add a flash to its selection, which may be a new one."""
        flashes = next((one for one in reversed(self.recent) if self._belongs(time, one)), None)
        if flashes is None:
            flashes = Flashes()
            self.recent.append(flashes)
        flashes.add(time, self._longest_s)
        return flashes

    def may_be_rest_of(self, flashes: Flashes, given_at: float, time: float) -> bool:
        """Whether a flash after a pause could still be of a selection that gave its command at `given_at`.

        Lost markers look just like a pause. Only a start marker or the selection's known length tells them apart.
        """
        if self._has_start_between(given_at, time):
            return False
        span_s = max(flashes.last, time) - min(flashes.first, time)
        if self._settings.last_flash:
            return span_s < (self._settings.last_flash - 0.5) * self._pace_s(flashes)
        began_with_start = self._has_start_between(flashes.first - self._settings.pause_s, given_at)
        return began_with_start and span_s < self._longest_s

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


def selections(config: Config, recording: Recording, cues: Sequence[Event]) -> list[range]:
    """The places among a recording's flashes of each selection, as a running guard tells them apart."""
    clock = recording.times()
    said = [(sample, parts_of(text, config.epochs.marker_pattern)[0]) for sample, text in recording.markers()]
    starts = deque(clock[sample] for sample, marker in said if marker in config.commands.start_markers)
    borders = Borders(config)
    owners = []
    for time in clock[[cue.sample for cue in cues]].tolist():
        while starts and starts[0] <= time + config.epochs.cue_gap_s:
            borders.start(starts.popleft())
        owners.append(borders.place(time))
    firsts = [row for row in range(len(cues)) if row == 0 or owners[row] is not owners[row - 1]]
    return [range(first, stop) for first, stop in pairwise([*firsts, len(cues)])]
