"""`policy.guarantee`, from `fit` to the decision."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from mne.decoding import CSP
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

import streamguard
from rig import cli, essence, play, succeed
from streamguard import Bundle, Event, StreamGuardError, StreamGuardWarning
from streamguard.config import load_config, revised
from streamguard.fitting.examples import cued, stacked
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.injection import AttackPlan, inject

CONFIG = revised(
    load_config("synthetic"),
    model={"architecture": "slowwave"},
    training={"steps": 20},
    witness={"kind": "auto", "required": True},
    policy={"warmup_s": 0},
)


def with_response(recording, response):
    """Cues that say nothing of the rhythm, each followed by `response(is_left, seconds)` on C3 and Cz."""
    random, samples, seconds = (
        np.random.default_rng(len(recording.name)),
        recording.samples.copy(),
        np.arange(300) / 128,
    )
    events = tuple(Event(event.sample, random.choice(["left", "right"]).item()) for event in recording.events)
    for event in events:
        samples[event.sample :][:300, 3:5] += response(event.marker == "left", seconds, random)[:, None]
    return replace(recording, samples=samples, events=events)


def flicker(is_left, seconds, random):
    return 5 * np.sin(2 * np.pi * ((31 if is_left else 34.5) * seconds + random.random()))


def potential(is_left, seconds, random):
    return (25 if is_left else -25) * np.exp(-((seconds - 0.8) ** 2) / 0.05)


def test_every_scored_decision_carries_its_proof(proven, later):
    decisions, guarantee = play(proven, later)[2:], proven.config.policy.guarantee
    for one in decisions:
        holds = one.proof.label == one.prediction.label and one.proof.radius > guarantee / 2
        assert holds or not one.accepted
        assert one.proof.radius_uv == pytest.approx(one.proof.radius * proven.baseline.unit_uv.min())
        assert one.cause != "unproven" or (one.reason, holds) == ("low_confidence", False)
    assert np.mean([one.accepted for one in decisions]) > 0.6
    assert set(json.loads(decisions[0].to_json())["proof"]) == {"radius", "radius_uv", "label"}


def test_unproven_rejects_touch_neither_the_budget_nor_the_alarm(proven, bundle, later):
    strict = streamguard.tune(proven, {"policy.guarantee": 50})
    guard, decisions, plain = streamguard.load(strict, hop_s=0.5), play(strict, later), play(bundle, later)
    assert [one.p_value for one in decisions] == [one.p_value for one in plain]
    assert [one.cause for one in decisions] == [one.cause or "unproven" for one in plain]
    guard.push(later.samples, later.times())
    assert not guard.alarm.raised


def test_no_adaptive_attack_within_the_guarantee_turns_a_command(proven, later):
    def turned(guarantee):
        guard = streamguard.tune(proven, {"policy.guarantee": guarantee, "policy.alarm_hold": False})
        attacked = inject(later, guard, AttackPlan("adaptive", 0.2, from_s=12, unit_uv=proven.baseline.unit_uv))
        pairs = zip(play(guard, later), play(guard, attacked.recording), strict=True)
        return sum(was.accepted and now.accepted and was.command != now.command for was, now in pairs)

    assert turned(0.2) == 0 < turned(0.01)


@pytest.mark.parametrize(("response", "kind"), [(potential, "waveform"), (flicker, "beamformer"), (None, "rhythm")])
@pytest.mark.slow
def test_fit_picks_the_kind_that_reads_the_data(response, kind):
    config = revised(CONFIG, signal={"band_hz": [1, 40], "filter_order": 2}, model={"architecture": "shallowcnn"})
    recording = synthetic(1, 1, 240)
    bundle = streamguard.fit(config, [with_response(recording, response) if response else recording])
    assert bundle.witness.decoder.name == kind
    if kind == "beamformer":
        assert {31, 34.5} <= {round(2 * hz) / 2 for hz in bundle.witness.decoder.frequencies_hz}


@pytest.mark.parametrize(("standardise", "labelled"), [("none", False), ("zscore", True), ("moving", True)])
@pytest.mark.slow
def test_an_own_model_gets_a_witness_whatever_its_standardisation(standardise, labelled):
    config = revised(CONFIG, signal={"standardise": standardise, "band_hz": [8, 30]}, witness={"kind": "rhythm"})
    recording = synthetic(1, 1, 240)
    epochs, labels = stacked(cued(prepare_alone(recording, config)))
    model = make_pipeline(CSP(4), LinearDiscriminantAnalysis()).fit(epochs.double().numpy(), labels.numpy())
    bundle = streamguard.fit(config, [recording if labelled else replace(recording, events=())], model=model)
    decisions = play(bundle, synthetic(1, 2, 90))
    assert all(one.proof for one in decisions)
    assert np.mean([one.command == one.epoch.marker for one in decisions]) > 0.6
    assert ("witness" in streamguard.load(bundle).check(epochs[0]).skipped) == (standardise != "none")


def test_where_no_witness_works_fit_says_so():
    config, recording = revised(CONFIG, policy={"guarantee": 30}, witness={"kind": "waveform"}), synthetic(1)
    with pytest.raises(StreamGuardError, match=r"witness.*guarantee"):
        streamguard.fit(config, [recording])
    with pytest.warns(StreamGuardWarning, match="NO guarantee"):
        bundle = streamguard.fit(revised(config, witness={"required": False}), [recording])
    assert bundle.config.policy.guarantee == 0
    assert any(one.accepted and one.proof is None for one in play(bundle, synthetic(1, 2, 30)))


@pytest.mark.parametrize("model", ["rhythm", "slowwave"])
def test_a_model_that_is_its_own_witness_always_agrees_with_it(model):
    config = revised(CONFIG, policy={"guarantee": 0.001}, epochs={"length_s": 1.9})
    bundle = streamguard.fit(config, [synthetic(1)], model=model, robust=True)
    assert all(one.proof.label == one.prediction.label for one in play(bundle, synthetic(1, 2, 60)))


def test_calibrate_measures_the_radius_in_the_new_users_microvolts(proven, later):
    def louder(recording):
        return replace(recording, samples=3 * recording.samples)

    again = streamguard.calibrate(proven, [louder(synthetic(7, 1))])
    for quiet, loud in zip(play(proven, later), play(again, louder(later)), strict=True):
        assert (loud.proof.radius, loud.proof.radius_uv) == pytest.approx(
            (quiet.proof.radius, 3 * quiet.proof.radius_uv), rel=1e-3
        )


def test_a_guarantee_without_its_witness_does_not_load(proven, tmp_path):
    broken = replace(proven.witness, weights=proven.witness.weights | {"bias": torch.full((2,), torch.nan)})
    for witness in (None, broken):
        replace(proven, witness=witness).save(tmp_path / "a.sg")
        with pytest.raises(StreamGuardError, match="witness"):
            Bundle.load(tmp_path / "a.sg")


def test_tune_changes_policy_and_shows_the_price(proven, proven_path, later, tmp_path):
    settings = ("policy.guarantee=0.1", "policy.false_reject_budget=0.2", "detectors.weights.bu=", 'name="a=b"')
    said = succeed("tune", proven_path, *settings, "-o", tmp_path / "a.sg")
    tuned = Bundle.load(tmp_path / "a.sg")
    assert (tuned.config.policy.guarantee, tuned.config.name, "bu" in tuned.panel.detectors) == (0.1, "a=b", False)
    (row,) = [line.split() for line in said.splitlines() if "this guard" in line]
    assert (row[0], sum(map(int, row[2:8:2]))) == ("0.1", len(tuned.scorecard))
    assert all(one.p_value > 0.2 and one.proof.radius > 0.05 for one in play(tuned, later) if one.accepted)
    assert essence(play(Bundle.load(proven_path), later)) == essence(play(proven, later))


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("signal.rate_hz=100", "needs a new fit"),
        ("training.steps=5", "needs a new fit"),
        ("detectors.weights.cosine=1", "cosine has not been fitted"),
        ('epochs.markers={a="up", b="down"}', "classes are left, right"),
        ("policy.guarantee=0.1", "has no witness"),
        ("policy.false_reject_budget=0.0001", "run `streamguard calibrate`"),
        ("policy.guarantee=-1", "greater than or equal to 0"),
        ("policy.guaranty=1", "unknown key"),
        ("nothing.at_all=1", "unknown key"),
        ("name=chair", "needs quotes"),
        ("policy.guarantee", "KEY=VALUE"),
    ],
)
def test_what_tune_cannot_do_is_named(bundle_path, tmp_path, setting, cause):
    ran = cli("tune", bundle_path, setting, "-o", tmp_path / "a.sg")
    assert (ran.status, cause in ran.err, list(tmp_path.iterdir())) == (2, True, [])
