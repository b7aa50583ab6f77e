"""From recordings to a bundle."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.provenance import Provenance
from streamguard.bundle.seen_eeg import SeenEeg
from streamguard.checking.verifying import check_decoder
from streamguard.config import Config, StreamGuardError, revised
from streamguard.config.progress import Progress, silent
from streamguard.config.settings import DetectorSettings, TrainingSettings
from streamguard.detectors.panel import Panel
from streamguard.detectors.registry import check_names
from streamguard.fitting.examples import MOST_EXAMPLES, Example, cued, lacking_class, sliding, stacked
from streamguard.fitting.guarantee import with_guarantee
from streamguard.fitting.input_scale import check_scale
from streamguard.fitting.odds import on_every_flash, with_odds
from streamguard.fitting.own_model import own_predictions
from streamguard.fitting.pricing import cross_validated
from streamguard.fitting.thresholds import calibrate_on, living_parts
from streamguard.fitting.training import train_network
from streamguard.markers.repeats import Repeats
from streamguard.models.classifier import Classifier
from streamguard.models.loading import adopt
from streamguard.networks.registry import build_for, is_architecture
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.recorded.prepared import Prepared, prepare
from streamguard.preprocessing.recorded.survey import Surveyed, pooled, rank_of
from streamguard.recordings import Recording
from streamguard.recordings.recording import refuse_duplicates
from streamguard.recordings.sealed import refuse_sealed

_MOST_ROUNDS = 100
_HELD_OUT = (0.1, 0.35)
"""Bounds on the share at the end of each recording that is kept for calibration."""


def as_in_paper(config: Config) -> Config:
    """Chen and Wu's guard on the config's signal and cues: a plainly trained EEGNet, and their three detectors."""
    return revised(
        config,
        model={"architecture": "eegnet"},
        training=TrainingSettings(steps=config.training.steps).model_dump(),
        detectors=DetectorSettings(weights={"bu": 1, "lid": 1, "mahalanobis": 1}).model_dump(),
        policy={"guarantee": 0, "risk": None, "false_per_hour": None, "warmup_s": 0, "alarm_hold": False},
    )


def with_model(config: Config, model: object = None, robust: bool | None = None) -> tuple[Config, object]:
    """The config with the options applied, and the user's own model if there is one."""
    if robust is not None:
        config = revised(config, training={"robust": robust})
    if isinstance(model, str) and (is_architecture(model) or not {".", "/"} & set(model)):
        return revised(config, model={"architecture": model, "file": None}), None
    own = config.model.file if model is None else model
    if own is None:
        return config, None
    if robust:
        raise StreamGuardError("--robust trains a network, but your own model is used exactly as it is")
    return revised(config, model={"architecture": "own", "file": None}, training={"robust": False}), own


