"""A commented config, drafted from recordings and perhaps a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from streamguard.config import Config, StreamGuardError
from streamguard.config.settings import SourceSettings
from streamguard.fitting.examples import cued, stacked
from streamguard.fitting.frequencies import find_lights, with_harmonics
from streamguard.fitting.template_lights import light_lines
from streamguard.fitting.template_markers import counts_of, flashes_of, likely_cues, no_cues
from streamguard.fitting.toml_text import as_toml
from streamguard.preprocessing.path.bridge import advised_bridge_s
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings import Recording
from streamguard.recordings.markers import marker_text
from streamguard.recordings.names import canonical

_MOST_LISTED = 200
_USUAL_CUE_GAP_S = 0.4
_FLASHES_S = 0.5
"""Cues that come faster than this are a speller's flashes."""
_LONGEST_SPACING_S = 60.0


@dataclass(frozen=True)
class _Usual:
    band_hz: tuple[float, float]
    filter_order: int
    start_s: float
    length_s: float
    architecture: str
    epsilon: float
    overlaps: bool = False
    """Whether its epochs may run on past the next cue."""


_USUAL = {
    "motor-imagery": _Usual((4, 40), 5, 0.5, 3, "rhythm", 0.01),
    "ssvep": _Usual((4, 70), 5, 0.5, 4, "beamformer", 0.015),
    "p300": _Usual((1, 20), 2, 0, 0.8, "waveform", 0.02, overlaps=True),
    "unknown": _Usual((4, 40), 5, 0, 2, "eegnet", 0, overlaps=True),
}


@dataclass(frozen=True)
class _Model:
    dims: tuple[int | None, ...] = ()
    n_classes: int | None = None
    classes: tuple[str, ...] = ()
    untrusted: tuple[str, ...] = ()


def _look_at(path: Path) -> _Model:
    if not path.is_file():
        raise StreamGuardError(f"model file {path} does not exist")
    try:
        match path.suffix.lower():
            case ".onnx":
                from streamguard.models.own.onnx_model import declared_shapes

                dims, count = declared_shapes(path)
                return _Model(tuple(dims), count)
            case ".pt2":
                from streamguard.models.own.pt2 import read_program

                facts = read_program(path.read_bytes()).facts
                return _Model(tuple(facts["dims"]), facts["classes"])
            case ".skops":
                from streamguard.models.own.trust import load_estimator, untrusted_types

                if untrusted := untrusted_types(path.read_bytes()):
                    return _Model(untrusted=tuple(untrusted))
                classes = tuple(map(marker_text, load_estimator(path.read_bytes()).classes_))
                return _Model((), len(classes), () if all(name.isdigit() for name in classes) else classes)
    except Exception as error:  # Three frameworks, each with its own errors.
        raise StreamGuardError(f"cannot read {path}: {' '.join(str(error).split())[:300]}") from error
    raise StreamGuardError(f"{path} is not a .onnx, .pt2 or .skops file")


