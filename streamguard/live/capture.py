"""Recording a stretch of a live stream, for `calibrate` and `doctor`."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pylsl

from streamguard.config import Config, StreamGuardError
from streamguard.config.units import microvolts_per
from streamguard.live.clock import Clock
from streamguard.live.streams import LSL_ERRORS, TIMEOUT_S, Overrides, choose, map_format, open_inlet, search
from streamguard.preprocessing.stream import Format
from streamguard.recordings import Array, Recording
from streamguard.recordings.stamped import find_gaps

_SILENCE_S = 5.0


@dataclass(frozen=True)
class Captured:
    recording: Recording
    stamps: Array
    format: Format
    clock_problem: str | None


def capture(
    name: str, config: Config, overrides: Overrides, duration_s: float, wait_s: float, advance: Callable[[float], None]
) -> Captured:
    """`advance` is told the seconds of signal in each chunk."""
    deadline = time.monotonic() + wait_s
    while (info := choose(found := search(), name, is_eeg=True)) is None:
        if time.monotonic() > deadline:
            others = ", ".join(sorted({repr(one.name()) for one in found})) or "none"
            raise StreamGuardError(
                f"no LSL stream is named {name!r} (found {others}); start the amplifier's program, "
                "and add --network if it runs on another machine"
            )
    values, stamps, count = [], [], 0
    clock = Clock(lambda: time.time() - pylsl.local_clock(), restamp=False)
    try:
        inlet, described = open_inlet(info)
        mapped = map_format(described, config, overrides)
        correction, wanted = inlet.time_correction(TIMEOUT_S), max(round(duration_s * mapped.sfreq), 1)
        inlet.open_stream(TIMEOUT_S)
        while count < wanted:
            chunk, times = inlet.pull_chunk(_SILENCE_S, min(1024, wanted - count), min_samples=1)
            if not len(times):
                raise StreamGuardError(f"stream {name!r} fell silent after {count / mapped.sfreq:.0f} s")
            values.append(chunk)
            aligned = clock.samples(chunk, times, pylsl.local_clock(), correction, mapped.sfreq, np.inf)
            stamps += [stretch.stamps for stretch in aligned]
            count += len(times)
            advance(len(times) / mapped.sfreq)
    except LSL_ERRORS as error:
        raise StreamGuardError(f"stream {name!r} was lost after {count} samples") from error
    samples, every = np.concatenate(values).astype(float) * microvolts_per(mapped.unit), np.concatenate(stamps)
    recording = Recording(
        samples, mapped.channels, mapped.sfreq, (), f"stream {name!r}", find_gaps(every, mapped.sfreq)
    )
    return Captured(recording, every, mapped, clock.problem)
