"""Every format that MNE reads: EDF, BDF, GDF, BrainVision, EEGLAB, FIF and more."""

import io
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np

from streamguard.arrays import Array
from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.config.settings import SourceSettings
from streamguard.recordings import dates
from streamguard.recordings.bids import Note, events_table, with_channels_table
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.edf import read_header
from streamguard.recordings.markers import marker_text, onsets
from streamguard.recordings.names import MOTOR_CHANNELS
from streamguard.recordings.recording import Event, Recording
from streamguard.recordings.stamped import UNKNOWN_GAP_S

_GRAZ_LABELS = ("EEG-Fz", "EEG-0", "EEG-1", "EEG-2", "EEG-3", "EEG-4", "EEG-5", "EEG-C3")
_UNITS = {1.0: "V", 1e-3: "mV", 1e-6: "uV", 1e-9: "nV"}
_BOUNDARY = re.compile(r"((bad|edge)[ _])?boundary|new segment/.*", re.IGNORECASE)
_PARTLY_READ = re.compile("match the file size|Invalid tag|corrupted|could not be read|MarkerFile|will be dropped")
_OMITTED = re.compile(r"Omitted (\d+) annotation")
_SKIP = "BAD_ACQ_SKIP"
_NEW_EPOCH_BIT = 1 << 16
"""BioSemi raises it when a paused recording goes on."""


def read_mne(path: Path, source: SourceSettings) -> Contents:
    suffix = path.suffix.lower()
    with (
        mne.use_log_level("warning"),
        redirect_stdout(io.StringIO()),
        warnings.catch_warnings(record=True, action="always") as remarks,
    ):
        raw = mne.io.read_raw(path, preload=True)
    with mne.use_log_level("error"):
        header = read_header(path) if suffix in (".edf", ".bdf") else None
        starts_s = header.record_starts_s if header else None
        # MNE drops the annotations that lie beyond the samples' own length.
        notes = raw.annotations if starts_s is None else _edf_annotations(path)
        beside = _beside(raw, path)
    _pass_on(remarks, path, has_all_annotations=starts_s is not None)
    sfreq, columns = float(raw.info["sfreq"]), _columns(raw, suffix, header.units if header else None, source)
    gaps: dict[int, float] = {}
    if header and starts_s is not None:
        lost_s = np.diff(starts_s) - header.record_s
        gaps = {round((at + 1) * header.record_s * sfreq): lost_s[at] for at in np.flatnonzero(lost_s > 0.5 / sfreq)}
    sample_at = _locator(raw.n_times, sfreq, dict(gaps))
    for one in columns if suffix == ".bdf" else ():
        if one.label.casefold() == "status":
            is_new = one.numbers().astype(np.int64) & _NEW_EPOCH_BIT
            gaps |= dict.fromkeys(onsets(is_new, is_new[0]).tolist(), UNKNOWN_GAP_S)
    annotated, is_kept = [], np.ones(raw.n_times, bool)
    noted = [
        Note(onset_s - raw.first_samp / sfreq, marker_text(text), None, float(duration_s))
        for onset_s, text, duration_s in zip(notes.onset, notes.description, notes.duration, strict=True)
    ]
    table = events_table(path, source, raw.n_times / sfreq + sum(gaps.values()))
    # As in mne-bids, a table replaces the file's annotations. The file's own breaks stay.
    for note in [*(one for one in noted if not table or _is_break(one.text, suffix)), *(table.notes if table else ())]:
        at, text, duration_s = sample_at(note.onset_s), note.text, note.duration_s
        if text == _SKIP:
            stop = at + round(duration_s * sfreq)
            is_kept[at:stop], gaps[stop] = False, duration_s
        elif _is_break(text, suffix) and at > 0:
            gaps[at] = gaps.get(at) or (duration_s if duration_s > 2 / sfreq else UNKNOWN_GAP_S)
        else:
            annotated.append(Event(at, text, note.code, duration_s))
    lost = tuple((int(at), float(lost_s)) for at, lost_s in sorted(gaps.items()))
    events = {table.name if table else "annotations": annotated, **beside}
    events |= {name: [] for name in (table.columns if table else ())}
    contents = Contents(str(path), columns, source.rate_hz or sfreq, lost, events, ".fif" in path.suffixes)
    contents = _only(with_channels_table(contents, path), is_kept)
    return replace(contents, synthetic=raw.info["description"] == "synthetic", recorded_at=_recorded_at(raw, path))


def _pass_on(remarks: list[warnings.WarningMessage], path: Path, has_all_annotations: bool) -> None:
    """MNE reads what it can of a damaged file, and says so only among its many warnings."""
    for text in dict.fromkeys(" ".join(str(one.message).split()) for one in remarks):
        if _PARTLY_READ.search(text):
            warnings.warn(
                f"{path} is cut short or damaged, and only a part is read: {text}", StreamGuardWarning, stacklevel=2
            )
        elif (omitted := _OMITTED.search(text)) and not has_all_annotations:
            message = f"{omitted[1]} of its events lie outside the recording, and are left out. Is it cut short?"
            warnings.warn(f"{path}: {message}", StreamGuardWarning, stacklevel=2)


