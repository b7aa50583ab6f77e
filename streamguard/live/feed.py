"""What a source delivers, turned into calls on the pipeline. Synchronous: live and replay both use it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.config import limits
from streamguard.guard.pipeline import OVERDUE, CallTime, Pipeline, Step
from streamguard.live.clock import Clock
from streamguard.markers.reader import Marker
from streamguard.preprocessing.soundness.quality import Problem
from streamguard.recordings.markers import Triggers, marker_text

_MOST_UNKNOWN = 8
_FIRST_CUE_WITHIN_S = 5.0
"""Unknown markers are a problem after this long with no cue. A trial's start or its target is often marked first."""
_STILL_ARRIVING_S = 0.5
_HELD_UP = Problem(
    "late", Cause.STALE, "the samples arrive too late: they are buffered, scoring is too slow, or their clock is behind"
)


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
    def __init__(self, pipeline: Pipeline, clock: Clock) -> None:
        self.pipeline, self.clock = pipeline, clock
        self._config = pipeline.bundle.config
        self._unknown: dict[str, None] = {}
        self._has_cue = self._overlong = False
        self._first_cue_due = math.inf
        self._ticked_at = -math.inf
        self._old_until = -math.inf
        self.triggers: Triggers | None = None
        """The cues inside the samples."""

    @property
    def marker_problem(self) -> str | None:
        if refused := self.pipeline.marker_reader.problem:
            return refused
        if not self._has_cue and self._ticked_at >= self._first_cue_due:
            ignored = "sealed ones" if self.pipeline.marker_reader.has_key else ", ".join(map(repr, self._unknown))
            return f"no marker so far is one of {self.pipeline.paradigm.cue_names}; ignored {ignored}"
        if self._overlong:
            return f"ignored a marker of more than {limits.MAX_MARKER_CHARS} characters"
        return self.clock.marker_problem

    def samples(self, chunk: Samples, now: float) -> Iterator[Step]:
        gap_s = self._config.quality.max_gap_s
        stretches = self.clock.samples(
            chunk.values, chunk.stamps, chunk.arrival, chunk.correction, self.pipeline.source.sfreq, gap_s
        )
        for aligned in stretches:
            is_old = self.clock.present(now) - aligned.stamps[-1] > self._config.policy.ttl_s / 2
            self._old_until = now + _STILL_ARRIVING_S if is_old else -math.inf
            if aligned.follows_jump:
                self.pipeline.clock_stepped()
            for row, text in (
                self.triggers(aligned.values) if self.triggers and self.pipeline.paradigm.hears_markers else ()
            ):
                if math.isfinite(stamp := float(aligned.stamps[row])) and (heard := self._heard(text, stamp, now)):
                    self.pipeline.hear(heard)
            yield from self.pipeline.push(aligned.values, aligned.stamps, self._call_time(now, now - chunk.arrival))

    def markers(self, chunk: Markers, now: float) -> Iterator[Step]:
        for value, stamp in zip(chunk.values, chunk.stamps, strict=True):
            if heard := self._heard(marker_text(value), float(stamp), now):
                read = self.clock.marker(float(stamp), chunk.arrival, chunk.correction)
                # With no seal to vouch for the sender's stamp, the clock's reading of it is the better one.
                said_at = heard.said_at if self.pipeline.marker_reader.has_key else read.time
                self.pipeline.hear(replace(heard, time=read.time, said_at=said_at, is_placed=read.is_sure))
        yield from self.pipeline.push([], [], self._call_time(now))

    def _heard(self, marker: str, stamp: float, now: float) -> Marker | None:
        """None if it is refused, or tells the guard nothing."""
        if (heard := self.pipeline.marker_reader(marker, stamp)) is None:
            return None
        self._overlong = len(heard.text) > limits.MAX_MARKER_CHARS
        begins_epoch = not self._overlong and self.pipeline.paradigm.is_cue(heard.text)
        self._has_cue |= begins_epoch
        if begins_epoch or heard.text in self._config.commands.start_markers:
            return heard
        self._first_cue_due = min(self._first_cue_due, now + _FIRST_CUE_WITHIN_S)
        if len(self._unknown) < _MOST_UNKNOWN:
            self._unknown[heard.text[:40]] = None
        return replace(heard, text="") if heard.follows_loss else None

    def tick(self, now: float) -> Iterator[Step]:
        self._ticked_at = now
        return self.pipeline.tick(self._call_time(now), _HELD_UP if now < self._old_until else OVERDUE)

    def flush(self) -> Iterator[Step]:
        return self.pipeline.flush(self._call_time(None))

    def _call_time(self, now: float | None, waited_s: float = 0.0) -> CallTime:
        return CallTime(None if now is None else self.clock.present(now), self.clock.to_source_s, waited_s)
