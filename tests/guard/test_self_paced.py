"""Idle classes, dwell and the refractory time, on synthetic EEG."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamguard
from rig import brisk_recording, play
from streamguard.bundle.odds import Odds
from streamguard.config import load_config, revised
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.recordings.synthetic import flicker
from streamguard.rules.dwell import Dwell
from streamguard.rules.verdict import Verdict
from streamguard.simulator.injection import AttackPlan, inject
from streamguard_client.decision import Prediction

CONFIG = revised(load_config("ssvep-wheelchair"), epochs={"length_s": 1})
WINDOWS = {"a": ("ok", "13"), "b": ("ok", "17"), ".": ("ok", "rest"), "!": ("attack", "13"), "?": ("bad_signal", None)}


def commands_for(windows, rest=0.01, **settings):
    """The places of the commands, for windows a quarter of a second apart."""
    rule, given = Dwell(revised(CONFIG, commands=settings)), {}
    for place, (reason, label) in enumerate(map(WINDOWS.get, windows)):
        prediction = label and Prediction(label=label, probabilities={"rest": rest, label: 1 - rest})
        verdict = replace(Verdict("low_confidence" if label == "rest" else reason, ""), prediction=prediction)
        ruled = rule(verdict, Due(start=place / 4, marker=None, place=place))
        assert (ruled.reason == "ok") == bool(ruled.command)
        given |= {place: ruled.command} if ruled.command else {}
    return given


@pytest.mark.parametrize(
    ("windows", "expected"),
    [("aaaa", {}), ("aaaaaaaa", {4: "13"}), ("aaabbbbb", {7: "17"}), ("." * 20, {})]
    + [(f"aaaa{spoiler}aaaaa", {9: "13"}) for spoiler in ".!?"],
)
def test_a_command_needs_an_unbroken_second(windows, expected):
    assert commands_for(windows) == expected


def test_a_command_needs_its_odds_over_idle():
    assert commands_for("a" * 8, rest=0.45) == {}
    assert commands_for("a" * 8, rest=0.45, odds=1.2) == {4: "13"}


@given(st.text("aaab.!?", max_size=80), st.sampled_from([0, 0.25, 1]), st.sampled_from([0, 0.5, 2]))
def test_every_command_keeps_the_dwell_and_the_refractory_time(windows, dwell_s, refractory_s):
    given = commands_for(windows, dwell_s=dwell_s, refractory_s=refractory_s)
    for place, command in given.items():
        assert place >= 4 * dwell_s
        assert {WINDOWS[one] for one in windows[place - int(4 * dwell_s) : place + 1]} == {("ok", command)}
    assert all(later - earlier >= 4 * refractory_s for earlier, later in pairwise(given))


def test_each_light_gives_one_command_and_rest_gives_none(wheelchair):
    recording = flicker(7, 2, 75)
    decisions, labels = play(wheelchair, recording), wheelchair.config.epochs.markers
    # The first light falls in warm-up.
    wanted = [labels[event.marker] for event in recording.events if event.marker != "1"][1:]
    commands = [one.command for one in decisions if one.accepted]
    assert [one for at, one in enumerate(commands) if commands[at - 1 : at] != [one]] == wanted
    assert len(commands) <= len(wanted) + 1
    assert {"idle", "pending"} <= {one.cause for one in decisions}
    first = next(one.seq for one in decisions if one.accepted)
    assert [one.leading.nearness for one in decisions[first - 4 : first + 1]] == [0, 0.25, 0.5, 0.75, 1]


def test_an_idle_user_never_raises_the_alarm(wheelchair):
    # Noise that a detector flags, from a user whose every class is idle.
    recording = flicker(7, 2, 50)
    noise = np.random.default_rng(0).normal(0, 4, recording.samples.shape) * (recording.times() > 25)[:, None]
    noisy = replace(recording, samples=recording.samples + noise)

    def is_raised(idle):
        guard = streamguard.load(streamguard.tune(wheelchair, {"commands.idle": idle}), seed=0)
        decisions = guard.push(noisy.samples, noisy.times())
        return guard.alarm.raised or any(one.reason == "alarm" for one in decisions)

    predicted = {one.prediction.label for one in play(wheelchair, noisy)[80:] if one.prediction}
    assert is_raised([])
    assert not is_raised(sorted(predicted))


@pytest.mark.slow
def test_within_the_guarantee_no_window_of_a_dwell_serves_another_command(wheelchair):
    bundle, recording = (
        streamguard.tune(wheelchair, {"policy.guarantee": 0.05, "detectors.weights": {"margin": 1}}),
        flicker(7, 2, 50),
    )
    # With no idle class the attacker strikes while the user gives commands.
    busy = streamguard.tune(bundle, {"commands.idle": []})

    def served(signal):
        return {one.seq - back: one.command for one in play(busy, signal) if one.accepted for back in range(5)}

    def clashes(epsilon):
        plan = AttackPlan("adaptive", epsilon, from_s=20, effort=0.3, unit_uv=bundle.baseline.unit_uv)
        attacked = served(inject(recording, busy, plan).recording)
        return [seq for seq, command in served(recording).items() if attacked.get(seq, command) != command]

    assert not clashes(0.05)
    assert clashes(0.6)


def test_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=4000)
    # Unit normals a distance d apart have log odds of d x.
    evidence = random.normal(size=4000) + labels - 0.5
    assert Odds.fit(np.c_[np.zeros(4000), evidence / 5], labels, False).temperature == pytest.approx(0.2, rel=0.1)


@pytest.mark.slow
def test_the_ssvep_preset_is_as_sure_as_it_is_right_on_real_eeg(data):
    config = revised(load_config("ssvep-exo"), training={"steps": 200})
    bundle = streamguard.fit(config, sorted(data.glob("ssvep-exo/subject0[137]/*_raw.fif")))
    card = bundle.scorecard
    recording = streamguard.read_recording(max(data.glob("ssvep-exo/subject03/*_raw.fif")))
    sureness = [max(one.prediction.probabilities.values()) for one in play(bundle, recording) if one.prediction]
    assert np.mean(sureness) == pytest.approx(np.mean(card.predicted == card.labels), abs=0.2)
    assert np.mean(np.array(sureness) > 0.5) > 0.5


def test_a_late_marker_does_not_cancel_the_refractory_time(brisk):
    recording = brisk_recording(40)
    guard = streamguard.load(streamguard.tune(brisk, {"commands.refractory_s": 8}), seed=0)
    times, given = recording.times(), []
    for second in range(2, 39):
        guard.mark("1", second)
        if second == 14:
            guard.mark("right", 3.5)
        rows = slice(0 if second == 2 else 128 * second, 128 * (second + 1))
        given += [one.epoch.start for one in guard.push(recording.samples[rows], times[rows]) if one.accepted]
    assert len(given) >= 4
    assert min(np.diff(given)) >= 8
