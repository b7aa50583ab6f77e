"""From a file's channels to a Recording: which are EEG, which hold events, and in what unit."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, StreamGuardWarning, limits
from streamguard.config.settings import SourceSettings
from streamguard.config.units import is_unstated, is_voltage, microvolts_per
from streamguard.recordings import electrodes, names
from streamguard.recordings.markers import codes_in, cue_name, levels, onsets, trigger_columns
from streamguard.recordings.recording import MARKED_BAD, Event, Gaps, Recording

_FLASH = re.compile(r"(stimulus|flash)?[ _]?code", re.IGNORECASE)
_TARGET = re.compile(r"(is[ _]?)?target|stimulus[ _]?type", re.IGNORECASE)
_RESTING_SHARE = 0.8
_LONGEST_PULSE_S = 0.5


@dataclass(frozen=True)
class Column:
    label: str
    numbers: Callable[[], Array]
    """As stored. They are read only if needed, and may raise if they are no numbers."""
    kind: str = ""
    unit: str = ""
    is_bad: bool = False
    texts: Callable[[], Array] | None = None
    """For a table: each cell as a marker, and empty for none."""


@dataclass(frozen=True)
class Contents:
    """What a reader found."""

    name: str
    columns: Sequence[Column]
    sfreq: float
    gaps: Gaps = ()
    events: Mapping[str, Sequence[Event]] = field(default_factory=dict)
    """Those that are in no column, by where they come from."""
    is_typed: bool = False
    """Whether someone chose the channels' kinds, so that an unknown name with the kind EEG is believed."""
    synthetic: bool = False
    recorded_at: float | None = None
    flashes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


def assemble(contents: Contents, source: SourceSettings, needed: Sequence[str]) -> Recording:
    """`needed` are a guard's channels, which are EEG however they are called."""
    columns, labels = contents.columns, [one.label for one in contents.columns]
    triggers = trigger_columns(labels, [one.kind for one in columns], source.events)
    known = {name.casefold() for name in (*labels, *contents.events)}
    if strays := [name for name in source.events if name.casefold() not in known]:
        raise StreamGuardError(f"--events names {strays[0]!r}, which is not among {', '.join(labels[:40])}")
    flashes = [at for rule in (_FLASH, _TARGET) for at, label in enumerate(labels) if rule.fullmatch(label)]
    flashes = flashes if len(flashes) == 2 and _TARGET.fullmatch(labels[flashes[1]]) else []
    triggers = [at for at in triggers if at not in flashes]
    events = dict(contents.events) | _column_events([columns[at] for at in triggers], contents)
    if flashes:
        events[" and ".join(labels[at] for at in flashes)] = _flashes(*(columns[at] for at in flashes))
    others = [one for at, one in enumerate(columns) if at not in triggers + flashes]
    reasons = list(_reasons(others, contents, source.keep, needed))
    eeg = [one for one, reason in zip(others, reasons, strict=True) if not reason]
    if not eeg:
        raise StreamGuardError(f"no EEG channel among {', '.join(labels[:12])}; name it under `keep` in [source]")
    limits.check_format(len(eeg), contents.sfreq)
    samples = _in_microvolts(eeg, source.unit, contents.name)
    # A cue that two sources report is one cue.
    seen: set[Event] = set()
    merged: list[Event] = []
    for origin, found in events.items():
        inside = [one for one in found if 0 <= one.sample < len(samples)]
        if n_outside := len(found) - len(inside):
            message = f"{n_outside} of the {len(found)} events of {origin} lie outside the recording, and are left out"
            warnings.warn(f"{contents.name}: {message}", StreamGuardWarning, stacklevel=2)
        merged += [one for one in inside if one not in seen]
        seen.update(inside)
    return Recording(
        samples,
        tuple(one.label for one in eeg),
        contents.sfreq,
        tuple(sorted(merged)),
        contents.name,
        contents.gaps,
        contents.synthetic,
        events_from=tuple(origin for origin, found in events.items() if found),
        left_out={one.label: reason for one, reason in zip(others, reasons, strict=True) if reason and one.label},
        recorded_at=contents.recorded_at,
        flashes=contents.flashes,
    )


def _reasons(
    columns: Sequence[Column], contents: Contents, keep: Sequence[str], needed: Sequence[str]
) -> Iterator[str]:
    """Why each is left out; empty for EEG."""
    kept, wanted = ({names.canonical(name) for name in some} for some in (keep, needed))
    plausible = [one.label for one in columns if names.is_eeg(one.label, one.kind)]
    has_electrodes = sum(map(electrodes.is_electrode, plausible)) >= min(2, len(plausible))
    for one in columns:
        name, is_electrode = names.canonical(one.label), electrodes.is_electrode(one.label)
        if name in kept or (name in wanted and not one.is_bad):
            yield ""
        elif one.is_bad:
            yield MARKED_BAD
        elif _looks_like_trigger(one):
            message = f"{one.label} looks like a trigger and is left out; to read its events, name it with --events"
            warnings.warn(f"{contents.name}: {message}", StreamGuardWarning, stacklevel=2)
            yield "perhaps a trigger"
        elif not names.is_eeg("", one.kind):
            yield f"of the type {one.kind}"
        elif not one.label or not names.is_eeg(one.label):
            yield "not EEG, by its name"
        elif has_electrodes and not is_electrode and not contents.is_typed:
            yield "not an electrode's name"
        else:
            yield "" if _has_numbers(one) else "no numbers"


