"""The one type that every file, data set and generator becomes."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, limits

MARKED_BAD = "marked bad"
Gaps = tuple[tuple[int, float], ...]
"""(first sample after a loss, seconds lost)."""


@dataclass(frozen=True, order=True)
class Event:
    sample: int
    marker: str
    code: str | None = field(default=None, compare=False)
    """For a flash whose marker says whether it was a target: which flash it was."""
    duration_s: float = field(default=0.0, compare=False)
    """0 where the file gives none."""
    stamp: float | None = field(default=None, compare=False, repr=False)
    """In its source's clock, where markers have stamps of their own."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Continuous EEG with its events."""

    samples: Array
    """(n, channels), microvolts."""
    channels: tuple[str, ...]
    sfreq: float
    events: tuple[Event, ...] = ()
    name: str = "recording"
    gaps: Gaps = ()
    synthetic: bool = False
    events_from: tuple[str, ...] = ()
    """The channels, streams and files that its events were read from."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The file's other channels, each with the reason."""
    recorded_at: float | None = None
    """The Unix time of its start, if its source says."""
    flashes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The items that each of a speller's flashes lit, if its source says."""

    def __post_init__(self) -> None:
        limits.check_format(len(self.channels), self.sfreq)
        if self.samples.ndim != 2 or self.samples.shape[1] != len(self.channels) or not len(self.samples):
            raise StreamGuardError(
                f"{self.name} has samples of shape {self.samples.shape}; expected (n > 0, {len(self.channels)})"
            )

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.sfreq

    def times(self) -> Array:
        """Seconds from the start for each sample, counting the gaps."""
        times = np.arange(len(self.samples)) / self.sfreq
        for sample, lost_s in self.gaps:
            times[sample:] += lost_s
        return times

    def markers(self) -> list[tuple[int, str]]:
        """What a stimulus program would send, with each one's sample: the events' markers and codes."""
        return [(e.sample, text) for e in self.events for text in (e.marker, e.code) if text is not None]

    def event_counts(self) -> dict[str, int]:
        return dict(sorted(Counter(event.marker for event in self.events).items()))

    @property
    def some_markers(self) -> str:
        """For a message that says what was found."""
        return ", ".join(list(self.event_counts())[:20]) or "no events"

    def crop(self, start: int, stop: int) -> Self:
        return replace(
            self,
            samples=self.samples[start:stop],
            events=tuple(replace(e, sample=e.sample - start) for e in self.events if start <= e.sample < stop),
            gaps=tuple((sample - start, lost_s) for sample, lost_s in self.gaps if start < sample < stop),
        )

    def fingerprint(self) -> str:
        """Equal for copies of a recording, whatever their file names."""
        return hashlib.sha256(np.ascontiguousarray(self.samples, dtype=np.float32).data).hexdigest()


def refuse_duplicates(names: Sequence[str], fingerprints: Sequence[str]) -> None:
    """A copy would put the same EEG on both sides of a split."""
    seen: dict[str, str] = {}
    for name, fingerprint in zip(names, fingerprints, strict=True):
        if fingerprint in seen:
            raise StreamGuardError(f"{name} is a duplicate of {seen[fingerprint]}; leave one of them out")
        seen[fingerprint] = name


def joined(parts: Sequence[Recording], name: str) -> Recording:
    """Runs of one format end to end, with a gap between them so that no epoch spans two."""
    starts = np.cumsum([0, *(len(part.samples) for part in parts)]).tolist()[:-1]
    placed = list(zip(starts, parts, strict=True))
    gaps = [(start + sample, lost_s) for start, part in placed for sample, lost_s in part.gaps]
    return replace(
        parts[0],
        samples=np.concatenate([part.samples for part in parts]),
        events=tuple(replace(e, sample=start + e.sample) for start, part in placed for e in part.events),
        gaps=tuple(sorted(gaps + [(start, 1.0) for start in starts[1:]])),
        name=name,
    )
