"""What the dashboard remembers of a run: every command and incident, and the last epochs."""

import math
import time
from collections import deque
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from streamguard.arrays import Array
from streamguard.dashboard.banner import Banner
from streamguard.guard.promise_text import guarantee_met_uv
from streamguard.live.engine import Issued
from streamguard.rules.verdict import is_waiting

_MOST_POINTS = 320
"""In a trace."""
_MOST_LISTED = 200
_MOST_LATEST = 60
_MOST_COMMANDS = 100_000
_MOST_INCIDENTS = 10_000
_PAGE = 1000
"""The most commands or incidents in one reply, so that a page which joins late cannot hold up the guard."""
Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Command:
    label: str
    issued_at: float
    guarantee_met_uv: float | None


@dataclass
class Incident:
    """A stretch in which the banner said that something was wrong. Times are Unix times."""

    headline: str
    detail: str
    start: float
    end: float | None = None


@dataclass(frozen=True)
class Epoch:
    seq: int
    json: str
    channel: str | None
    signal: Array | None
    """(channels, times): a thinned copy, in robust SDs."""


class Record:
    def __init__(self, amplitude_uv: Array) -> None:
        self._amplitude_uv = amplitude_uv
        self._commands: deque[Command] = deque(maxlen=_MOST_COMMANDS)
        self.n_commands = 0
        self._incidents: deque[Incident] = deque(maxlen=_MOST_INCIDENTS)
        self._n_incidents = 0
        self._has_begun = False
        self.listed: deque[Epoch] = deque(maxlen=_MOST_LISTED)
        """Commands and real rejects. A speller's flashes would push them out within seconds."""
        self._latest: deque[Epoch] = deque(maxlen=_MOST_LATEST)
        """Of every kind."""

    def add(self, issued: Issued) -> None:
        decision = issued.decision
        self._has_begun = True
        if decision.command is not None:
            self._commands.append(Command(decision.command, decision.issued_at, guarantee_met_uv(decision)))
            self.n_commands += 1
        is_listed = not is_waiting(decision) and decision.reason != "warming_up"
        signal = None
        if is_listed and issued.window:
            signal = (thinned(issued.window.filtered) / self._amplitude_uv[:, None]).astype(np.float32)
        epoch = Epoch(decision.seq, issued.json, decision.channel, signal)
        self._latest.append(epoch)
        if is_listed:
            self.listed.append(epoch)

    def note(self, seen: Banner, is_over: bool) -> None:
        """Call this several times a second. To wait for the stream at the start is no incident."""
        self._has_begun |= seen.is_well
        is_wrong = self._has_begun and not seen.is_well and not is_over
        last = self._incidents[-1] if self._incidents else None
        if last and last.end is None:
            if is_wrong and last.headline == seen.headline:
                return
            last.end = time.time()
        if is_wrong:
            self._incidents.append(Incident(seen.headline, seen.detail, time.time()))
            self._n_incidents += 1

    def commands(self, first: int) -> dict[int, Command]:
        """By their numbers in the run, from this one on."""
        return _numbered(self._commands, self.n_commands, first)

    def incidents(self, first: int) -> dict[int, Incident]:
        return _numbered(self._incidents, self._n_incidents, first)

    def decisions(self, first_seq: int) -> list[str]:
        """As JSON, in order."""
        found = {one.seq: one.json for one in (*self.listed, *self._latest) if one.seq >= first_seq}
        return [found[seq] for seq in sorted(found)]


def thinned(signal: Array) -> Array:
    """(channels, times), to at most `_MOST_POINTS` times."""
    return signal[:, :: max(math.ceil(signal.shape[1] / _MOST_POINTS), 1)]


def _numbered(kept: deque[Item], count: int, first: int) -> dict[int, Item]:
    """`kept` are the last of `count` items."""
    numbers = range(max(first, count - len(kept)), count)
    newest_first = list(islice(reversed(kept), len(numbers)))
    return dict(zip(numbers[:_PAGE], reversed(newest_first), strict=False))
