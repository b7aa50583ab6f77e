"""Whether a bundle's parts fit one another. A right checksum does not show that."""

import numpy as np

from streamguard.bundle.contents import Contents
from streamguard.config import StreamGuardError
from streamguard.config.registry import blamed_on
from streamguard.recordings.landmarks import N_BYTES


def validate(contents: Contents) -> None:
    config = contents.config
    if not contents.baseline.fits(config.epoch_shape[0]):
        raise StreamGuardError("its channel amplitudes or other measures do not fit its channels")
    least = 1 / config.policy.false_reject_budget - 1
    if not all(
        one.ndim == 1 and len(one) >= least and np.isfinite(one).all() for one in contents.fusion.scores.values()
    ):
        raise StreamGuardError("its calibration scores are too few or not finite")
    seen_eeg = contents.seen_eeg
    if not (
        seen_eeg.landmarks.shape[1:] == (N_BYTES,)
        and seen_eeg.uses.shape == seen_eeg.times.shape == seen_eeg.landmarks.shape[:1]
    ):
        raise StreamGuardError("its landmarks of the EEG that it has met do not fit one another")
    probe = np.random.default_rng(0).standard_normal(config.input_shape, np.float32)
    with blamed_on(f"the model {config.model.architecture!r}"):
        logits = contents.panel.score_one(probe, (0,)).logits
    if logits.shape != (1, len(config.epochs.labels)):
        raise StreamGuardError("its model's outputs do not fit its classes")
    prover = contents.prover(config.signal.rate_hz)
    if prover and not prover(probe, 0, 1.0).radius >= 0:
        raise StreamGuardError("its witness gives no finite radius")
