"""A commented config, drafted from recordings and perhaps a model."""

import json
import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from streamguard.config import StreamGuardError
from streamguard.config.settings import SourceSettings
from streamguard.recordings import Recording
from streamguard.recordings.names import canonical

_MOST_CLASSES = 8
_MOST_LISTED = 24
_USUAL_CUE_GAP_S = 0.4


@dataclass(frozen=True)
class _Model:
    dims: tuple[int | None, ...] = ()
    n_classes: int | None = None
    classes: tuple[str, ...] = ()


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _look_at(path: Path) -> _Model:
    if not path.is_file():
        raise StreamGuardError(f"model file {path} does not exist")
    try:
        match path.suffix.lower():
            case ".onnx":
                from streamguard.models.onnx_model import declared_shapes

                dims, count = declared_shapes(path)
                return _Model(tuple(dims), count)
            case ".pt2":
                from streamguard.models.pt2 import read_program

                facts = read_program(path.read_bytes()).facts
                return _Model(tuple(facts["dims"]), facts["classes"])
            case ".skops":
                from streamguard.models.sklearn_model import load_estimator

                classes = tuple(map(str, load_estimator(path.read_bytes()).classes_))
                return _Model((), len(classes), () if all(name.isdigit() for name in classes) else classes)
    except Exception as error:  # Three frameworks, each with its own errors.
        raise StreamGuardError(f"cannot read {path}: {' '.join(str(error).split())[:300]}") from error
    raise StreamGuardError(f"{path} is not a .onnx, .pt2 or .skops file")


def draft_config(
    recordings: Sequence[Recording], given: SourceSettings, model_file: Path | None, destination: Path
) -> str:
    first, model = recordings[0], _look_at(model_file) if model_file else _Model()
    shared = set.intersection(*({canonical(name) for name in one.channels} for one in recordings))
    channels = [name for name in first.channels if canonical(name) in shared]
    if not channels:
        raise StreamGuardError("the recordings have no EEG channel in common")
    sizes = [size for size in model.dims[1:] if size != 1]
    if len(sizes) == 2 and sizes[1] == len(channels) != sizes[0]:
        sizes.reverse()
    n_channels, n_times = sizes if len(sizes) == 2 else (None, None)
    rate = min(one.sfreq for one in recordings)
    high = min(40, round(0.4 * rate, 1))
    source = "your model's training used" if model_file else "you want the classifier to see"
    stated = [f"{key} = {_toml(value)}" for key, value in given.model_dump(exclude_none=True).items()]
    lines = [
        "# StreamGuard config. Check each line marked CHECK; docs/config.md describes every setting.",
        "format = 1",
        f"name = {_toml(destination.stem)}",
        "",
        *(["[source]", *stated, ""] if stated else []),
        "[signal]",
        f"# CHECK: the channels, in the order that {source}."
        + (f" The model takes {n_channels}; these are {len(channels)}." if n_channels else ""),
        f"channels = {_toml(channels)}",
        f"# CHECK: the rate and causal band-pass that {source} ([] for no filter).",
        f"rate_hz = {rate:g}",
        f"band_hz = [{min(4, high / 4):g}, {high:g}]",
        '# CHECK: "robust" (by each channel\'s spread), "zscore" (per epoch), "moving", or "none" (microvolts x gain).',
        f'standardise = "{"none" if model_file else "robust"}"',
        *(["gain = 1  # 1e-6 for a model that takes volts"] if model_file else []),
        "",
        "[epochs]",
        "# CHECK: the epoch's length" + (f"; the model takes {n_times} samples." if n_times else "."),
        f"length_s = {round((n_times or 2 * rate) / rate, 6):g}",
        "starts_s = [0]  # after each marker",
        *_epoch_lines(recordings, model),
        "",
        "[model]",
        f"file = {_toml(Path(os.path.relpath(model_file, destination.parent)).as_posix())}"
        if model_file
        else 'architecture = "eegnet"  # or deepcnn, shallowcnn, slowwave, bandpower',
        "",
        "[witness]",
        "required = false  # true makes `fit` fail, not warn, if nothing can prove the guarantee on your data",
        "",
        "[policy]",
        "false_reject_budget = 0.05  # the share of clean epochs that the detectors may reject",
        "ttl_s = 0.5  # how long a decision stays valid",
        "guarantee = 0.03  # no smaller perturbation can change an accepted command; `fit` shows the price",
    ]
    return "\n".join(lines) + "\n"


def _epoch_lines(recordings: Sequence[Recording], model: _Model) -> list[str]:
    counts = Counter(event.marker for one in recordings for event in one.events if 0 < len(event.marker) <= 200)
    n_classes = max(model.n_classes or 0, 2) if model.n_classes else None
    repeated = [marker for marker, count in counts.most_common() if count > 1]
    wanted = min(n_classes or _MOST_CLASSES, len(repeated))
    # Cues of different classes are about equally frequent; a rest or trial-start marker is not.
    runs = [repeated[i : i + wanted] for i in range(len(repeated) - wanted + 1)] if wanted else [[]]
    chosen = sorted(min(runs, key=lambda run: np.ptp(np.log([counts[m] for m in run] or [1]))))
    if model.classes and set(model.classes) <= set(counts):
        chosen = list(model.classes)
    has_cues = len(chosen) >= (n_classes or 2)
    classes = list(model.classes or (chosen if has_cues else [f"class{i}" for i in range(n_classes or 2)]))
    mapped = dict(zip(chosen, classes, strict=True)) if has_cues else {}
    listed = [*mapped, *(marker for marker, _ in counts.most_common(_MOST_LISTED) if marker not in mapped)]
    return [
        "# CHECK: a name for each of the classifier's outputs, in order.",
        f"classes = {_toml(classes)}",
        "# Markers closer than this are one cue. Keep it below the cues' spacing.",
        f"cue_gap_s = {_cue_gap_s(recordings, set(mapped)):g}",
        "# Judge sliding windows this far apart, instead of cues:",
        f"{'# ' if has_cues else ''}hop_s = 0.25",
        "",
        "# CHECK: which markers are cues, and their classes.",
        "[epochs.markers]",
        *(
            f"{'' if marker in mapped else '# '}{_toml(marker)} = {_toml(mapped.get(marker, classes[0]))}"
            f"  # {counts[marker]} in the recordings"
            for marker in listed
        ),
    ]


def _cue_gap_s(recordings: Sequence[Recording], markers: set[str]) -> float:
    """Half of the least time from one cue to a different one, which unlike equal markers cannot be a repeat."""
    spacings = [
        (later.sample - event.sample) / one.sfreq
        for one in recordings
        for event, later in pairwise(event for event in one.events if event.marker in markers)
        if event.marker != later.marker and event.sample != later.sample
    ]
    return max(round(min(min(spacings, default=math.inf) / 2, _USUAL_CUE_GAP_S), 3), 0.001)
