"""A commented config, drafted from recordings and perhaps a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from streamguard.config import Config, StreamGuardError
from streamguard.config.settings import SourceSettings
from streamguard.fitting.drafting.document import Setting, document
from streamguard.fitting.drafting.lights import draft_lights
from streamguard.fitting.drafting.markers import counts_of, flashes_of, likely_cues, no_cues
from streamguard.fitting.examples import cued, stacked
from streamguard.fitting.frequencies import find_lights, with_harmonics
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

                dims, count, names = declared_shapes(path)
                return _Model(tuple(dims), count, _named(names))
            case ".pt2":
                from streamguard.models.own.pt2 import read_program

                facts = read_program(path.read_bytes()).facts
                return _Model(tuple(facts["dims"]), facts["classes"])
            case ".skops":
                from streamguard.models.own.trust import load_estimator, untrusted_types

                if untrusted := untrusted_types(path.read_bytes()):
                    return _Model(untrusted=tuple(untrusted))
                classes = [marker_text(one) for one in load_estimator(path.read_bytes()).classes_]
                return _Model((), len(classes), _named(classes))
    except Exception as error:  # Three frameworks, each with its own errors.
        raise StreamGuardError(f"cannot read {path}: {' '.join(str(error).split())[:300]}") from error
    raise StreamGuardError(f"{path} is not a .onnx, .pt2 or .skops file")


def _named(classes: Sequence[str]) -> tuple[str, ...]:
    return () if all(name.isdigit() for name in classes) else tuple(classes)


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
    head = {
        "": [Setting("format", 1), Setting("name", destination.stem)],
        "source": [Setting(key, value) for key, value in given.model_dump(exclude_defaults=True).items()],
    }
    if paradigm == "cvep":
        if model_file:
            raise StreamGuardError("coded lights have a built-in decoder, so leave out --model")
        return draft_lights(document(head), recordings, channels)
    sizes = [size for size in model.dims[1:] if size != 1]
    if len(sizes) == 1 and sizes[0] and sizes[0] % len(channels) == 0:
        sizes = [len(channels), sizes[0] // len(channels)]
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
    takes = f" The model takes {n_channels}; these are {len(channels)}." if n_channels else ""
    scales = '"robust" (by each channel\'s spread), "zscore" (per epoch), "moving", or "none" (microvolts x gain).'
    signal = [
        Setting("channels", channels, f"the channels, in the order that {source}.{takes}"),
        Setting("rate_hz", rate, f"the rate and causal band-pass that {source} ([] for no filter)."),
        Setting("band_hz", [min(usual.band_hz[0], high / 4), high]),
        Setting("filter_order", usual.filter_order),
        Setting("standardise", "none" if model_file else "robust", scales),
    ]
    length_s = round(n_times / rate if n_times else fitting_s, 6)
    classes, mapped = _classes(model, markers)
    epochs = [
        Setting(
            "length_s", length_s, "the epoch's length" + (f"; the model takes {n_times} samples." if n_times else ".")
        ),
        Setting("starts_s", [start_s], note="after each marker"),
        Setting("classes", classes, "a name for each of the classifier's outputs, in order."),
        Setting(
            "cue_gap_s", max(round(min(spacing_s / 2, _USUAL_CUE_GAP_S), 3), 0.001), note="closer markers are one cue"
        ),
        Setting("hop_s", 0.25, note="judge sliding windows this far apart, instead of cues", is_off=bool(mapped)),
    ]
    training = []
    if model_file:
        signal.append(Setting("gain", 1, note="1e-6 for a model that takes volts"))
        classifier = [Setting("file", Path(os.path.relpath(model_file, destination.parent)).as_posix())]
    else:
        classifier = [Setting("architecture", usual.architecture, note="or another of those in docs/architecture.md")]
        training = [Setting("robust", True), Setting("epsilon", usual.epsilon)] if usual.epsilon else []
    if model.untrusted:
        check = "the model runs this code, so it was not opened. If you trust all of it, uncomment the line."
        classifier.append(Setting("trusted_types", model.untrusted, check, is_off=True))
    if paradigm == "ssvep":
        classifier.append(_frequencies(recordings, channels, markers, start_s, fitting_s))
    bridge_s = max(map(advised_bridge_s, recordings))
    flashes = [Setting(code, lit) for code, lit in flashes_of(recordings).items()]
    sections = {
        "signal": signal,
        "epochs": epochs,
        "epochs.markers": _checked(
            _markers(recordings, mapped, classes[0]), "which markers are cues, and their classes."
        ),
        "model": classifier,
        "training": training,
        "commands.flashes": _checked(flashes, "the items that each flash lights. This layout may be a guess."),
        "quality": [Setting("bridge_s", bridge_s, note="the recordings often lose a few samples")] if bridge_s else [],
        "witness": [
            Setting("required", False, note="true makes `fit` fail, not warn, if nothing proves the guarantee")
        ],
        "policy": [
            Setting(
                "risk", 0.1, "how often a command may be wrong. None is given until `verify`.", is_off=len(markers) < 2
            ),
            Setting("false_reject_budget", 0.05, note="the share of clean epochs that the detectors may reject"),
            Setting("ttl_s", 0.5, note="how long a decision stays valid"),
            Setting("guarantee", 0.03, note="no smaller perturbation can change an accepted command"),
        ],
    }
    return document(head | sections).as_string()


def _checked(settings: list[Setting], check: str) -> list[Setting]:
    return [replace(first, check=check) for first in settings[:1]] + settings[1:]


def _cue_markers(recordings: Sequence[Recording], model: _Model) -> list[str]:
    if model.classes and set(model.classes) <= set(counts_of(recordings)):
        return list(model.classes)
    if flashes_of(recordings):
        return ["nontarget", "target"]
    return likely_cues(recordings, max(model.n_classes, 2) if model.n_classes else None)


def _classes(model: _Model, cues: list[str]) -> tuple[list[str], dict[str, str]]:
    """Their names, and each cue's. With too few cues, there are none."""
    n_classes = max(model.n_classes or 2, 2)
    if len(cues) < n_classes:
        return list(model.classes or (f"class{place}" for place in range(n_classes))), {}
    classes = list(model.classes or cues)
    return classes, dict(zip(cues, classes, strict=True))


