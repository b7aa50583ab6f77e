"""Subjects' epochs, and who plays which part in each fold."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from streamguard.arrays import Array
from streamguard.attacks.registry import ATTACKS
from streamguard.config import Config, StreamGuardError, revised
from streamguard.config.registry import Registry
from streamguard.detectors.registry import DETECTORS
from streamguard.networks.registry import NETWORKS
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.recording import refuse_duplicates
from streamguard_offline.paper.datasets import Subjects

_SAME_CUE_S = 1e-4
"""A data set's every event is a trial, however close the next."""
LEAST_SUBJECTS = 4


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    epochs: Array
    labels: Array
    fingerprints: dict[str, str]
    """Of each recording, by file name."""
    synthetic: bool

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.epochs.tobytes() + self.labels.tobytes()).hexdigest()


@dataclass(frozen=True)
class Fold:
    test: Subject
    attacker: Subject
    """Trains the substitute whose examples the detectors are tested on."""
    defender: Subject
    """Trains the substitute whose examples the detectors are trained on."""
    training: tuple[Subject, ...]


def paper_config(config: Config) -> Config:
    """The config with the paper's preprocessing in place of the guard's own, and default detectors."""
    paper = config.benchmark
    if paper is None:
        raise StreamGuardError(f"config {config.name!r} has no [benchmark] section; copy one from a preset")
    signal = {"rate_hz": paper.rate_hz, "band_hz": paper.band_hz, "standardise": paper.standardise}
    installed = [name for registry in (DETECTORS, ATTACKS, NETWORKS) for name in registry.offered]
    chosen = installed if paper.plugins is None else paper.plugins
    if missing := [name for name in chosen if name not in installed]:
        raise StreamGuardError(f"benchmark.plugins names {missing[0]!r}, but no installed package offers it")
    plain = Config(
        name=config.name,
        source=config.source,
        signal=config.signal,
        epochs=config.epochs,
        benchmark=paper,
        plugins=config.plugins,
    )
    weights = plain.detectors.weights | {name: 1.0 for name in chosen if name in DETECTORS.offered}
    return revised(
        plain,
        signal=signal | {"filter_order": 5, "settle_s": 1, "bank_hz": ()},
        epochs={"starts_s": paper.starts_s, "length_s": paper.length_s},
        detectors={"weights": weights, "layer": config.detectors.layer},
        benchmark={"plugins": chosen},
    )


def plugins_among(registry: Registry[Any], config: Config) -> list[str]:
    assert config.benchmark is not None
    return [name for name in config.benchmark.plugins or () if name in registry.offered]


def load_subjects(subjects: Subjects, config: Config, advance: Callable[[], None] = lambda: None) -> list[Subject]:
    if len(subjects) < LEAST_SUBJECTS:
        raise StreamGuardError(
            f"found {len(subjects)} subjects ({', '.join(subjects)}); the protocol needs {LEAST_SUBJECTS}: "
            "one to test, two for the substitutes and at least one to train the target"
        )
    loaded, names, fingerprints = [], [], []
    for name, readers in subjects.items():
        epochs, labels, own, synthetic = [], [], {}, False
        for number, read in enumerate(readers, 1):
            recording = read()
            names.append(recording.name)
            fingerprints.append(recording.fingerprint())
            refuse_duplicates(names, fingerprints)
            prepared = prepare_alone(recording, revised(config, epochs={"cue_gap_s": _SAME_CUE_S}))
            cut = np.array([(start, cue.label) for cue in prepared.cues() for start in cue.starts])
            if not len(cut):
                raise StreamGuardError(
                    f"{recording.name} has none of the markers {', '.join(config.epochs.markers)}; "
                    "is its events file missing?"
                )
            breaks = np.array([prepared.resampler.to_output(at) for at, _ in prepared.recording.gaps], int)
            cut = cut[~((cut[:, :1] < breaks) & (breaks < cut[:, :1] + prepared.n_times)).any(axis=1)]
            epochs.append(prepared.epochs(cut[:, 0]))
            labels.append(cut[:, 1])
            own[f"{number}:{Path(recording.name).name}"] = fingerprints[-1]
            synthetic |= recording.synthetic
        loaded.append(Subject(name, np.concatenate(epochs), np.concatenate(labels), own, synthetic))
        advance()
    return loaded


def leave_one_out(subjects: list[Subject]) -> list[Fold]:
    """The two subjects after the test subject train the substitutes; the rest train the target."""
    turns = [subjects[first:] + subjects[:first] for first in range(len(subjects))]
    return [Fold(turn[0], turn[1], turn[2], tuple(turn[3:])) for turn in turns]
