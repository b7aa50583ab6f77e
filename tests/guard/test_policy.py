import math
from dataclasses import replace

import numpy as np
import pytest

import streamguard
from rig import play
from streamguard import load_config
from streamguard.arrays import in_64_bits
from streamguard.attacks.gate import Gate
from streamguard.config import revised
from streamguard.detectors.registry import DETECTORS
from streamguard.detectors.subspace import Subspace
from streamguard.guard.alarm import Alarm
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.injection import AttackPlan, inject


def noisy(recording, level_uv):
    noise = np.random.default_rng(0).normal(size=recording.samples.shape)
    return replace(recording, samples=recording.samples + noise * np.reshape(level_uv, (-1, 1)))


def test_a_sustained_attack_raises_the_alarm_which_holds_and_then_clears(bundle):
    recording = synthetic(7, 3, 75)
    attacked = inject(recording, bundle, AttackPlan("noise", 0.3, from_s=16)).recording
    attacked.samples[128 * 46 :] = recording.samples[128 * 46 :]
    after = [one.reason for one in play(bundle, attacked) if one.epoch.start > 47]
    assert after[:2] == ["alarm"] * 2
    assert "ok" in after[2:6]


def test_overlapping_windows_count_once_towards_the_alarm():
    alarm = Alarm(load_config("synthetic"))
    for tenth in range(20):
        alarm.observe(tenth / 10, 100, is_clean=False)
    assert 0.5 < alarm.state.level < 0.7
    for second in (4, 6):
        alarm.observe(second, 100, is_clean=False)
    assert alarm.raised


def test_a_slightly_noisier_day_is_followed(bundle, later):
    frozen = bundle.config.policy.model_copy(update={"recentre_sd": 0, "follow_sd": 0})
    fixed = replace(bundle, config=bundle.config.model_copy(update={"policy": frozen}))
    following, still = (
        sum(one.reason in ("attack", "alarm") for one in play(b, noisy(later, 0.45))) for b in (bundle, fixed)
    )
    assert following <= 3 < 8 <= still


@pytest.mark.parametrize("ramp", [True, False])
def test_no_signal_walks_the_threshold_past_its_bound(bundle, ramp):
    recording, policy = synthetic(7, 4, 200), bundle.config.policy
    level = np.interp(recording.times(), [15, 150], [0, 8]) if ramp else 8
    early, late = Gate.through(bundle, noisy(recording, level))(np.array([[128 * 9, 128 * 195]])).shifts[
        "subspace high"
    ][0]
    spread = next(tail.spread for tail in bundle.fusion.tails if tail.detector == "subspace")
    bound = (policy.recentre_sd + policy.follow_sd + policy.headroom_sd) * spread
    assert late <= bound + 1e-9
    assert late > early + spread if ramp else late == pytest.approx(bound)


def test_a_large_blink_is_not_called_an_attack(bundle, later):
    samples = later.samples.copy()
    samples[later.events[8].sample + 100 :][:26, 0] += 900 * np.hanning(26)
    decision = play(bundle, replace(later, samples=samples))[8]
    assert decision.reason == "bad_signal"
    assert "Fz" in decision.detail


class Negated(Subspace):
    suspicious = ("low",)

    def score_signal(self, epochs):
        return -super().score_signal(epochs)


class Inverted(Subspace):
    suspicious, log_scale = ("low",), True

    def score_signal(self, epochs):
        return math.e ** -in_64_bits(super().score_signal(epochs))


@pytest.mark.parametrize("mirror", [Negated, Inverted])
def test_drift_follows_a_tail_whatever_its_sign_and_scale(monkeypatch, mirror):
    config = revised(
        load_config("synthetic"), detectors={"weights": {"subspace": 1}}, training={"steps": 2}, policy={"guarantee": 0}
    )

    def p_values():
        bundle = streamguard.fit(config, [synthetic(7, 1, 200)])
        return [one.p_value for one in play(bundle, noisy(synthetic(7, 2, 60), 0.3), hop_s=1) if one.p_value]

    expected = p_values()
    monkeypatch.setitem(DETECTORS.built_in, "subspace", mirror)
    assert p_values() == pytest.approx(expected)