def draft_config(
    recordings: Sequence[Recording],
    given: SourceSettings,
    model_file: Path | None,
    destination: Path,
    paradigm: str | None = None,
) -> str:
    first, model = recordings[0], _look_at(model_file) if model_file else _Model()
    shared = set.intersection(*({canonical(name) for name in one.channels} for one in recordings))
    channels = [name for name in first.channels if canonical(name) in shared]
    if not channels:
        raise StreamGuardError("the recordings have no EEG channel in common")
    stated = [f"{key} = {as_toml(value)}" for key, value in given.model_dump(exclude_defaults=True).items()]
    head = [
        "# StreamGuard config. Check each line marked CHECK; docs/config.md describes every setting.",
        "format = 1",
        f"name = {as_toml(destination.stem)}",
        "",
        *(["[source]", *stated, ""] if stated else []),
    ]
    if paradigm == "cvep":
        if model_file:
            raise StreamGuardError("coded lights have a built-in decoder, so leave out --model")
        return "\n".join([*head, *light_lines(recordings, channels)]) + "\n"
    sizes = [size for size in model.dims[1:] if size != 1]
    if len(sizes) == 2 and sizes[1] == len(channels) != sizes[0]:
        sizes.reverse()
    n_channels, n_times = sizes if len(sizes) == 2 else (None, None)
    rate = min(one.sfreq for one in recordings)
    markers = _cue_markers(recordings, model)
    spacing_s = _spacing_s(recordings, set(markers))
    usual = _USUAL[paradigm or ("p300" if spacing_s < _FLASHES_S else "unknown")]
    high, start_s = min(usual.band_hz[1], round(0.4 * rate, 1)), usual.start_s
    fitting_s = usual.length_s if usual.overlaps else max(min(usual.length_s, round(spacing_s - start_s - 0.5, 1)), 1)
    source = "your model's training used" if model_file else "you want the classifier to see"
    lines = [
        *head,
        "[signal]",
        f"# CHECK: the channels, in the order that {source}."
        + (f" The model takes {n_channels}; these are {len(channels)}." if n_channels else ""),
        f"channels = {as_toml(channels)}",
        f"# CHECK: the rate and causal band-pass that {source} ([] for no filter).",
        f"rate_hz = {rate:g}",
        f"band_hz = [{min(usual.band_hz[0], high / 4):g}, {high:g}]",
        f"filter_order = {usual.filter_order}",
        '# CHECK: "robust" (by each channel\'s spread), "zscore" (per epoch), "moving", or "none" (microvolts x gain).',
        f'standardise = "{"none" if model_file else "robust"}"',
        *(["gain = 1  # 1e-6 for a model that takes volts"] if model_file else []),
        "",
        "[epochs]",
        "# CHECK: the epoch's length" + (f"; the model takes {n_times} samples." if n_times else "."),
        f"length_s = {round(n_times / rate if n_times else fitting_s, 6):g}",
        f"starts_s = [{start_s:g}]  # after each marker",
        *_epoch_lines(recordings, model, markers, spacing_s),
        "",
        "[model]",
        f"file = {as_toml(Path(os.path.relpath(model_file, destination.parent)).as_posix())}"
        if model_file
        else f'architecture = "{usual.architecture}"  # or another of those in docs/architecture.md',
        *_trust_lines(model),
        *(_frequency_lines(recordings, channels, markers, start_s, fitting_s) if paradigm == "ssvep" else []),
        *(
            ["", "[training]", "robust = true", f"epsilon = {usual.epsilon:g}"]
            if usual.epsilon and not model_file
            else []
        ),
        *_flash_lines(flashes_of(recordings)),
        *_bridge_lines(recordings),
        "",
        "[witness]",
        "required = false  # true makes `fit` fail, not warn, if nothing can prove the guarantee on your data",
        "",
        "[policy]",
        "# CHECK: how often a cue may end in a wrong command. The guard then gives none until `verify` has checked it.",
        f"{'' if len(markers) > 1 else '# '}risk = 0.1",
        "false_reject_budget = 0.05  # the share of clean epochs that the detectors may reject",
        "ttl_s = 0.5  # how long a decision stays valid",
        "guarantee = 0.03  # no smaller perturbation can change an accepted command; `fit` shows the price",
    ]
    return "\n".join(lines) + "\n"


def _cue_markers(recordings: Sequence[Recording], model: _Model) -> list[str]:
    if model.classes and set(model.classes) <= set(counts_of(recordings)):
        return list(model.classes)
    if flashes_of(recordings):
        return ["nontarget", "target"]
    return likely_cues(recordings, max(model.n_classes, 2) if model.n_classes else None)


def _trust_lines(model: _Model) -> list[str]:
    advice = "# CHECK: the model runs this code, so it was not opened. If you trust all of it, uncomment the line."
    return [advice, f"# trusted_types = {as_toml(model.untrusted)}"] if model.untrusted else []


