"""Recording a stretch of a live stream with its cues, for `calibrate`, `verify` and `doctor`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pylsl

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.config.units import microvolts_per
from streamguard.live.clock import Clock
from streamguard.live.lsl.streams import (
    LSL_ERRORS,
    TIMEOUT_S,
    Overrides,
    choose,
    hears_triggers,
    map_format,
    marker_names,
    open_eeg,
    open_inlet,
    search,
)
from streamguard.live.lsl.unix_time import unix_origin
from streamguard.recordings import Event, Recording
from streamguard.recordings.electrodes import electrodes_among
from streamguard.recordings.markers import MarkerStream, Triggers
from streamguard.recordings.placing import placed
from streamguard.recordings.stamped import find_gaps

_SILENCE_S = 5.0

Mark = tuple[str, float]
"""A marker, and its time in the samples' clock."""


@dataclass(frozen=True)
class Piece:
    samples: Array
    """In microvolts."""
    stamps: Array
    marks: list[Mark]


def _awaited(name: str, wait_s: float) -> tuple[Any, list[Any]]:
    """The EEG stream, and all that were found with it."""
    deadline = time.monotonic() + wait_s
    while (info := choose(found := search(), name, is_eeg=True)) is None:
        if time.monotonic() > deadline:
            others = ", ".join(sorted({repr(one.name()) for one in found})) or "none"
            raise StreamGuardError(
                f"no LSL stream is named {name!r} (found {others}); start the amplifier's program, "
                "and add --network if it runs on another machine"
            )
    return info, found


def eeg_channels(name: str, overrides: Overrides, wait_s: float) -> list[str]:
    """Of a stream that no guard has been made for yet."""
    try:
        _, described = open_inlet(_awaited(name, wait_s)[0])
    except LSL_ERRORS as error:
        raise StreamGuardError(f"stream {name!r} does not answer") from error
    return electrodes_among(overrides.channels or described.labels, described.kinds)


class Capture:
    """Opens the streams. Cues come as for a running guard, unless `listens` is false."""

    def __init__(
        self,
        name: str,
        config: Config,
        overrides: Overrides,
        wait_s: float,
        markers: str | None = None,
        listens: bool = True,
    ) -> None:
        self._name = name
        info, found = _awaited(name, wait_s)
        self.clock = Clock(unix_origin, restamp=False)
        self._pieces: list[Piece] = []
        self._began_at = time.time()
        self.sent: list[Mark] = []
        """Each marker with the stamp that its sender gave it."""
        self._markers: Any = None
        self.cue_source: str | None = None
        names, events = marker_names(name, markers, found), overrides.event_channels(config)
        try:
            self._inlet, described = open_eeg(info)
            self.format = map_format(described, config, overrides)
            self._correction = self._inlet.time_correction(TIMEOUT_S)
            if listens and (info := choose(found, names, is_eeg=False) or choose(search(), names, is_eeg=False)):
                self._markers, described = open_inlet(info)
                self._decode, self.cue_source = (
                    MarkerStream(described.labels, described.sfreq, events),
                    repr(info.name()),
                )
                self._marker_correction = self._markers.time_correction(TIMEOUT_S)
                self._markers.open_stream(TIMEOUT_S)
        except LSL_ERRORS as error:
            raise StreamGuardError(f"stream {name!r} or its markers do not answer") from error
        hears = listens and hears_triggers(bool(events), markers, self._markers is not None)
        self._triggers = Triggers(self.format.channels, self.format.triggers if hears else ())
        if self._triggers.labels:
            self.cue_source = f"the trigger channel {', '.join(self._triggers.labels.values())}"

    def pieces(self, duration_s: float, prompts: Callable[[float], list[Mark]] | None = None) -> Iterator[Piece]:
        """`prompts` is told the newest sample's time, and gives cues of its own."""
        sfreq, count = self.format.sfreq, 0
        wanted = max(round(duration_s * sfreq), 1)
        try:
            self._inlet.open_stream(TIMEOUT_S)
            while count < wanted:
                chunk, times = self._inlet.pull_chunk(_SILENCE_S, min(1024, wanted - count), min_samples=1)
                if not len(times):
                    raise StreamGuardError(f"stream {self._name!r} fell silent after {count / sfreq:.0f} s")
                count, now = count + len(times), pylsl.local_clock()
                (aligned,) = self.clock.samples(chunk, times, now, self._correction, sfreq, np.inf)
                marks = self._marks(now) + (prompts(float(aligned.stamps[-1])) if prompts else [])
                triggers = [(text, float(aligned.stamps[row])) for row, text in self._triggers(chunk)]
                marks += triggers
                self.sent += triggers
                self._pieces.append(
                    Piece(
                        chunk.astype(float) * microvolts_per(self.format.unit) * (self.format.scales or 1),
                        aligned.stamps,
                        marks,
                    )
                )
                yield self._pieces[-1]
        except LSL_ERRORS as error:
            raise StreamGuardError(f"stream {self._name!r} was lost after {count / sfreq:.0f} s") from error

    def take(self, duration_s: float, advance: Callable[[float], None] = lambda seconds: None) -> Recording:
        for piece in self.pieces(duration_s):
            advance(len(piece.stamps) / self.format.sfreq)
        return self.recording()

    @property
    def has_samples(self) -> bool:
        return bool(self._pieces)

    @property
    def stamps(self) -> Array:
        return np.concatenate([piece.stamps for piece in self._pieces])

    @property
    def marks(self) -> list[Mark]:
        return [mark for piece in self._pieces for mark in piece.marks]

    def recording(self) -> Recording:
        """All that has been read."""
        stamps, (channels, sfreq) = self.stamps, (self.format.channels, self.format.sfreq)
        gaps = find_gaps(stamps, sfreq)
        marks = [(Event(0, text), at) for text, at in self.marks if stamps[0] <= at <= stamps[-1]]
        events = tuple(sorted(placed(marks, stamps, "markers")))
        samples = np.concatenate([piece.samples for piece in self._pieces])
        return Recording(samples, channels, sfreq, events, f"stream {self._name!r}", gaps, recorded_at=self._began_at)

    def _marks(self, now: float) -> list[Mark]:
        try:
            values, stamps = self._markers.pull_chunk(0.0) if self._markers else ([], [])
        except LSL_ERRORS:  # A stimulus program may end before the recording does.
            values, stamps, self._markers = [], [], None
        sent = self._decode(values, stamps) if len(stamps) else []
        self.sent += sent
        return [(text, self.clock.marker(stamp, now, self._marker_correction).time) for text, stamp in sent]
