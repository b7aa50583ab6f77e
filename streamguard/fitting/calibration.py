"""Making a guard one user's for one day, and saying how good the result is."""

import datetime
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.provenance import Check
from streamguard.checking.accuracy import decide
from streamguard.checking.diagnosis import always_wins, montage_changes
from streamguard.checking.verifying import check_decoder
from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.config.progress import Progress, silent
from streamguard.fitting import adaptation
from streamguard.fitting.examples import sliding, stacked, thinned
from streamguard.fitting.personal import personalised
from streamguard.fitting.repairing import covariance_by_position, repair_for
from streamguard.fitting.thresholds import calibrate_on, living_parts
from streamguard.models.builtin import BuiltIn
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.path.repair import Repair
from streamguard.preprocessing.recorded.prepared import Prepared, prepare
from streamguard.preprocessing.recorded.survey import pooled
from streamguard.preprocessing.soundness.structure import NO_HEAD
from streamguard.recordings import Recording
from streamguard.recordings.recording import refuse_duplicates

_MOST_WINDOWS = 300
_QUICK_SPAN_S = 2.0
"""A montage on which a head was told from noise this quickly shows any other head too."""


def calibrate(
    bundle: Bundle,
    recordings: Sequence[Recording],
    seed: int = 0,
    *,
    adapt: bool = False,
    without: Sequence[str] = (),
    progress: Progress = silent,
    say: Callable[[str], None] = lambda line: None,
) -> Bundle:
    """Channel scales, signal detectors and thresholds from a user's clean recordings."""
    if not recordings:
        raise StreamGuardError("calibration needs at least one recording")
    config, provenance = bundle.config, bundle.provenance
    fingerprints = tuple(recording.fingerprint() for recording in recordings)
    refuse_duplicates([recording.name for recording in recordings], fingerprints)
    for recording in recordings:
        if bundle.learnt_from(recording) == "fitted":
            _warn(f"the guard was fitted on {recording.name}, so thresholds set on it may reject too much")
    baseline = _baseline(bundle, recordings, without)
    prepared = [prepare(recording, config, baseline) for recording in recordings]
    result = personalised(bundle.child(baseline=baseline), prepared)
    tried = None
    if adapt:
        tried = adaptation.adapt(result, prepared, seed, progress)
        say(tried.said)
    if parts := tried.parts if tried else None:
        result = replace(result, panel=replace(result.panel, classifier=parts.classifier), witness=parts.witness)
    is_new_model = result.panel.classifier is not bundle.panel.classifier
    thresholds = calibrate_on(config, result.panel, [(one, 0) for one in prepared], seed, is_new_model)
    seen_eeg = bundle.seen_eeg.having("fitted" if parts else "calibrated", config, recordings)
    result = replace(result, panel=thresholds.panel, fusion=thresholds.fusion, seen_eeg=seen_eeg).recording(
        sfreq=recordings[0].sfreq,
        synthetic=provenance.synthetic or any(recording.synthetic for recording in recordings),
        trained_on=provenance.trained_on + (fingerprints if parts else ()),
        calibrated_on=fingerprints,
        calibration_s=thresholds.duration_s,
        calibrated=datetime.date.today(),
        adapted=provenance.adapted or bool(parts),
    )
    check: Check | None = None
    if tried and parts and not paradigm_of(config).combines_epochs:
        check = decide(config, tried.answers, any(recording.synthetic for recording in recordings))
    elif not parts and any(one.cues() for one in prepared):
        check = check_decoder(result, recordings)
    if check and check.verdict == "no_go":
        _warn(f"NO-GO. Do not drive a device with this guard: {check.why}" + (f"; {check.hint}" if check.hint else ""))
    elif not check or check.verdict != "go":
        _warn_of_changes(bundle, result, prepared)
    # The guard has now learnt from these cues, so they cannot clear a failure.
    if provenance.failure:
        return result
    recorded_at = min(seen_eeg.recorded_at(config, one) for one in recordings)
    return result.recording(last_check=check and check.model_copy(update={"recorded_at": recorded_at}))


def _baseline(bundle: Bundle, recordings: Sequence[Recording], without: Sequence[str]) -> Baseline:
    config, earlier, repair = bundle.config, bundle.baseline, None
    if without:
        repair = _repair(bundle, without)
    baseline = pooled(living_parts(recordings, config, earlier, repair))
    if 0 < earlier.head_span_s <= _QUICK_SPAN_S and baseline.head and not baseline.head_span_s:
        raise StreamGuardError(
            f"{recordings[0].name} holds no living EEG: {NO_HEAD.detail}. If it does, turn that check off with "
            "quality.check_head = false"
        )
    ratio = np.median(baseline.amplitude_uv / earlier.amplitude_uv)
    if config.signal.standardise == "none" and not 0.01 < ratio < 100:
        raise StreamGuardError(
            f"the recordings are {ratio:.2g} times as large as those that the guard was fitted on, and its model "
            "takes them unscaled; check their unit (--unit)"
        )
    baseline = replace(baseline, fitted_covariance=earlier.fitted_covariance)
    # The next electrode to break is rebuilt from what was known while all worked.
    return replace(baseline, covariance=earlier.covariance) if without else baseline


def _repair(bundle: Bundle, without: Sequence[str]) -> Repair:
    """By the last calibration or, if the electrode was already dead or noisy then, by what the guard was fitted on."""
    config, baseline = bundle.config, bundle.baseline
    with_noise = not isinstance(bundle.panel.classifier, BuiltIn)
    if baseline.covariance is not None:
        try:
            return repair_for(config, without, baseline.covariance, with_noise)
        except StreamGuardError:
            if bundle.provenance.calibrated is None:
                raise
    fitted = baseline.fitted_covariance
    if fitted is None:
        usual_uv = np.full_like(baseline.amplitude_uv, np.median(baseline.amplitude_uv))
        fitted = covariance_by_position(config.signal.channels, usual_uv if baseline.head else baseline.amplitude_uv)
    return repair_for(config, without, fitted, with_noise)


def _warn_of_changes(old: Bundle, new: Bundle, prepared: Sequence[Prepared]) -> None:
    """What can be said without cues."""
    if new.baseline.covariance is not None and not new.baseline.repair:
        for cause in montage_changes(
            replace(old, baseline=replace(old.baseline, repair=None)), new.baseline.covariance
        ):
            _warn(cause.hint)
    hop = max(new.config.epoch_shape[1] // 2, sum(one.history.produced for one in prepared) // _MOST_WINDOWS)
    epochs = stacked(thinned([example for one in prepared for example in sliding(one, hop)], _MOST_WINDOWS))[0]
    predicted = [new.config.epochs.labels[one] for one in new.panel.classifier.logits(epochs).argmax(1).tolist()]
    if winner := always_wins([None] * len(predicted), predicted, 0.95):
        _warn(
            f"the model says {winner} for {predicted.count(winner) / len(predicted):.0%} of this signal. Unless that "
            "is what the user did, it does not work today: run `streamguard verify` on a cued recording"
        )


def _warn(message: str) -> None:
    warnings.warn(message, StreamGuardWarning, stacklevel=4)