def _recorded_at(raw: Any, path: Path) -> float | None:
    """Only FIF and MFF know their time zone. The others hold the wall clock's time, which MNE calls UTC."""
    date = raw.info["meas_date"]
    is_zoned = ".fif" in path.suffixes or path.suffix == ".mff"
    began_at = dates.from_date(date if is_zoned or not date else date.replace(tzinfo=None))
    return began_at and began_at + float(raw.first_time)


def _is_break(text: str, suffix: str) -> bool:
    """-99 is EEGLAB's boundary where its events are numbers."""
    return text == _SKIP or bool(_BOUNDARY.fullmatch(text)) or (text == "-99" and suffix == ".set")


def _edf_annotations(path: Path) -> Any:
    """MNE knows this reader only by a suffix in lower case."""
    with tempfile.TemporaryDirectory() as folder:
        is_lower = path.suffix.islower()
        return mne.read_annotations(path if is_lower else shutil.copy(path, Path(folder) / f"a{path.suffix.lower()}"))


def _columns(raw: Any, suffix: str, spelt: list[str] | None, source: SourceSettings) -> list[Column]:
    """With the numbers as the file stores them, before MNE made volts of them."""
    data, labels, kinds = raw.get_data(), list(raw.ch_names), raw.get_channel_types()
    if tuple(labels[: len(_GRAZ_LABELS)]) == _GRAZ_LABELS:
        labels[: len(MOTOR_CHANNELS)] = MOTOR_CHANNELS  # BCI Competition IV 2a names only five of its electrodes.
    if suffix in (".edf", ".bdf", ".gdf"):
        volts = raw._raw_extras[0]["units"]  # noqa: SLF001
    elif suffix == ".vhdr":
        volts = [one["range"] for one in raw.info["chs"]]
    elif source.unit and suffix not in (".set", ".fif", ".gz"):
        raise StreamGuardError(f"--unit cannot be applied to a {suffix} file, whose unit is fixed by its format")
    else:
        volts = [1e-6 if suffix == ".set" else 1.0] * len(labels)
    columns = []
    for at, (label, kind) in enumerate(zip(labels, kinds, strict=True)):
        scale = next((one for one in _UNITS if np.isclose(one, volts[at], atol=0) and kind != "stim"), 1.0)
        stored = partial(np.divide, data[at], scale)
        unit = _UNITS[scale] if spelt is None or scale != 1 else spelt[at]
        # A blank is volts to MNE, and to the files that it has written.
        unit = unit or ("V" if 0 < np.std(data[at]) < 1e-2 else "")
        columns.append(Column(label, stored, kind, unit, raw.ch_names[at] in raw.info["bads"]))
    return columns


def _locator(count: int, sfreq: float, gaps: dict[int, float]) -> Callable[[float], int]:
    """From seconds that count the pauses, to samples that do not."""

    def sample_at(time_s: float) -> int:
        for at, lost_s in sorted(gaps.items()):
            time_s = time_s if time_s * sfreq < at else max(time_s - lost_s, at / sfreq)
        return min(round(time_s * sfreq), count)

    return sample_at


def _only(contents: Contents, is_kept: Array) -> Contents:
    """Without the samples that MNE made up for a skip."""
    places = np.append(0, np.cumsum(is_kept))

    def moved(sample: int) -> int:
        return int(places[min(sample, len(is_kept))]) if sample > 0 else sample

    return replace(
        contents,
        columns=[replace(one, numbers=partial(_chosen, one, is_kept)) for one in contents.columns],
        gaps=tuple((moved(at), lost_s) for at, lost_s in contents.gaps if 0 < moved(at) < places[-1]),
        events={origin: [replace(e, sample=moved(e.sample)) for e in own] for origin, own in contents.events.items()},
    )


def _chosen(column: Column, is_kept: Array) -> Array:
    return np.asarray(column.numbers()[is_kept])


def _beside(raw: Any, path: Path) -> dict[str, list[Event]]:
    stem = re.sub(r"([_-](raw|eeg))?\.fif(\.gz)?$", "", path.name)
    for suffix in ("-eve.fif", "_eve.fif", "_raw-eve.fif") if ".fif" in path.suffixes else ():
        if (table := path.with_name(stem + suffix)).is_file():
            try:
                rows = mne.read_events(table)
            except Exception as error:  # MNE raises all kinds on a damaged file.
                raise StreamGuardError(f"cannot read its events from {table.name}: {error}") from error
            return {table.name: [Event(int(at - raw.first_samp), str(code)) for at, _, code in rows]}
    return {}


def write_fif(recording: Recording, path: Path) -> None:
    with mne.use_log_level("error"):
        info = mne.create_info(list(recording.channels), recording.sfreq, "eeg")
        info["description"] = "synthetic" if recording.synthetic else None
        raw = mne.io.RawArray(recording.samples.T * 1e-6, info)
        onsets = [event.sample / recording.sfreq for event in recording.events]
        raw.set_annotations(mne.Annotations(onsets, 0.0, [event.marker for event in recording.events]))
        raw.save(path, overwrite=True)
