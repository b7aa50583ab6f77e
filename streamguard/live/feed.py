"""What a source delivers, turned into calls on the guard. Synchronous: live and replay both use it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamguard.config import limits
from streamguard.guard.guard import Guard
from streamguard.live.clock import Clock
from streamguard.messages.decision import Decision, EpochSpan
from streamguard.recordings import Array
from streamguard.recordings.names import marker_text

_MOST_UNKNOWN = 8
_STILL_ARRIVING_S = 0.5


@dataclass(frozen=True)
class Samples:
    values: Array
    stamps: Array
    arrival: float
    """In this machine's LSL clock."""
    correction: float = 0.0


@dataclass(frozen=True)
class Markers:
    values: Sequence[object]
    stamps: Sequence[float]
    arrival: float
    correction: float = 0.0


class Feed:
    def __init__(self, guard: Guard, clock: Clock) -> None:
        self.guard, self.clock = guard, clock
        self._config = guard._bundle.config
        self._unknown: dict[str, None] = {}
        self._has_cue = self._overlong = False
        self._old_until = -math.inf

    @property
    def marker_problem(self) -> str | None:
        if self._unknown and not self._has_cue:
            return (
                f"no marker so far is one of {', '.join(self._config.epochs.markers)}; "
                f"ignored {', '.join(map(repr, self._unknown))}"
            )
        if self._overlong:
            return f"ignored a marker of more than {limits.MAX_MARKER_CHARS} characters"
        return self.clock.marker_problem

    def samples(self, chunk: Samples, now: float) -> list[Decision]:
        gap_s = self._config.quality.max_gap_s
        aligned = self.clock.samples(chunk.stamps, chunk.arrival, chunk.correction, self.guard.sfreq, gap_s)
        at, decisions = aligned.break_at or 0, []
        is_old = now - aligned.stamps[-1] > self._config.policy.ttl_s / 2
        self._old_until = now + _STILL_ARRIVING_S if is_old else -math.inf
        if at:
            decisions += self.guard.push(chunk.values[:at], aligned.stamps[:at], now=now)
        if aligned.break_at is not None:
            self.guard._interrupt()
        return self._in_stream_clock(decisions + self.guard.push(chunk.values[at:], aligned.stamps[at:], now=now))

    def markers(self, chunk: Markers, now: float) -> list[Decision]:
        for value, stamp in zip(chunk.values, chunk.stamps, strict=True):
            text = marker_text(value)
            self._overlong = len(text) > limits.MAX_MARKER_CHARS
            if text in self._config.epochs.markers:
                self._has_cue = True
                self.guard.mark(text, self.clock.marker(float(stamp), chunk.arrival, chunk.correction))
            elif len(self._unknown) < _MOST_UNKNOWN:
                self._unknown[text[:40]] = None
        return self._in_stream_clock(self.guard.push([], [], now=now))

    def tick(self, now: float) -> list[Decision]:
        decisions = self.guard.tick(now)
        if now < self._old_until:
            detail = "the samples arrive too late: they are buffered, scoring is too slow, or their clock is behind"
            decisions = [replace(d, reason="late", detail=detail) if d.reason == "stream_gap" else d for d in decisions]
        return self._in_stream_clock(decisions)

    def flush(self) -> list[Decision]:
        return self._in_stream_clock(self.guard.flush())

    def _in_stream_clock(self, decisions: list[Decision]) -> list[Decision]:
        to_source = self.clock.to_source
        return [
            replace(one, epoch=EpochSpan(to_source(one.epoch.start), to_source(one.epoch.end), one.epoch.marker))
            for one in decisions
        ]
