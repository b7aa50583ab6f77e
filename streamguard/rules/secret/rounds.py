"""From the stimulus program's markers to selections and rounds. Nothing here depends on the EEG or on its clock."""

import bisect
import heapq
import itertools
import math
from dataclasses import dataclass, field

from streamguard.arrays import Array
from streamguard.config import Config, limits
from streamguard.markers.reader import Marker
from streamguard.preprocessing.epoching.cues import Cues
from streamguard.rules.secret.wealth import Wealth


@dataclass(eq=False)
class Selection:
    began: float
    wealth: Wealth = field(default_factory=Wealth)
    n_cues: int = 0
    given: str | None = None


@dataclass(eq=False)
class Round:
    """Cues that are drawn together, and so are bet on together: each flash once, or one block of the lights."""

    selection: Selection
    began: float
    texts: list[str] = field(default_factory=list)
    scores: dict[int, Array | None] = field(default_factory=dict)
    """By place in the round, for the cues that have been ruled on. None for a rejected one."""


@dataclass(eq=False)
class Cue:
    text: str
    time: float
    lost_at: float | None
    """When markers were last found missing, if that was since the cue before."""
    round: Round | None = None
    place: int = 0
    why_not: str = ""
    """Why it has no round."""


class Rounds:
    def __init__(self, config: Config, size: int) -> None:
        self._settings = config.commands
        self._size = size
        self._is_self_paced = config.policy.false_per_hour is not None
        self._longest_s = config.commands.secret_limit_s
        self._slack_s = config.epochs.cue_gap_s / 2
        self._repeats = Cues.of(config)
        self._numbers = itertools.count()
        self._cues: dict[int, Cue] = {}
        self._unplaced: list[tuple[float, int, Cue]] = []
        self._starts: list[float] = []
        self._lost_at: float | None = None
        self._last_time = -math.inf
        self._selection: Selection | None = None
        self._round: Round | None = None
        self._why_not = ""

    def hear(self, heard: Marker, is_cue: bool) -> int | None:
        """Returns a cue's number, by which alone the rest of the guard knows it."""
        if heard.follows_loss:
            self._lost_at = heard.said_at
        if heard.text in self._settings.start_markers:
            bisect.insort(self._starts, heard.said_at)
            del self._starts[: -limits.MAX_PENDING_EPOCHS]
        if not is_cue or self._repeats.hear(heard.text, heard.said_at) == "repeat":
            return None
        number = next(self._numbers)
        self._cues[number] = cue = Cue(heard.text, heard.said_at, self._lost_at)
        self._lost_at = None
        heapq.heappush(self._unplaced, (cue.time, number, cue))
        return number

    def take(self, number: int) -> Cue:
        """Once for each cue. It is placed only now, since its start marker may have come after it."""
        cue = self._cues.pop(number)
        while self._unplaced and self._unplaced[0][:2] <= (cue.time, number):
            self._place(heapq.heappop(self._unplaced)[2])
        return cue

    def _place(self, cue: Cue) -> None:
        start = self._start_before(cue.time)
        is_loss = cue.time < self._last_time or (cue.lost_at is not None and (start is None or cue.lost_at > start))
        if is_loss:
            self._end("markers were lost")
        # With no risk to spend and no round to fall out of step with, lights can go on at once.
        may_resume = self._is_self_paced and self._size == 1
        is_pause = cue.time - self._last_time > self._settings.pause_s
        is_border = start is not None or is_pause
        begins_selection = may_resume if is_loss else is_border
        if begins_selection:
            self._selection, self._round = Selection(cue.time), None
        self._last_time = cue.time

        if self._selection and not self._is_self_paced:
            if cue.time - self._selection.began > self._longest_s:
                self._end(f"no item was clear within {self._longest_s:g} s")
            elif 0 < self._settings.last_flash <= self._selection.n_cues:
                self._end("no item was clear by the last flash")
        if self._selection is None:
            cue.why_not = self._why_not
            return
        if self._round is None or len(self._round.texts) == self._size:
            self._round = Round(self._selection, cue.time)
        cue.round, cue.place = self._round, len(self._round.texts)
        self._round.texts.append(cue.text)
        self._selection.n_cues += 1

    def _start_before(self, time: float) -> float | None:
        """The latest since the last cue. It may carry the stamp of its first cue, or one a little later."""
        count = bisect.bisect_right(self._starts, time + self._slack_s)
        start = self._starts[count - 1] if count else None
        del self._starts[:count]
        return start if start is not None and start > self._last_time + self._slack_s else None

    def _end(self, why: str) -> None:
        self._selection, self._why_not = None, why