def _markers(recordings: Sequence[Recording], mapped: dict[str, str], any_class: str) -> list[Setting]:
    """The cues, and in comments the commonest of the other markers."""
    counts, excluded = counts_of(recordings), no_cues(recordings)
    listed = [*mapped, *(marker for marker, _ in counts.most_common(_MOST_LISTED) if marker not in mapped)]
    notes = {marker: f"{counts[marker]} in the recordings" for marker in listed}
    notes |= {marker: f"{notes[marker]}; {why}" for marker, why in excluded.items() if marker in notes}
    if unlisted := len(counts.keys() - notes.keys()):
        notes[listed[-1]] += f"; CHECK: {unlisted} rarer markers are not listed, see marker_pattern"
    return [Setting(one, mapped.get(one, any_class), note=notes[one], is_off=one not in mapped) for one in listed]


def _spacing_s(recordings: Sequence[Recording], markers: set[str]) -> float:
    """About the least time from one cue to a different one, which unlike equal markers cannot be a repeat."""
    spacings = [
        (later.sample - event.sample) / one.sfreq
        for one in recordings
        for event, later in pairwise(event for event in one.events if event.marker in markers)
        if event.marker != later.marker and event.sample != later.sample
    ]
    return float(np.quantile(spacings, 0.05)) if spacings else _LONGEST_SPACING_S


def _frequencies(
    recordings: Sequence[Recording], channels: list[str], markers: list[str], start_s: float, length_s: float
) -> Setting:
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
    seen = ", ".join(
        f"{one!r}: {f'{lights[at]:.1f} Hz' if at in lights else 'no light'}" for at, one in enumerate(markers)
    )
    check = f"each light's frequency, with its double and triple. Add any that was missed. Found {seen}."
    return Setting("frequencies_hz", [round(hz, 1) for hz in found], check)
