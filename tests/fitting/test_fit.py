from dataclasses import replace

import numpy as np
import pytest
import torch

import streamguard
from rig import brisk_config, play
from streamguard import StreamGuardError, StreamGuardWarning
from streamguard.attacks.job import Job, lead
from streamguard.attacks.registry import ATTACKS, perturb
from streamguard.config import load_config, revised
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.trials import Trials


def weights(bundle):
    return torch.cat([torch.tensor(one).flatten().float() for one in bundle.panel.classifier.store().arrays.values()])


def test_the_calibration_part_never_reaches_the_model():
    config, recording = (
        revised(brisk_config(), signal={"standardise": "zscore"}, training={"jitter_s": 1}),
        synthetic(1),
    )
    samples = recording.samples.copy()
    samples[-128 * 20 :] = samples[-128 * 20 :][::-1] - samples[-1] + samples[-128 * 20]
    one, two = (streamguard.fit(config, [r]) for r in (recording, replace(recording, samples=samples)))
    assert torch.equal(weights(one), weights(two))
    assert not np.array_equal(one.fusion.scores["margin"], two.fusion.scores["margin"])


def test_calibration_keeps_the_model_and_meets_the_budget(bundle):
    calibrated = streamguard.calibrate(bundle, [replace(synthetic(8, 1, 300), events=())])
    assert torch.equal(weights(calibrated), weights(bundle))
    decisions = [one for one in play(calibrated, synthetic(8, 2, 400), hop_s=1) if one.reason != "warming_up"]
    assert 0.01 < np.mean([not one.accepted for one in decisions]) < 0.1


def test_too_little_data_is_said(bundle):
    with pytest.warns(StreamGuardWarning, match="`calibrate`"):
        streamguard.calibrate(bundle, [synthetic(8, 1, 25)])
    with pytest.raises(StreamGuardError, match="false_reject_budget"):
        streamguard.calibrate(bundle, [synthetic(8, 1, 6)])
    with pytest.warns(StreamGuardWarning, match=r"fitted.*synthetic:1:1"):
        streamguard.calibrate(bundle, [synthetic(1, 1)])


def test_an_average_reference_works():
    def referenced(session):
        recording = synthetic(1, session)
        return replace(recording, samples=(recording.samples - recording.samples.mean(1, keepdims=True)).astype("f4"))

    bundle = streamguard.calibrate(streamguard.fit(brisk_config(), [referenced(1)]), [referenced(2)])
    assert np.mean([one.accepted for one in play(bundle, referenced(3))]) > 0.8


@pytest.mark.slow
def test_robust_training_flips_less_on_real_eeg(data):
    config = revised(load_config("eegmmidb"), training={"steps": 150})
    *training, test = [streamguard.read_recording(data / f"eegmmidb/S00{s}/S00{s}R04.edf") for s in (1, 3, 5, 9, 7)]

    def right_under_attack(robust):
        bundle = streamguard.fit(config, training, robust=robust)
        job = Job(Trials.of(bundle, test).surface("stream"), bundle.panel.classifier, 0.1, torch.Generator())
        return (lead(job.logits(perturb(ATTACKS["pgd"], job)), job.surface.labels) > 0).sum().item()

    assert right_under_attack(True) >= right_under_attack(False) + 4


def test_fitting_and_the_stream_agree_on_what_is_sound(bundle):
    recording = synthetic(7, 2, 40)
    recording.samples[128 * 10 : 128 * 16] = np.tile(recording.samples[128 * 9 : 128 * 10], (6, 1))
    recording.samples[128 * 25, 3] = np.nan
    recording = replace(recording, gaps=((128 * 32, 3 / 128),))
    prepared, decisions = prepare(recording, bundle.config, bundle.baseline), play(bundle, recording, hop_s=0.5)
    assert [prepared.is_sound(64 * row) for row in range(len(decisions))] == [bool(d.prediction) for d in decisions]
    assert not any(prepared.is_sound(128 * second) for second in (11, 13, 24, 31))
