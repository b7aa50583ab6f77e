"""A thread for each inlet, which alone owns it: find, check, read, and start again when the stream is lost."""

import queue
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pylsl

from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.live.feed import Markers, Samples
from streamguard.live.lsl.streams import (
    LSL_ERRORS,
    TIMEOUT_S,
    AmbiguousStreamError,
    Described,
    choose,
    open_eeg,
    open_inlet,
    search,
)
from streamguard.preprocessing.epoching.stream import Format
from streamguard.recordings.markers import MarkerStream

_PULL_S = 0.1
_GATHER_S = 0.004
"""A source that sends sample by sample is read no more often than this."""
_LOOK_AGAIN_S = 2.0
_CORRECTION_S = 5.0


@dataclass(frozen=True)
class Link:
    """News of a reader's connection."""

    is_eeg: bool
    state: Literal["waiting", "ambiguous", "unfit", "connected", "lost"]
    detail: str
    format: Format | None = None


Delivery = Samples | Markers | Link | Bundle | None
"""None only wakes the engine."""


@dataclass
class Schedule:
    """When the engine will next have something to decide. Waking it for less costs more than the work itself."""

    longest_wait_s: float
    due_counts: Sequence[int] = ()
    """Counts of samples since the stream was connected, rising."""

    def wanted(self, count: int) -> int:
        return next((due - count for due in self.due_counts if due > count), 1)


class Reader(threading.Thread):
    def __init__(
        self,
        names: Callable[[Sequence[Any]], Sequence[str]],
        deliveries: "queue.Queue[Delivery]",
        stop: threading.Event,
        map_format: Callable[[Described], Format] | None,
        events: Sequence[str] = (),
        schedule: Schedule | None = None,
    ) -> None:
        """`names` is given the streams that were found, and the first that there is gets read.

        `map_format` is None for a marker stream, which has `events`.
        """
        stream, self._events = names(())[0], events
        super().__init__(name=f"lsl {stream}", daemon=True)
        self._names, self._deliveries, self._stopping, self._map_format = names, deliveries, stop, map_format
        self._schedule = schedule or Schedule(_PULL_S)
        self._is_eeg = map_format is not None
        self._what = f"{'EEG' if self._is_eeg else 'marker'} stream {stream!r}"

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._connect()
            except StreamGuardError as error:
                state: Literal["ambiguous", "unfit"] = (
                    "ambiguous" if isinstance(error, AmbiguousStreamError) else "unfit"
                )
                self._put(Link(self._is_eeg, state, str(error)))
                self._stopping.wait(0.5)
            except LSL_ERRORS:
                self._put(Link(self._is_eeg, "lost", f"lost the {self._what}; waiting for it"))
            except Exception as error:  # A reader that died would leave the guard waiting for ever.
                self._put(Link(self._is_eeg, "lost", f"reading the {self._what} failed: {error!r:.200}"))
                self._stopping.wait(0.5)

    def _connect(self) -> None:
        found = search()
        info = choose(found, self._names(found), self._is_eeg)
        if info is None:
            others = ", ".join(sorted({repr(one.name()) for one in found})[:8])
            seen = f"; there is {others}" if others else ""
            self._put(Link(self._is_eeg, "waiting", f"waiting for the {self._what}{seen}"))
            return
        inlet, described = open_eeg(info) if self._is_eeg else open_inlet(info)
        try:
            mapped = self._map_format(described) if self._map_format else None
            # The first estimate takes a while, so it is made before samples can pile up.
            correction = inlet.time_correction(TIMEOUT_S)
            inlet.open_stream(TIMEOUT_S)
            self._put(Link(self._is_eeg, "connected", f"reading the {self._what}", mapped))
            self._read(inlet, info, correction, MarkerStream(described.labels, described.sfreq, self._events))
        finally:
            inlet.close_stream()

    def _read(self, inlet: Any, info: Any, correction: float, decode: MarkerStream) -> None:
        corrected = heard = pylsl.local_clock()
        count = 0
        most = int(min(max(info.nominal_srate(), 256), 2048))
        while not self._stopping.is_set():
            wanted = min(self._schedule.wanted(count), most)
            values, stamps = inlet.pull_chunk(self._schedule.longest_wait_s, most, min_samples=wanted)
            count += len(stamps)
            now = pylsl.local_clock()
            if len(stamps):
                heard = now
                if self._is_eeg:
                    self._put(Samples(values, stamps, now, correction))
                    if len(stamps) < 2 * _GATHER_S * info.nominal_srate():
                        self._stopping.wait(_GATHER_S)
                elif marks := decode(values.tolist(), stamps):
                    self._put(Markers([text for text, _ in marks], [stamp for _, stamp in marks], now, correction))
            elif self._is_eeg and now - heard > _LOOK_AGAIN_S:
                # A frozen outlet keeps its connection, so a successor has to be looked for.
                others = [one for one in search() if one.uid() != info.uid()]
                heard, successor = now, choose(others, self._names(others), True)
                if successor is not None:
                    self._put(Link(True, "lost", f"the {self._what} fell silent, and another has its name"))
                    return
            if now - corrected > _CORRECTION_S:
                corrected, correction = now, inlet.time_correction(TIMEOUT_S)

    def _put(self, delivery: Delivery) -> None:
        """When the queue is full the reader waits, and liblsl's own bounded buffer takes up the slack."""
        while not self._stopping.is_set():
            try:
                self._deliveries.put(delivery, timeout=_PULL_S)
            except queue.Full:
                continue
            return
