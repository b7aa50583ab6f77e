"""What the dashboard remembers of a run: its commands, its rejects, and the last epochs' samples."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.guard.promise_text import guarantee_met_uv
from streamguard.live.outputs.outbox import Issued
from streamguard.rules.verdict import is_waiting

_MOST_POINTS = 320
"""In a trace."""
_MOST_TRACES = 200
_MOST_LATEST = 60
_MOST_REJECTS = 10_000
_MOST_COMMANDS = 100_000
PAGE = 1000
"""The most rows of one kind in one reply, so that a page which joins late cannot hold up the guard."""


@dataclass(frozen=True, slots=True)
class Command:
    label: str
    issued_at: float
    guarantee_met_uv: float | None
    undelivered: bool


@dataclass(frozen=True)
class Epoch:
    seq: int
    json: str
    channel: str | None = None
    signal: Array | None = None
    """(channels, times): a thinned copy, in robust SDs."""


class Record:
    def __init__(self, amplitude_uv: Array) -> None:
        self._amplitude_uv = amplitude_uv
        self._commands: deque[Command] = deque(maxlen=_MOST_COMMANDS)
        self.n_commands = 0
        self.n_undelivered = 0
        self.listed: deque[Epoch] = deque(maxlen=_MOST_TRACES)
        """Commands and real rejects. A speller's flashes would push them out within seconds."""
        self._rejects: deque[Epoch] = deque(maxlen=_MOST_REJECTS)
        """Without their samples."""
        self._latest: deque[Epoch] = deque(maxlen=_MOST_LATEST)
        """Of every kind."""

    def add(self, issued: Issued) -> None:
        decision, bare = issued.decision, Epoch(issued.decision.seq, issued.json)
        self._latest.append(bare)
        if is_waiting(decision) or decision.cause == Cause.WARMUP:
            return
        signal = (
            (thinned(issued.window.filtered) / self._amplitude_uv[:, None]).astype(np.float32)
            if issued.window
            else None
        )
        self.listed.append(Epoch(decision.seq, issued.json, decision.channel, signal))
        if decision.command is None:
            self._rejects.append(bare)
            return
        self._commands.append(
            Command(decision.command, decision.issued_at, guarantee_met_uv(decision), decision.undelivered)
        )
        self.n_commands += 1
        self.n_undelivered += decision.undelivered

    def commands(self, first: int) -> dict[int, Command]:
        """By their numbers in the run, from this one on."""
        numbers = range(max(first, self.n_commands - len(self._commands)), self.n_commands)
        newest_first = list(islice(reversed(self._commands), len(numbers)))
        return dict(zip(numbers[:PAGE], reversed(newest_first), strict=False))

    def decisions(self, first_seq: int) -> list[str]:
        """As JSON, in order."""
        found = {
            one.seq: one.json
            for kept in (self._rejects, self.listed, self._latest)
            for one in takewhile(lambda one: one.seq >= first_seq, reversed(kept))
        }
        return [found[seq] for seq in sorted(found)[:PAGE]]


def thinned(signal: Array) -> Array:
    """(channels, times), to at most `_MOST_POINTS` times."""
    return signal[:, :: max(math.ceil(signal.shape[1] / _MOST_POINTS), 1)]
