"""Setting the thresholds on clean data that neither the model nor the detectors were fitted on."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError, StreamGuardWarning
from streamguard.detectors.detector import CleanData, SignalDetector
from streamguard.detectors.fusion import Fusion
from streamguard.detectors.panel import Panel, clean_data
from streamguard.fitting.examples import Example, stacked
from streamguard.fitting.folds import Fold, cut_folds
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.path.repair import Repair
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.preprocessing.recorded.survey import Surveyed, survey
from streamguard.recordings import Recording

_HOP_S = 0.25
_MOST_WINDOWS = 1000
_MOST_VALUES = 100_000_000
_FOLDS = 4
_NEARLY_ALL = 0.99
_MOST_NOTES = 3


@dataclass(frozen=True)
class Calibrated:
    panel: Panel
    fusion: Fusion
    duration_s: float


def living_parts(
    recordings: Sequence[Recording], config: Config, earlier: Baseline | None = None, repair: Repair | None = None
) -> list[Surveyed]:
    """Each recording with its own baseline. Says which stretches are left out."""
    surveyed = survey(recordings, config, earlier, repair)
    if not any(one.living.any() for one in surveyed):
        raise StreamGuardError(
            f"{recordings[0].name} holds no living EEG: {'; '.join(surveyed[0].notes()) or 'it is too short'}. "
            "If it does, turn that check off with quality.check_head = false or quality.loop_s = 0"
        )
    for one in surveyed:
        if notes := list(one.notes()):
            more = f", and {len(notes) - _MOST_NOTES} more stretches" if len(notes) > _MOST_NOTES else ""
            message = f"{one.prepared.recording.name}: left out {'; '.join(notes[:_MOST_NOTES])}{more}"
            warnings.warn(message, StreamGuardWarning, stacklevel=3)
    return surveyed


def calibrate_on(
    config: Config, panel: Panel, stretches: Sequence[tuple[Prepared, int]], seed: int, is_new_model: bool = False
) -> Calibrated:
    """Calibrate on sliding windows over each recording from the given sample on.

    The signal detectors are fitted on them, and if the model is new to the panel, so are all the others.
    """
    rate, (n_channels, n_times) = config.signal.rate_hz, config.epoch_shape
    room = sum(max(prepared.filtered.shape[1] - first - n_times, 0) for prepared, first in stretches)
    most = max(min(_MOST_WINDOWS, _MOST_VALUES // (n_channels * n_times)), 3 / config.policy.false_reject_budget)
    hop = max(round(min(_HOP_S * rate, n_times / 4)), math.ceil(room / most), 1)
    windows = [
        Example(prepared, start, 0, start)
        for prepared, first in stretches
        for start in range(first, prepared.filtered.shape[1], hop)
        if prepared.is_sound(start)
    ]
    overlap = math.ceil(n_times / hop)
    _check_enough(config, len(windows), overlap, room // hop)
    epochs = stacked(windows)[0]

    refitted = [
        name for name, one in panel.detectors.items() if (one.state and is_new_model) or name in panel.signal_detectors
    ]
    kept = replace(panel, detectors={name: one for name, one in panel.detectors.items() if name not in refitted})
    scores = {name: one.double().numpy() for name, one in kept.score_many(epochs, seed).by_detector.items()}
    clean = clean_data(config, panel.classifier, epochs)
    detectors = panel.detectors | {name: panel.detectors[name].refitted(clean) for name in refitted}
    folds = cut_folds(windows, _FOLDS)
    scores |= {name: _cross_fitted(panel, name, clean, folds) for name in refitted}
    is_unjudged = np.concatenate(
        [paradigm_of(config).never_judges(one, [w.start for w in windows if w.prepared is one]) for one, _ in stretches]
    )
    scores |= {name: _as_judged(scores[name], is_unjudged, config) for name in panel.signal_detectors}
    if broken := [name for name, one in scores.items() if not np.isfinite(one).all()]:
        raise StreamGuardError(f"{broken[0]} is not finite on clean data; check the model's expected input")
    fusion = Fusion(detectors, config.detectors.weights, scores)
    return Calibrated(replace(panel, detectors=detectors), fusion, len(epochs) * hop / rate)


def _as_judged(scores: Array, is_unjudged: Array, config: Config) -> Array:
    """What happens between trials, such as a step in the signal at each cue, must not set a threshold for the trials.

    If the windows that the guard never judges score far above the others, each takes the score of a judged one near it.
    """
    judged = np.flatnonzero(~is_unjudged)
    if not is_unjudged.any() or len(judged) < 1 / config.policy.false_reject_budget:
        return scores
    if np.median(scores[is_unjudged]) <= np.quantile(scores[judged], _NEARLY_ALL):
        return scores
    return np.asarray(scores[judged[judged.searchsorted(np.arange(len(scores))).clip(max=len(judged) - 1)]])


def _cross_fitted(panel: Panel, name: str, clean: CleanData, folds: Sequence[Fold]) -> Array:
    """Each stretch's scores from a detector fitted on the windows that share no sample with it."""
    scores = []
    for fold in folds:
        fitted = panel.detectors[name].refitted(clean[fold.training])
        held_out = clean.epochs[fold.held_out]
        if isinstance(fitted, SignalDetector):
            scores += [fitted.score_signal(batch) for batch in held_out.split(64)]
        else:
            alone = replace(panel, detectors={name: fitted})
            scores.append(alone.score_many(held_out, batch_size=64).by_detector[name])
    return torch.cat(scores).double().numpy()


def _check_enough(config: Config, count: int, overlap: int, offered: int) -> None:
    budget, length_s = config.policy.false_reject_budget, config.epochs.length_s
    wanted = f"a false-reject budget of {budget:g} wants about {length_s / budget:.0f} s of clean signal"
    if count < max(1 / budget, 3 * overlap):
        spoilt = f" ({offered - count} more failed the signal-quality checks)" if offered > count + overlap else ""
        raise StreamGuardError(
            f"too little data to calibrate: {count} usable windows{spoilt}, and {wanted}; "
            "give more data or raise policy.false_reject_budget"
        )
    if count / overlap < 1 / budget:
        warnings.warn(
            f"the calibration data hold only about {count // overlap} independent epochs, too few to be sure of "
            f"the threshold: {wanted}. Run `calibrate` on more",
            StreamGuardWarning,
            stacklevel=3,
        )
