"""After the EEG's clock has stepped, a cue is judged on its own EEG or not at all. The EEG is synthetic."""

from dataclasses import replace

import numpy as np
import pytest

from rig import brisk_recording, stepped
from streamguard.guard.pipeline import Pipeline
from streamguard.live.clock import Clock
from streamguard.live.feed import Feed
from streamguard.simulator.replay import _steps
from streamguard.simulator.script import Script
from streamguard.simulator.sealing import MarkerSealer


def recording_of(duration_s):
    """A cue every 3 s, so that a step of 3 s lands on another trial."""
    whole = brisk_recording(duration_s)
    return replace(whole, events=whole.events[2::3])


def fed(bundle, script):
    feed = Feed(Pipeline(bundle, seed=1, simulated=True), Clock(lambda: 1.8e9, restamp=False))
    return [step.decision for step in _steps(feed, script, MarkerSealer(script, None))], feed


def sent_ahead(script, ahead_s, from_s=0):
    script.markers = [replace(one, sent=one.sent - ahead_s * (one.sent > from_s)) for one in script.markers]
    return script


def assert_on_their_own_eeg(decisions, clean, least_judged):
    assert len(decisions) == len(clean)
    judged = [(one, own) for one, own in zip(decisions, clean, strict=True) if one.prediction]
    assert len(judged) >= least_judged
    for one, own in judged:
        assert one.prediction.probabilities == pytest.approx(own.prediction.probabilities, abs=0.02)


@pytest.mark.parametrize("ahead_s", [0, 2, 3, -1.2])
@pytest.mark.parametrize("step_s", [-3, 3, -1, 1])
@pytest.mark.parametrize("markers_too", [False, True])
def test_markers_that_are_always_early_or_late_stay_on_their_eeg(brisk, markers_too, step_s, ahead_s):
    recording = recording_of(34)
    script = stepped(sent_ahead(Script.of(recording), ahead_s), 13.6, step_s, markers_too)
    decisions, feed = fed(brisk, script)
    assert_on_their_own_eeg(decisions, fed(brisk, Script.of(recording))[0], len(recording.events) - 2)
    assert feed.marker_problem is None


@pytest.mark.parametrize("step_s", [-3, 3])
def test_a_marker_that_overtakes_a_shared_step_is_rejected(brisk, step_s):
    recording = recording_of(34)
    recording = replace(
        recording, events=tuple(one for one in recording.events if one.sample not in (128 * 12, 128 * 18))
    )
    script = stepped(sent_ahead(Script.of(recording), 0.05), 14.94, step_s, markers_too=True)
    assert_on_their_own_eeg(fed(brisk, script)[0], fed(brisk, Script.of(recording))[0], len(recording.events) - 1)


@pytest.mark.parametrize("step_s", [-3, 3])
def test_markers_that_fit_neither_clock_are_rejected_and_named(brisk, step_s):
    script = stepped(sent_ahead(Script.of(recording_of(34)), 2, from_s=16), 15.6, step_s)
    decisions, feed = fed(brisk, script)
    assert {one.cause for one in decisions[5:]} == {"unplaced"}
    assert "clock" in feed.marker_problem


@pytest.mark.slow
@pytest.mark.parametrize("markers_too", [False, True])
def test_many_steps_in_both_directions(brisk, markers_too):
    recording, random = recording_of(620), np.random.default_rng(0)
    script = sent_ahead(Script.of(recording), 2)
    for at_s in range(20, 600, 20):
        stepped(script, at_s + random.random(), random.choice([-3, -1, -0.5, 0.5, 1, 3]), markers_too)
    assert_on_their_own_eeg(fed(brisk, script)[0], fed(brisk, Script.of(recording))[0], 0.8 * len(recording.events))
