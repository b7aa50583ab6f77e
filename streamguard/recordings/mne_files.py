"""Every format that MNE reads: EDF, BDF, GDF, BrainVision, EEGLAB, FIF and more."""

import re
from pathlib import Path
from typing import Any

import mne
import numpy as np

from streamguard.config import StreamGuardError
from streamguard.config.settings import SourceSettings
from streamguard.recordings.names import MOTOR_CHANNELS, is_eeg
from streamguard.recordings.recording import Event, Recording

_GRAZ_LABELS = ("EEG-Fz", "EEG-0", "EEG-1", "EEG-2", "EEG-3", "EEG-4", "EEG-5", "EEG-C3")


def read_mne(path: Path, source: SourceSettings) -> Recording:
    with mne.use_log_level("error"):
        raw = mne.io.read_raw(path, preload=True)
        events = _annotated(raw) + _stimulated(raw, path) + _beside(raw, path)
    kinds = raw.get_channel_types()
    picks = [i for i, name in enumerate(raw.ch_names) if kinds[i] == "eeg" and is_eeg(name)]
    if not picks:
        raise StreamGuardError(f"no EEG channel among {', '.join(raw.ch_names[:12])}")
    channels = tuple(raw.ch_names[i] for i in picks)
    if len(channels) == len(MOTOR_CHANNELS) and channels[: len(_GRAZ_LABELS)] == _GRAZ_LABELS:
        channels = MOTOR_CHANNELS  # BCI Competition IV 2a names only five of its electrodes.
    return Recording(
        samples=np.ascontiguousarray(raw.get_data(picks).T) * 1e6,
        channels=channels,
        sfreq=float(raw.info["sfreq"]),
        events=tuple(sorted(event for event in events if 0 <= event.sample < raw.n_times)),
        name=str(path),
        synthetic=raw.info["description"] == "synthetic",
    )


def _annotated(raw: Any) -> list[Event]:
    notes = raw.annotations
    onsets = np.round(notes.onset * raw.info["sfreq"]).astype(int) - raw.first_samp
    return [
        Event(int(at), str(text).strip(), duration_s=float(duration_s))
        for at, text, duration_s in zip(onsets, notes.description, notes.duration, strict=True)
    ]


def _stimulated(raw: Any, path: Path) -> list[Event]:
    names = [name for name, kind in zip(raw.ch_names, raw.get_channel_types(), strict=True) if kind == "stim"]
    if not names:
        return []
    # Neuromag's summed channel repeats the others. BioSemi keeps its own status above bit 16.
    summed = [name for name in names if name in ("STI101", "STI 014")]
    found = mne.find_events(
        raw,
        stim_channel=summed[:1] or names,
        shortest_event=1,
        consecutive=True,
        mask=0xFFFF if path.suffix.lower() == ".bdf" else None,
    )
    return _from_table(found, raw)


def _beside(raw: Any, path: Path) -> list[Event]:
    if ".fif" not in path.suffixes:
        return []
    stem = re.sub(r"([_-](raw|eeg))?\.fif(\.gz)?$", "", path.name)
    for suffix in ("-eve.fif", "_eve.fif", "_raw-eve.fif"):
        if (table := path.with_name(stem + suffix)).is_file():
            known = set(_stimulated(raw, path))
            return [event for event in _from_table(mne.read_events(table), raw) if event not in known]
    return []


def _from_table(table: Any, raw: Any) -> list[Event]:
    return [Event(int(sample - raw.first_samp), str(code)) for sample, _, code in table]


def write_fif(recording: Recording, path: Path) -> None:
    with mne.use_log_level("error"):
        info = mne.create_info(list(recording.channels), recording.sfreq, "eeg")
        info["description"] = "synthetic" if recording.synthetic else None
        raw = mne.io.RawArray(recording.samples.T * 1e-6, info)
        onsets = [event.sample / recording.sfreq for event in recording.events]
        raw.set_annotations(mne.Annotations(onsets, 0.0, [event.marker for event in recording.events]))
        raw.save(path, overwrite=True)
