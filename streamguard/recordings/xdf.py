"""XDF, as LabRecorder writes it."""

import gzip
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.config.settings import SourceSettings
from streamguard.recordings import dates, xdf_chunks
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.markers import MarkerStream
from streamguard.recordings.names import EEG_TYPES, is_trigger, numbered
from streamguard.recordings.placing import placed
from streamguard.recordings.recording import Event
from streamguard.recordings.scaling import are_counts, scaling_factor
from streamguard.recordings.stamped import smoothed, tamed, timing


def read_xdf(path: Path, source: SourceSettings) -> Contents:
    content = path.read_bytes()
    streams, header = xdf_chunks.load(
        gzip.decompress(content) if path.suffix.lower() == ".xdfz" else content, str(path)
    )
    eeg = _choose(streams, source.stream)
    _warn_if_short(eeg, path)
    times = tamed(np.asarray(eeg["time_stamps"], dtype=float), _rate(eeg), str(path))
    sfreq, gaps = timing(times, _rate(eeg), source.rate_hz, str(path))
    columns = _columns(eeg, source, path)
    events: dict[str, list[Event]] = {}
    for stream in streams:
        name, labels = _field(stream["info"], "name"), _labels(stream)
        named = [one for one in source.events if one in (name, *labels)]
        if stream is not eeg and (named or _is_markers(stream)):
            marks = MarkerStream(labels, _rate(stream), named)(stream["time_series"], stream["time_stamps"])
            events.setdefault(name, []).extend(
                placed(
                    [(Event(0, text), at) for text, at in marks],
                    smoothed(times, gaps),
                    f"markers of {name!r} in {path}",
                )
            )
            events |= {one: [] for one in named if one != name}
    recorded_at = dates.from_text(_field(header and header["info"], "datetime")) or dates.from_unix(float(times[0]))
    return Contents(str(path), columns, sfreq, gaps, events, recorded_at=recorded_at)


def _columns(eeg: Any, source: SourceSettings, path: Path) -> list[Column]:
    values, columns, unscaled = np.asarray(eeg["time_series"]), [], []
    for at, (label, entry) in enumerate(zip(_labels(eeg), _channels(eeg), strict=True)):
        kind, factor = _field(entry, "type"), scaling_factor(_field(entry, "scaling_factor"))
        # `--unit` is the unit of the stored numbers, and a trigger's codes have no size.
        if source.unit or is_trigger(label, kind):
            factor = 1.0
        elif factor != 1 and not are_counts(values[:, at]):
            unscaled += [] if are_counts(values[:, at] / factor, tolerance=0.05) else [label]
            factor = 1.0
        columns.append(Column(label, partial(_scaled, values, at, factor), kind, _field(entry, "unit")))
    if unscaled:
        message = f"{unscaled[0]} has a scaling_factor, but holds no whole counts, so it is taken to be scaled already"
        warnings.warn(f"{path}: {message}. --unit says otherwise", StreamGuardWarning, stacklevel=2)
    return columns


def _warn_if_short(stream: Any, path: Path) -> None:
    stated, found = _field(stream.get("footer", {}).get("info"), "sample_count"), len(stream["time_stamps"])
    if stated.isdecimal() and found < int(stated) - 1:
        warnings.warn(
            f"{path} holds only {found} of the {stated} samples that it lists", StreamGuardWarning, stacklevel=2
        )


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


def _scaled(values: Array, column: int, factor: float) -> Array:
    return values[:, column] if factor == 1 else values[:, column].astype(float) * factor
