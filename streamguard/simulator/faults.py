"""Faults of amplifiers, clocks and marker sources, for testing an installation."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, limits
from streamguard.evaluation.truth import TrueFault
from streamguard.recordings.names import central
from streamguard.simulator import lifeless
from streamguard.simulator.script import Script, ScriptMarker

Fault = Callable[[Script, Array, TrueFault], None]
"""Edits the script, given which samples are sent while the fault lasts."""

FAULTS: dict[str, Fault] = {}
_DEFAULT_DURATION_S = 4.0
_CLOCK_RESET_S = 1000.0


def parse_fault(text: str, duration_s: float) -> TrueFault:
    """`NAME[@START[+SECONDS]]`; by default 4 s from the middle of the recording."""
    match = re.fullmatch(r"([a-z0-9-]+)(?:@(\d{1,9}(?:\.\d+)?)(?:\+(\d{1,9}(?:\.\d+)?))?)?", text)
    if not match or match[1] not in FAULTS:
        raise StreamGuardError(f"unknown fault {text!r}; write NAME[@START[+SECONDS]] with one of {', '.join(FAULTS)}")
    start = float(match[2] or duration_s / 2)
    if start >= duration_s:
        raise StreamGuardError(f"fault {text!r} starts after the recording's {duration_s:g} s")
    return TrueFault(name=match[1], start=start, end=start + float(match[3] or _DEFAULT_DURATION_S))


def apply_fault(script: Script, fault: TrueFault) -> None:
    during = (script.sent >= fault.start) & (script.sent < fault.end)
    if during.any():
        FAULTS[fault.name](script, during, fault)


def _fault(name: str) -> Callable[[Fault], Fault]:
    return lambda fault: FAULTS.setdefault(name, fault)


def _on_samples(name: str, change: Callable[[Array, Array], Array | float], one_channel: bool = False) -> None:
    """Register a fault that maps (samples, their times) to new values."""

    def fault(script: Script, during: Array, _: TrueFault) -> None:
        columns = [central(script.channels)] if one_channel else list(range(len(script.channels)))
        block = np.ix_(during, np.array(columns))
        script.samples[block] = change(script.samples[block], script.sent[during, None])

    FAULTS[name] = fault


_on_samples("nan", lambda x, t: np.nan, one_channel=True)
_on_samples("inf", lambda x, t: np.inf, one_channel=True)
_on_samples("huge", lambda x, t: 3e38, one_channel=True)
_on_samples("flat", lambda x, t: 0.0, one_channel=True)
_on_samples("railed", lambda x, t: 187_500.0, one_channel=True)
_on_samples("frozen", lambda x, t: x[0])
_on_samples("repeat", lambda x, t: x[np.arange(len(x)) % max(int((t < t[0] + 0.25).sum()), 1)])
_on_samples("unit", lambda x, t: x * 1e-6)
_on_samples("offset", lambda x, t: x - 183_000.0)
_on_samples("mains", lambda x, t: x + np.median(x.std(axis=0)) * np.sin(2 * np.pi * 50 * t))
_on_samples("swap", lambda x, t: x[:, ::-1])


def _on_signal(name: str, signal: lifeless.Signal) -> None:
    def fault(script: Script, during: Array, _: TrueFault) -> None:
        script.samples[during] = signal(lifeless.Source(script.samples, script.channels, script.sfreq, during))

    FAULTS[name] = fault


for _name, _signal in lifeless.SIGNALS.items():
    _on_signal(_name, _signal)


@_fault("gap")
def _gap(script: Script, during: Array, fault: TrueFault) -> None:
    script.keep(~during)


@_fault("loss")
def _loss(script: Script, during: Array, fault: TrueFault) -> None:
    """A packet of 50 ms goes missing each second."""
    script.keep(~during | ((script.sent - fault.start) % 1 >= 0.05))


@_fault("burst")
def _burst(script: Script, during: Array, fault: TrueFault) -> None:
    """Nine samples at a time, stamped on arrival."""
    rows = np.flatnonzero(during)
    last = np.minimum(rows[0] + (rows - rows[0]) // 9 * 9 + 8, rows[-1])
    script.stamps[rows], script.sent[rows] = script.stamps[last] - 1e-5 * (last - rows), script.sent[last]


@_fault("jitter")
def _jitter(script: Script, during: Array, fault: TrueFault) -> None:
    script.stamps[during] += np.random.default_rng(0).uniform(-0.003, 0.003, during.sum())


@_fault("backstep")
def _backstep(script: Script, during: Array, fault: TrueFault) -> None:
    script.stamps[during] -= 1.0


@_fault("clock-reset")
def _clock_reset(script: Script, during: Array, fault: TrueFault) -> None:
    """For good, and for the markers too."""
    script.stamps[script.sent >= fault.start] -= _CLOCK_RESET_S
    script.markers = [
        replace(marker, stamp=marker.stamp - _CLOCK_RESET_S) if marker.sent >= fault.start else marker
        for marker in script.markers
    ]


@_fault("rate")
def _rate(script: Script, during: Array, fault: TrueFault) -> None:
    """The whole stream runs 0.1% slower than it says."""
    script.stamps, script.sent = script.stamps * 1.001, script.sent * 1.001
    script.markers = [replace(m, sent=m.sent * 1.001, stamp=m.stamp * 1.001) for m in script.markers]


@_fault("buffered")
def _buffered(script: Script, during: Array, fault: TrueFault) -> None:
    """Samples keep their stamps but are sent two seconds late, until the source catches up."""
    script.sent[during] += 2.0
    script.sent = np.maximum.accumulate(script.sent)


@_fault("restart")
def _restart(script: Script, during: Array, fault: TrueFault) -> None:
    script.keep(~during)
    script.outages.append((fault.start, fault.end))


def _setting(name: str, attribute: str, value: object) -> None:
    """Register a fault that holds for the whole stream."""
    FAULTS[name] = lambda script, during, fault: setattr(script, attribute, value)


_setting("unix-stamps", "sample_clock", "unix")
_setting("ms-stamps", "sample_clock", "unix-ms")
_setting("marker-clock", "marker_clock", "unix")
_setting("marker-integer", "integer_markers", True)


def _on_markers(name: str, change: Callable[[ScriptMarker], list[ScriptMarker]]) -> None:
    def fault(script: Script, during: Array, span: TrueFault) -> None:
        script.markers = [
            new for old in script.markers for new in (change(old) if span.start <= old.sent < span.end else [old])
        ]

    FAULTS[name] = fault


_on_markers("marker-early", lambda m: [replace(m, sent=max(m.sent - 3, 0))])
_on_markers("marker-late", lambda m: [replace(m, sent=m.sent + 1)])
_on_markers("marker-duplicate", lambda m: [m, replace(m, sent=m.sent + 0.1)])
_on_markers("marker-held", lambda m: [replace(m, sent=m.sent + i / 60, stamp=m.stamp + i / 60) for i in range(20)])
_on_markers("marker-unknown", lambda m: [replace(m, value="unheard of"), m])
_on_markers("marker-bytes", lambda m: [replace(m, value=b"\xff\xfe\x80"), m])
_on_markers("marker-long", lambda m: [replace(m, value="x" * 10 * limits.MAX_MARKER_CHARS), m])
_on_markers("marker-flood", lambda m: [*(replace(m, value=f"noise {i}") for i in range(5000)), m])
