"""Finding LSL streams and reading what they say about themselves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeoutError

from streamguard.config import Config, StreamGuardError, limits
from streamguard.config.units import is_unstated, is_voltage, microvolts_per, plain_unit
from streamguard.live.lsl.lsl_config import search_s
from streamguard.preprocessing.epoching.stream import Format
from streamguard.preprocessing.path.channels import match_channels
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.recordings.markers import trigger_columns
from streamguard.recordings.names import EEG_TYPES, numbered
from streamguard.recordings.scaling import are_counts, scaling_factor

LSL_ERRORS = (LostError, LslTimeoutError)
TIMEOUT_S = 2.0
_BUFFER_VALUES = 20_000_000
_TELLING_SAMPLES = 32


@dataclass(frozen=True)
class Described:
    name: str
    type: str
    source_id: str
    host: str
    sfreq: float
    is_text: bool
    labels: tuple[str, ...]
    units: tuple[str, ...]
    kinds: tuple[str, ...] = ()
    scales: tuple[float, ...] = ()


@dataclass(frozen=True)
class Overrides:
    """What the user says of a stream that describes itself wrongly or not at all."""

    channels: tuple[str, ...] | None = None
    sfreq: float | None = None
    unit: str | None = None
    events: tuple[str, ...] = ()

    def event_channels(self, config: Config) -> tuple[str, ...]:
        return self.events or config.source.events


class AmbiguousStreamError(StreamGuardError):
    pass


def search(wait_s: float = 0.0) -> list[Any]:
    """Every stream. It listens for the whole time, since the first answer may not be the only one."""
    return list(pylsl.resolve_streams(max(wait_s, search_s())))


def marker_names(stream: str, given: str | None, found: Sequence[Any] = ()) -> tuple[str, ...]:
    """The defaults are ours, Brain Products' and mne-lsl's. If `stream` is a source id, they also go by its name."""
    names = dict.fromkeys([stream, *(info.name() for info in found if info.source_id() == stream)])
    return (
        (given,) if given else tuple(f"{name}-{end}" for name in names for end in ("markers", "Markers", "annotations"))
    )


def hears_triggers(is_named: bool, markers: str | None, has_marker_stream: bool) -> bool:
    """A trigger channel that nobody has named may mean anything, so it serves only for want of a marker stream."""
    return is_named or not (markers or has_marker_stream)


def choose(found: Sequence[Any], name: str | Sequence[str], is_eeg: bool) -> Any | None:
    """The one stream with this name or source id, or with the first of these that there is."""
    if not isinstance(name, str):
        return next((info for one in name if (info := choose(found, one, is_eeg)) is not None), None)
    named = [info for info in found if name in (info.name(), info.source_id())]
    # Some devices give their EEG, accelerometer and marker streams one name.
    fitting = [info for info in named if (info.type().lower() in EEG_TYPES if is_eeg else not info.nominal_srate())]
    named = fitting or [info for info in named if info.nominal_srate() and is_eeg] or named
    if len(named) > 1:
        choices = "; ".join(f"source id {info.source_id()!r} on {info.hostname()}" for info in named)
        raise AmbiguousStreamError(
            f"{len(named)} streams are named {name!r} ({choices}); close the leftover, or give a source id as the name"
        )
    return named[0] if named else None


def open_inlet(info: Any) -> tuple[Any, Described]:
    """An inlet that is not yet subscribed. Its stamps are raw, and it reports a lost outlet instead of waiting."""
    values_a_second = max(info.nominal_srate() * info.channel_count(), 1)
    buffer_s = int(min(max(_BUFFER_VALUES / values_a_second, 2), 360))
    inlet = pylsl.StreamInlet(info, max_buflen=buffer_s, recover=False, as_numpy=True)
    # Without this call, the first pull fetches the description with no time limit.
    full = inlet.info(TIMEOUT_S)
    labels, units, kinds, scales = [], [], [], []
    entry = full.desc().child("channels").child("channel")
    for spare in numbered(min(info.channel_count(), limits.MAX_CHANNELS + 1)):
        labels.append(_text(entry, "label") or _text(entry, "name") or spare)
        units.append(_text(entry, "unit"))
        kinds.append(_text(entry, "type"))
        scales.append(scaling_factor(_text(entry, "scaling_factor")))
        entry = entry.next_sibling("channel")
    is_text = info.channel_format() == pylsl.cf_string
    described = Described(
        info.name(),
        info.type(),
        info.source_id(),
        info.hostname(),
        info.nominal_srate(),
        is_text,
        (*labels,),
        (*units,),
        (*kinds,),
        (*scales,),
    )
    return inlet, described


def open_eeg(info: Any) -> tuple[Any, Described]:
    """As `open_inlet`. Floats with a `scaling_factor` may be counts or scaled already, which only samples can tell."""
    inlet, described = open_inlet(info)
    if set(described.scales) - {1.0} and info.channel_format() in (pylsl.cf_float32, pylsl.cf_double64):
        values, _ = inlet.pull_chunk(TIMEOUT_S, _TELLING_SAMPLES)
        if not np.any(values):
            raise LslTimeoutError("no samples to judge the scaling_factor by")
        scales = [scale if are_counts(values[:, at]) else 1.0 for at, scale in enumerate(described.scales)]
        described = replace(described, scales=tuple(scales))
    return inlet, described


def _text(entry: Any, key: str) -> str:
    try:
        return str(entry.child_value(key)).strip()
    except UnicodeDecodeError as error:  # A micro sign from a Windows program.
        return error.object.decode("cp1252", "replace").strip()


def map_format(stream: Described, config: Config, overrides: Overrides) -> Format:
    """How to read this stream for this guard, or why that cannot be done."""
    if stream.is_text:
        raise StreamGuardError(f"stream {stream.name!r} carries text, not EEG")
    channels, sfreq = overrides.channels or stream.labels, overrides.sfreq or stream.sfreq
    try:
        limits.check_format(len(stream.labels), sfreq)
        if len(channels) != len(stream.labels):
            raise StreamGuardError(f"--channels gives {len(channels)} names for its {len(stream.labels)} channels")
        picks = match_channels(config.signal.channels, channels)
        match_channels(config.signal.reference_channels, channels)
        _ = SignalPath(config.signal, sfreq).filter.memory  # Either raises if the rate does not suit the guard.
    except StreamGuardError as error:
        hint = " (--channels names them in order)" if channels == numbered(len(channels)) else ""
        raise StreamGuardError(f"stream {stream.name!r}: {error}{hint}") from error
    units = sorted(
        {overrides.unit or ("uV" if is_unstated(stream.units[pick]) else stream.units[pick]) for pick in picks}
    )
    if not all(map(is_voltage, units)) or len(set(map(microvolts_per, units))) > 1:
        raise StreamGuardError(
            f"stream {stream.name!r} gives its unit as {', '.join(units)}; say V, mV, uV or nV with --unit"
        )
    triggers = trigger_columns(channels, stream.kinds or [""] * len(channels), overrides.event_channels(config))
    scales = stream.scales if set(stream.scales) - {1.0} and not overrides.unit else ()
    return Format(channels, sfreq, plain_unit(units[0]), tuple(one for one in triggers if one not in picks), scales)