def _has_numbers(column: Column) -> bool:
    """One without a single digit holds remarks, or nothing. One with a spoilt cell is EEG, and is refused later."""
    try:
        return not column.texts or not np.isnan(column.numbers()).all()
    except StreamGuardError:
        return not column.texts or any(map(str.isdigit, "".join(column.texts())))


def _looks_like_trigger(column: Column) -> bool:
    """A few whole numbers, in pulses or steps."""
    if names.is_housekeeping(column.label) or not column.label or names.is_trigger(column.label, column.kind):
        return False
    if names.hints_at_trigger(column.label) and column.texts:
        return len(set(column.texts())) > 1
    try:
        values = np.nan_to_num(column.numbers())
    except StreamGuardError:
        return False
    changes = np.count_nonzero(np.diff(values))
    if names.hints_at_trigger(column.label):
        return bool(changes)
    # A dead electrode is flat too, but does not rest at zero between a few whole numbers.
    is_pulsed = 2 <= changes < len(values) / 10 and np.mean(values == 0) > 0.5
    return bool(is_pulsed and np.allclose(values, values.round(), atol=0.01) and len(np.unique(values)) <= 256)


def _column_events(columns: Sequence[Column], contents: Contents) -> dict[str, list[Event]]:
    found = {}
    for column in columns:
        if column.texts:
            values = column.texts()
        else:
            whole = levels(column.numbers(), column.label)
            values = np.where(whole == 0, "", whole.astype(str))
            if np.count_nonzero(np.diff(whole)) > max(len(whole) / 2, 20):
                message = f"{column.label} is named like a trigger, but changes too often to be one, and is left out"
                warnings.warn(f"{contents.name}: {message}", StreamGuardWarning, stacklevel=2)
                continue
        # An amplifier's channel may already be high when the recording begins, but a table's cell was written there.
        starts = onsets(values, "" if column.texts else values[0], "")
        starts = starts[values[starts] != _resting_level(values, contents.sfreq)]
        name = column.label if len(columns) > 1 else "marker"
        found[column.label] = [
            Event(at, code) for at in starts.tolist() for code in codes_in(cue_name(name, values[at]))
        ]
    return found


def _resting_level(values: Array, sfreq: float) -> str:
    """The number that a channel returns to after each short pulse. A label that is merely common is none."""
    texts, counts = np.unique(values, return_counts=True)
    level = str(texts[counts.argmax()])
    pulses = len(onsets(values == level, True, True))
    is_brief = len(values) - counts.max() <= pulses * _LONGEST_PULSE_S * sfreq
    return level if level.lstrip("-").isdigit() and counts.max() >= _RESTING_SHARE * len(values) and is_brief else ""


def _flashes(codes: Column, targets: Column) -> list[Event]:
    values, is_target = levels(codes.numbers(), codes.label), levels(targets.numbers(), targets.label) > 0
    return [Event(at, "target" if is_target[at] else "nontarget", str(values[at])) for at in onsets(values, 0).tolist()]


def _in_microvolts(columns: Sequence[Column], given: str | None, name: str) -> Array:
    """Numbers without a unit are taken for microvolts, unless they are far too small for that."""
    samples: Array = np.column_stack([np.asarray(one.numbers(), float) for one in columns])
    if given:
        return np.asarray(samples * microvolts_per(given))
    samples *= [microvolts_per(one.unit) if is_voltage(one.unit) else 1 for one in columns]
    unknown = [not is_voltage(one.unit) for one in columns]
    finite = samples[np.isfinite(samples).all(axis=1)]
    spreads = finite.std(axis=0) if len(finite) > 1 else np.zeros(len(columns))
    if all(unknown) and 0 < (spread := np.median(spreads)) < 0.1:
        raise StreamGuardError(
            f"the file gives no unit, and its values vary by only {spread:.2g}; say whether they are V, mV or uV with "
            "--unit"
        )
    if odd := [one.unit for one in columns if not is_voltage(one.unit) and not is_unstated(one.unit)]:
        message = f"the unit {odd[0]!r} is unknown, and is taken for microvolts; say V, mV, uV or nV with --unit"
        warnings.warn(f"{name}: {message}", StreamGuardWarning, stacklevel=2)
    elif not any(unknown) and np.median(spreads) > 1e6:
        message = f"in its stated unit the EEG varies by {np.median(spreads) / 1e6:.2g} V; correct it with --unit"
        warnings.warn(f"{name}: {message}", StreamGuardWarning, stacklevel=2)
    return samples