def _flash_lines(flashes: dict[str, list[str]]) -> list[str]:
    if not flashes:
        return []
    return [
        "",
        "# CHECK: the items that each flash lights. The recordings give only the codes, so this layout is a guess.",
        "[commands.flashes]",
        *(f"{as_toml(code)} = {as_toml(lit)}" for code, lit in flashes.items()),
    ]


def _bridge_lines(recordings: Sequence[Recording]) -> list[str]:
    bridge_s = max(map(advised_bridge_s, recordings))
    return ["", "[quality]", f"bridge_s = {bridge_s:g}  # the recordings often lose a few samples"] if bridge_s else []


def _epoch_lines(recordings: Sequence[Recording], model: _Model, chosen: list[str], spacing_s: float) -> list[str]:
    counts, n_classes = counts_of(recordings), max(model.n_classes, 2) if model.n_classes else None
    has_cues = len(chosen) >= (n_classes or 2)
    classes = list(model.classes or (chosen if has_cues else [f"class{i}" for i in range(n_classes or 2)]))
    mapped = dict(zip(chosen, classes, strict=True)) if has_cues else {}
    listed = [*mapped, *(marker for marker, _ in counts.most_common(_MOST_LISTED) if marker not in mapped)]
    excluded, unlisted = no_cues(recordings), len(set(counts) - set(listed))
    return [
        "# CHECK: a name for each of the classifier's outputs, in order.",
        f"classes = {as_toml(classes)}",
        "# Markers closer than this are one cue. Keep it below the cues' spacing.",
        f"cue_gap_s = {max(round(min(spacing_s / 2, _USUAL_CUE_GAP_S), 3), 0.001):g}",
        "# Judge sliding windows this far apart, instead of cues:",
        f"{'# ' if has_cues else ''}hop_s = 0.25",
        "",
        "# CHECK: which markers are cues, and their classes.",
        "[epochs.markers]",
        *(
            f"{'' if marker in mapped else '# '}{as_toml(marker)} = {as_toml(mapped.get(marker, classes[0]))}"
            f"  # {counts[marker]} in the recordings{f'; {excluded[marker]}' if marker in excluded else ''}"
            for marker in listed
        ),
        *([f"# CHECK: {unlisted} rarer markers are not listed; see marker_pattern."] if unlisted else []),
    ]


def _spacing_s(recordings: Sequence[Recording], markers: set[str]) -> float:
    """About the least time from one cue to a different one, which unlike equal markers cannot be a repeat."""
    spacings = [
        (later.sample - event.sample) / one.sfreq
        for one in recordings
        for event, later in pairwise(event for event in one.events if event.marker in markers)
        if event.marker != later.marker and event.sample != later.sample
    ]
    return float(np.quantile(spacings, 0.05)) if spacings else _LONGEST_SPACING_S


def _frequency_lines(
    recordings: Sequence[Recording], channels: list[str], markers: list[str], start_s: float, length_s: float
) -> list[str]:
    found: list[float] = []
    lights: dict[int, float] = {}
    if len(markers) > 1:
        rate_hz = min(one.sfreq for one in recordings)
        low_hz, high_hz = _USUAL["ssvep"].band_hz
        signal = {"channels": channels, "rate_hz": rate_hz, "band_hz": (low_hz, min(high_hz, 0.4 * rate_hz))}
        epochs = {"markers": dict(zip(markers, markers, strict=True)), "starts_s": (start_s,), "length_s": length_s}
        config = Config.model_validate({"signal": signal, "epochs": epochs})
        if examples := [example for one in recordings for example in cued(prepare_alone(one, config))]:
            lights = find_lights(config, *(one.numpy() for one in stacked(examples)))
            found = with_harmonics(config, lights.values())
    return [
        "# CHECK: each light's frequency, with its double and triple. Add any that was missed, and drop any for rest.",
        *(
            f"#   marker {as_toml(marker)}: {f'{lights[label]:.1f} Hz' if label in lights else 'no light found'}"
            for label, marker in enumerate(markers)
        ),
        f"frequencies_hz = {as_toml([round(hz, 1) for hz in found])}",
    ]
