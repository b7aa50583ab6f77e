"""The two MAT layouts of BNCI Horizon 2020 that the presets use: 001-2014 (2a) and 003-2015 (P300)."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.config.settings import SourceSettings
from streamguard.recordings.columns import Column, Contents
from streamguard.recordings.names import MOTOR_CHANNELS
from streamguard.recordings.recording import Event, Recording, joined

_P300_CHANNELS = ("Fz", "Cz", "P3", "Pz", "P4", "PO7", "Oz", "PO8")
_CUE_AFTER_TRIAL_START_S = 2.0
_FIRST_CUE_CODE = 769


def read_mat(path: Path, source: SourceSettings) -> Contents:
    runs = _runs(scipy.io.loadmat(path, simplify_cells=True))
    if source.stream and source.stream not in runs:
        raise StreamGuardError(f"no run {source.stream!r}; --stream takes {', '.join(runs)}")
    whole = joined([runs[source.stream]] if source.stream else list(runs.values()), str(path))
    columns = [
        Column(name, values.copy, "eeg", "uV") for name, values in zip(whole.channels, whole.samples.T, strict=True)
    ]
    return Contents(whole.name, columns, source.rate_hz or whole.sfreq, whole.gaps, {"trials": whole.events})


def _runs(content: dict[str, Any]) -> dict[str, Recording]:
    if "data" in content:
        runs = content["data"] if isinstance(content["data"], list) else [content["data"]]
        return {str(i + 1): _motor_run(run) for i, run in enumerate(runs) if np.size(run["trial"])}
    for value in content.values():
        if isinstance(value, dict) and {"train", "test"} <= set(value):
            return {name: _p300_run(value[name]) for name in ("train", "test")}
    found = ", ".join(key for key in content if not key.startswith("__"))
    raise StreamGuardError(f"holds {found}, not a BNCI 001-2014 or 003-2015 recording")


def _motor_run(run: dict[str, Any]) -> Recording:
    sfreq = float(run["fs"])
    cues = np.atleast_1d(run["trial"]).astype(int) - 1 + round(_CUE_AFTER_TRIAL_START_S * sfreq)
    codes = np.atleast_1d(run["y"]).astype(int) - 1 + _FIRST_CUE_CODE
    events = tuple(Event(int(cue), str(code)) for cue, code in zip(cues, codes, strict=True))
    return Recording(run["X"][:, : len(MOTOR_CHANNELS)].astype(float), MOTOR_CHANNELS, sfreq, events)


def _p300_run(rows: Array) -> Recording:
    flashes = np.flatnonzero(np.diff(rows[9], prepend=0) > 0)
    events = tuple(Event(int(at), "target" if rows[10, at] else "nontarget", f"{rows[9, at]:.0f}") for at in flashes)
    return Recording(rows[1:9].T.astype(float), _P300_CHANNELS, 256.0, events)
