"""XDF, as LabRecorder writes it."""

import gzip
import logging
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.config.settings import SourceSettings
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.markers import MarkerStream
from streamguard.recordings.names import EEG_TYPES, numbered
from streamguard.recordings.recording import Event
from streamguard.recordings.stamped import smoothed, timing


def read_xdf(path: Path, source: SourceSettings) -> Contents:
    logging.getLogger("pyxdf").setLevel(logging.ERROR)
    # pyxdf's own smoothing hides short dropouts, and moves markers.
    with gzip.open(path) if path.suffix.lower() == ".xdfz" else path.open("rb") as file:
        streams, _ = pyxdf.load_xdf(file, dejitter_timestamps=False)
    eeg = _choose(streams, source.stream)
    times, values = np.asarray(eeg["time_stamps"], dtype=float), np.asarray(eeg["time_series"])
    sfreq, gaps = timing(times, _rate(eeg), source.rate_hz, str(path))
    columns = [
        Column(label, partial(np.take, values, at, axis=1), _field(entry, "type"), _field(entry, "unit"))
        for at, (label, entry) in enumerate(zip(_labels(eeg), _channels(eeg), strict=True))
    ]
    events: dict[str, list[Event]] = {}
    for stream in streams:
        name, labels = _field(stream["info"], "name"), _labels(stream)
        named = [one for one in source.events if one in (name, *labels)]
        if stream is not eeg and (named or _is_markers(stream)):
            marks = MarkerStream(labels, _rate(stream), named)(stream["time_series"], stream["time_stamps"])
            events.setdefault(name, []).extend(
                _placed(marks, smoothed(times, gaps), f"{path}: all markers of {name!r}")
            )
            events |= {one: [] for one in named if one != name}
    return Contents(str(path), columns, sfreq, gaps, events)


def _rate(stream: Any) -> float:
    return float(_field(stream["info"], "nominal_srate"))


def _labels(stream: Any) -> list[str]:
    labels = [_field(entry, "label") or _field(entry, "name") for entry in _channels(stream)]
    return [label or spare for label, spare in zip(labels, numbered(len(labels)), strict=True)]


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
    typed = any(word in _field(info, "type").lower() for word in ("marker", "event", "trigger", "annotation", "stim"))
    return typed or (_field(info, "channel_format") == "string" and not _rate(stream))


def _choose(streams: list[Any], wanted: str | None) -> Any:
    usable = [
        stream
        for stream in streams
        if len(stream["time_stamps"]) and _field(stream["info"], "channel_format") != "string"
    ]
    typed = [stream for stream in usable if _field(stream["info"], "type").lower() in EEG_TYPES]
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


def _placed(marks: list[tuple[str, float]], times: Array, what: str) -> list[Event]:
    """At the nearest sample. Those from before or after the EEG are left out."""
    inside = [(text, stamp) for text, stamp in marks if times.min() - 1 <= stamp <= times.max() + 1]
    if marks and not inside:
        warnings.warn(
            f"{what} lie outside the EEG's time span and are left out; "
            "were the two streams stamped by different clocks?",
            StreamGuardWarning,
            stacklevel=2,
        )
    order = np.argsort(times, kind="stable")
    nearest = np.interp([stamp for _, stamp in inside], times[order], np.arange(len(times))).round().astype(int)
    return [Event(int(order[at]), text) for at, (text, _) in zip(nearest, inside, strict=True)]
