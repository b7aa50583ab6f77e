"""What a source will send, and when: the form that faults edit, and that `replay` and `simulate` both play."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import numpy as np

from streamguard.arrays import Array
from streamguard.recordings import Recording

Time = TypeVar("Time", float, Array)


@dataclass(frozen=True, order=True)
class ScriptMarker:
    sent: float
    stamp: float
    value: str | bytes = field(compare=False)
    fate: Literal["sent", "dropped", "old"] = field(default="sent", compare=False, repr=False)
    """A dropped one has used up its number, and an old one was sealed in an earlier run."""


@dataclass(frozen=True)
class Chunk:
    sent: float
    markers: list[ScriptMarker]
    samples: Array
    stamps: Array


@dataclass
class Script:
    """Times are seconds from the start of play."""

    channels: tuple[str, ...]
    sfreq: float
    samples: Array
    stamps: Array
    sent: Array
    """When each sample leaves the source. It never decreases."""
    markers: list[ScriptMarker]
    sample_clock: str = "lsl"
    """`lsl`, `unix` or `unix-ms`: what the stamps count from."""
    marker_clock: str = "lsl"
    integer_markers: bool = False
    outages: list[tuple[float, float]] = field(default_factory=list)
    """When the EEG outlet does not exist."""

    @classmethod
    def of(cls, recording: Recording) -> "Script":
        times = recording.times()
        markers = [ScriptMarker(times[sample], times[sample], text) for sample, text in recording.markers()]
        return cls(recording.channels, recording.sfreq, recording.samples.astype(float), times, times.copy(), markers)

    def digest(self, epoch_changes: Mapping[int, Array]) -> str:
        digest = hashlib.sha256(repr((self.markers, self.outages, list(epoch_changes))).encode())
        for values in (self.samples, self.stamps, self.sent, *epoch_changes.values()):
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()[:8]

    def keep(self, rows: Array) -> None:
        self.samples, self.stamps, self.sent = self.samples[rows], self.stamps[rows], self.sent[rows]

    def origin(self, lsl_origin: float, unix_origin: float) -> float:
        """The samples' clock at the start of play, in seconds, as decisions and a truth file give it."""
        return lsl_origin if self.sample_clock == "lsl" else unix_origin

    def chunks(self, period_s: float) -> Iterator[Chunk]:
        """Everything in order of sending, with a chunk for each period even if it is empty."""
        markers = sorted(marker for marker in self.markers if marker.fate != "dropped")
        marker_times = np.array([marker.sent for marker in markers])
        end = max(self.sent.max(initial=0), marker_times.max(initial=0))
        first = first_marker = 0
        for number in range(1, int(end / period_s) + 2):
            sent = number * period_s
            stop, stop_marker = self.sent.searchsorted(sent, "right"), marker_times.searchsorted(sent, "right")
            yield Chunk(sent, markers[first_marker:stop_marker], self.samples[first:stop], self.stamps[first:stop])
            first, first_marker = int(stop), int(stop_marker)


def in_clock(clock: str, time: Time, lsl_origin: float, unix_origin: float) -> Time:
    """A script's time as a source on that clock would stamp it."""
    if clock == "lsl":
        return time + lsl_origin
    return (time + unix_origin) * (1000.0 if clock == "unix-ms" else 1.0)
