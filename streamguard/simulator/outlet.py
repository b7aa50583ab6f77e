"""Playing a script over LSL, as an amplifier and a stimulus program would."""

import os
import threading
import time
from collections.abc import Callable
from typing import Any

import pylsl

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.live.lsl import unix_time
from streamguard.simulator.script import Script, in_clock
from streamguard.simulator.sealing import MarkerSealer

_PERIOD_S = 0.02
_MARKER_WAIT_S = 3.0
_LINGER_S = 1.5
"""A consumer loses what it has buffered when an outlet closes."""


class Player:
    def __init__(
        self, script: Script, name: str, speed: float, stop: threading.Event | None = None, key: bytes | None = None
    ) -> None:
        if not 0 < speed <= 10_000:
            raise StreamGuardError(f"--speed is {speed:g}; expected more than 0 and at most 10000")
        if not name:
            raise StreamGuardError("--name is empty")
        if script.integer_markers and key:
            raise StreamGuardError("sealed markers are text, so the marker-integer fault takes no --key")
        if script.integer_markers and (odd := [m.value for m in script.markers if not m.value.isdigit()]):
            raise StreamGuardError(f"the marker-integer fault needs numeric markers, not {odd[0]!r}")
        self._script, self._name, self._speed, self._stop = script, name, speed, stop or threading.Event()
        self._wire = MarkerSealer(script, key)
        self._eeg: Any = self._eeg_outlet()
        kind = pylsl.cf_int32 if script.integer_markers else pylsl.cf_string
        info = pylsl.StreamInfo(f"{name}-markers", "Markers", 1, 0, kind, f"{name}-markers-{os.getpid()}")
        self._markers = pylsl.StreamOutlet(info)

    def wait_for_consumer(self) -> None:
        """LSL keeps nothing for a consumer who comes later."""
        while not self._stop.is_set() and not self._eeg.wait_for_consumers(0.2):
            pass
        deadline = time.monotonic() + _MARKER_WAIT_S
        while not self._stop.is_set() and time.monotonic() < deadline and not self._markers.wait_for_consumers(0.2):
            pass

    def play(
        self,
        started: Callable[[float], None],
        advance: Callable[[float], None] = lambda _: None,
        sent: Callable[[], None] = lambda: None,
    ) -> None:
        """`started` gets the stream's clock at the recording's start, `advance` each step, and `sent` the end."""
        script, origin = self._script, pylsl.local_clock()
        unix_origin = origin + unix_time.unix_origin()
        started(script.origin(origin, unix_origin))
        period_s = min(_PERIOD_S * max(self._speed, 1), 0.5)
        for chunk in script.chunks(period_s):
            if self._stop.wait(max(origin + chunk.sent / self._speed - pylsl.local_clock(), 0)):
                return
            for marker in chunk.markers:
                stamp = in_clock(script.marker_clock, marker.stamp, origin, unix_origin)
                self._markers.push_sample(
                    [int(marker.value) if script.integer_markers else self._wire(marker, stamp)], stamp
                )
            self._send(chunk.samples, in_clock(script.sample_clock, chunk.stamps, origin, unix_origin), chunk.sent)
            advance(period_s)
        sent()
        self._stop.wait(_LINGER_S * (1 if self._speed <= 1 else 2))

    def _send(self, samples: Array, stamps: Array, position: float) -> None:
        if len(stamps):
            self._eeg = self._eeg or self._eeg_outlet()
            self._eeg.push_chunk(samples, stamps.tolist())
        elif any(start <= position < end for start, end in self._script.outages):
            self._eeg = None

    def _eeg_outlet(self) -> Any:
        script, source_id = self._script, f"{self._name}-{os.getpid()}"
        # Doubles, so that the guard gets the very samples that `replay` would give it.
        info = pylsl.StreamInfo(self._name, "EEG", len(script.channels), script.sfreq, pylsl.cf_double64, source_id)
        info.set_channel_labels(list(script.channels))
        info.set_channel_units("microvolts")
        info.set_channel_types("EEG")
        return pylsl.StreamOutlet(info)