def fit(
    config: Config,
    recordings: Sequence[Recording],
    own_model: object = None,
    seed: int = 0,
    progress: Progress = silent,
    cross_validates: bool = False,
) -> Bundle:
    """Train a network, or take the user's; fit the detectors; calibrate on each recording's held-out end.

    The scorecard is of that end, or with `cross_validates` of every cue, which takes three more trainings.
    """
    if not recordings:
        raise StreamGuardError("fitting needs at least one recording")
    check_names(config)
    if config.signal.bank_hz and own_model is None:
        raise StreamGuardError("signal.bank_hz is for your own model; the built-in ones take a single band")
    classifier: Classifier | None = None if own_model is None else adopt(own_model, config)
    fingerprints = tuple(recording.fingerprint() for recording in recordings)
    refuse_duplicates([recording.name for recording in recordings], fingerprints)
    surveyed = living_parts(recordings, config)
    prepared = [one.prepared for one in surveyed]
    splits = _splits(config, surveyed, training=classifier is None)
    if classifier is None:
        build_for(config)  # A shape that the network cannot take should be named before the data are blamed.
        examples = _labelled(config, prepared, splits)
        with progress("training", config.training.steps) as advance:
            classifier = train_network(config, examples, seed, advance)
    else:
        examples = _unlabelled(config, prepared, splits)
    epochs, labels = stacked(examples[:: -(-len(examples) // MOST_EXAMPLES)])
    seems_to_work = True
    if own_model is not None:
        labels = own_predictions(config, classifier, epochs)
        seems_to_work = check_scale(config, classifier, recordings, labels.tolist())
    panel = Panel.fit(config, classifier, epochs, labels)

    baseline = pooled(surveyed)
    baseline = replace(baseline, fitted_covariance=baseline.covariance)
    held_out = [(prepare(one, config, baseline), split) for one, split in zip(recordings, splits, strict=True)]
    result = calibrate_on(config, panel, held_out, seed)
    provenance = Provenance(
        sfreq=recordings[0].sfreq,
        synthetic=any(recording.synthetic for recording in recordings),
        trained_on=fingerprints,
        calibrated_on=fingerprints,
        calibration_s=result.duration_s,
        fitted=datetime.date.today(),
        rounds=_rounds(config, recordings),
        rank=None if baseline.covariance is None else rank_of(baseline.covariance),
    )
    unseen = [example for one, split in held_out for example in cued(one, first=split)]
    seen_eeg = SeenEeg().having("fitted", config, recordings)
    bundle = with_odds(Bundle(config, result.panel, result.fusion, baseline, provenance, seen_eeg=seen_eeg), unseen)
    bundle = on_every_flash(with_guarantee(bundle, prepared, unseen, seed, progress), prepared, seed, progress)
    if not seems_to_work and unseen and (check := check_decoder(bundle, recordings)).verdict == "no_go":
        return bundle.recording(last_check=check)
    if cross_validates and own_model is None:
        return replace(bundle, scorecard=cross_validated(bundle, prepared, seed, progress) or bundle.scorecard)
    return bundle


def _rounds(config: Config, recordings: Sequence[Recording]) -> tuple[int, ...]:
    """Digests of each recording's first rounds. Any speller keeps them, since `tune` can make it secret."""
    repeats = Repeats()
    for recording in recordings:
        for markers in islice(paradigm_of(config).rounds(recording), _MOST_ROUNDS):
            repeats.has_met(markers)
    return tuple(repeats.digests)


def _splits(config: Config, surveyed: Sequence[Surveyed], training: bool) -> list[int]:
    """Where each recording's calibration part begins. A user's model needs no training data, so it gets more."""
    living = [np.flatnonzero(one.living) for one in surveyed]
    wanted = config.epoch_shape[1] * (1.2 / config.policy.false_reject_budget + len(surveyed))
    share = np.clip(wanted / sum(map(len, living)), *_HELD_OUT) if training else 0.6
    return [int(samples[int(len(samples) * (1 - share))]) if len(samples) else 0 for samples in living]


def _labelled(config: Config, prepared: Sequence[Prepared], splits: Sequence[int]) -> list[Example]:
    for one in prepared:
        refuse_sealed(one.recording)
        paradigm_of(config).check_labels(one.recording)
    examples = [example for one, split in zip(prepared, splits, strict=True) for example in cued(one, stop=split)]
    if lacking := lacking_class(config, examples):
        name, count = lacking
        markers = ", ".join(marker for marker, to in config.epochs.markers.items() if to == name)
        found = sorted({marker for one in prepared for marker in one.recording.event_counts()})
        raise StreamGuardError(
            f"class {name!r} (marker {markers or 'not set'}) has {count} usable training epochs and "
            f"needs at least 2; the recordings' markers are {', '.join(found[:20])}"
        )
    return examples


def _unlabelled(config: Config, prepared: Sequence[Prepared], splits: Sequence[int]) -> list[Example]:
    """Sliding windows, which the model itself labels: a user's recordings need no markers."""
    examples, hop = [], max(config.epoch_shape[1] // 8, sum(splits) // MOST_EXAMPLES)
    for one, split in zip(prepared, splits, strict=True):
        paradigm_of(config).check_cues(one.recording)
        examples += sliding(one, hop, split)
    if len(examples) < 10:
        raise StreamGuardError(f"only {len(examples)} usable windows to fit the detectors on; give more clean data")
    return examples
