"""XDF, as LabRecorder writes it."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.config.settings import SourceSettings
from streamguard.config.units import is_voltage, microvolts_per
from streamguard.recordings.names import is_eeg, marker_text, numbered
from streamguard.recordings.recording import Array, Event, Recording
from streamguard.recordings.stamped import find_gaps, in_microvolts, rate_from


def read_xdf(path: Path, source: SourceSettings) -> Recording:
    logging.getLogger("pyxdf").setLevel(logging.ERROR)
    streams, _ = pyxdf.load_xdf(path)
    eeg = _choose(streams, source.stream)
    times = np.asarray(eeg["time_stamps"], dtype=float)
    sfreq = source.rate_hz or float(_field(eeg["info"], "nominal_srate")) or rate_from(times)
    measured = float(eeg["info"]["effective_srate"])
    if measured and abs(measured / sfreq - 1) > 0.02:
        warnings.warn(
            f"{path} is nominally {sfreq:g} Hz but its timestamps give {measured:.1f} Hz; "
            "if that is the true rate, state it with --rate",
            StreamGuardWarning,
            stacklevel=2,
        )
    described = _channels(eeg)
    labels = [_field(entry, "label") or _field(entry, "name") for entry in described]
    labels = [label or spare for label, spare in zip(labels, numbered(len(labels)), strict=True)]
    picks = [i for i, entry in enumerate(described) if is_eeg(labels[i], _field(entry, "type"))]
    if not picks:
        raise StreamGuardError(f"no EEG channel among {', '.join(labels[:12])}")
    samples = np.asarray(eeg["time_series"], dtype=float)[:, picks]
    units = [_field(described[i], "unit") for i in picks]
    if not source.unit and all(map(is_voltage, units)):
        samples = samples * [microvolts_per(unit) for unit in units]
    else:
        samples = in_microvolts(samples, source.unit)
    events = [event for stream in streams if _is_markers(stream) for event in _events(stream, times, path)]
    channels = tuple(labels[i] for i in picks)
    return Recording(samples, channels, sfreq, tuple(sorted(events)), str(path), find_gaps(times, sfreq))


def _field(node: Any, key: str) -> str:
    return str((node.get(key) or [""])[0] or "").strip() if node else ""


def _channels(stream: Any) -> list[Any]:
    count = int(_field(stream["info"], "channel_count"))
    try:
        entries = list(stream["info"]["desc"][0]["channels"][0]["channel"])
    except (KeyError, IndexError, TypeError):
        entries = []
    return (entries + [None] * count)[:count]


def _is_markers(stream: Any) -> bool:
    info = stream["info"]
    irregular = float(_field(info, "nominal_srate")) == 0
    typed = any(word in _field(info, "type").lower() for word in ("marker", "event", "trigger"))
    return (typed and irregular) or (_field(info, "channel_format") == "string" and (typed or irregular))


def _choose(streams: list[Any], wanted: str | None) -> Any:
    usable = [
        stream
        for stream in streams
        if len(stream["time_stamps"]) and _field(stream["info"], "channel_format") != "string"
    ]
    typed = [stream for stream in usable if _field(stream["info"], "type").lower() in ("eeg", "exg")]
    named = [s for s in usable if wanted in (_field(s["info"], "name"), str(s["info"]["stream_id"]))]
    matches = ([s for s in named if any(s is t for t in typed)] or named) if wanted else typed
    if len(matches) == 1:
        return matches[0]
    listing = "; ".join(
        f"{s['info']['stream_id']}: {_field(s['info'], 'name')!r} (type {_field(s['info'], 'type')!r}, "
        f"{len(s['time_stamps'])} samples)"
        for s in matches or streams
    )
    problem = "several EEG streams" if matches else "no EEG stream with samples"
    if wanted:
        problem += f" called {wanted!r}"
    raise StreamGuardError(f"{problem}; choose one by name or id with --stream. Found {listing or 'none'}")


def _events(stream: Any, times: Array, path: Path) -> list[Event]:
    stamps = np.asarray(stream["time_stamps"], dtype=float)
    outside = int(((stamps < times.min() - 1) | (stamps > times.max() + 1)).sum())
    if outside and outside == len(stamps):
        warnings.warn(
            f"{path}: all markers of {_field(stream['info'], 'name')!r} lie outside the EEG's time span and are "
            "left out; were the two streams stamped by different clocks?",
            StreamGuardWarning,
            stacklevel=2,
        )
        return []
    order = np.argsort(times, kind="stable")
    nearest = order[np.round(np.interp(stamps, times[order], np.arange(len(times)))).astype(int)]
    return [Event(int(at), marker_text(row[0])) for at, row in zip(nearest, stream["time_series"], strict=True)]
