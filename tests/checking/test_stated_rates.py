"""A guard that states a rate, as its user meets it. The EEG is synthetic unless a test takes `data`."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest

import streamguard
from rig import cli, play, succeed
from streamguard.config.settings import SourceSettings
from streamguard.guard.check_status import CheckRules, threshold_of
from streamguard.guard.pipeline import Pipeline
from streamguard.recordings.synthetic import flicker, speller, synthetic


@pytest.fixture(scope="module")
def stated(proven):
    return streamguard.tune(proven, {"policy.risk": 0.05})


@pytest.fixture(scope="module")
def checked(stated):
    return streamguard.verified(stated, [synthetic(7, 3, 200)])


def causes(decisions):
    return {one.cause for one in decisions}


def test_no_command_comes_before_a_check(stated, later):
    held = [one for one in play(stated, later) if one.cause == "unchecked"]
    assert held
    assert not any(one.accepted for one in play(stated, later))
    assert all(one.reason == "low_confidence" and one.prediction and one.proof for one in held)
    assert held[0].promise.risk == 0.05


def test_a_check_sets_a_threshold_that_only_takes_commands_away(proven, checked, later, tmp_path):
    checked.save(tmp_path / "a.sg")
    loaded = streamguard.Bundle.load(tmp_path / "a.sg")
    assert threshold_of(loaded) == loaded.last_check.rates.threshold > 0
    pairs = list(zip(play(proven, later), play(loaded, later), strict=True))
    assert all(now.command in (None, was.command) for was, now in pairs)
    assert {now.cause for was, now in pairs if was.accepted} == {None, "unsure"}


@pytest.mark.parametrize(
    "change", [{"policy.guarantee": 0.01}, {"commands.refractory_s": 1}, {"epochs.hop_s": 1}, {"quality.max_peak": 30}]
)
def test_any_change_but_the_rate_voids_the_check(checked, later, change):
    assert not any(one.accepted for one in play(streamguard.tune(checked, change), later))


def test_calibrating_or_another_source_rate_voids_it_too(checked, later):
    assert "unchecked" in causes(play(streamguard.calibrate(checked, [synthetic(7, 4)]), later))
    assert "unchecked" in causes(play(checked, synthetic(7, 2, 60, sfreq=256)))


def test_another_rate_takes_its_threshold_from_the_same_check(checked):
    assert threshold_of(streamguard.tune(checked, {"policy.risk": 0.2})) < threshold_of(checked)
    assert threshold_of(streamguard.tune(checked, {"policy.risk": 0.001})) is None


def test_a_check_expires_in_a_running_guard(checked, later, monkeypatch):
    def given():
        return [step.decision for step in Pipeline(checked, check_rules=CheckRules(check_hours=12), seed=1).play(later)]

    assert "unchecked" not in causes(given())
    tomorrow = time.time() + 13 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert not any(one.accepted for one in given())


def test_cues_that_the_guard_has_met_set_no_threshold(stated):
    result = streamguard.verified(stated, [synthetic(7, 1)])
    assert threshold_of(result) is None
    assert "fresh cues" in result.last_check.why


def test_the_three_answers_are_in_the_users_terms(stated, checked):
    assert checked.last_check.verdict == "go"
    assert "0.05" in checked.last_check.why
    short = streamguard.verify(stated, [synthetic(7, 3, 38)])
    assert (short.verdict, short.rates.more_attempts) == ("too_few", 19 - short.rates.attempts)
    assert f" {short.rates.more_attempts} " in short.why
    recording = synthetic(7, 3, 200)
    swap = {"left": "right", "right": "left"}
    events = [
        replace(one, marker=swap[one.marker]) if row % 4 == 0 else one for row, one in enumerate(recording.events)
    ]
    poor = streamguard.verify(stated, [replace(recording, events=tuple(events))])
    assert poor.verdict == "no_go"
    assert f"{poor.rates.could_risk:g}" in poor.why
    assert poor.rates.could_risk > 0.05


@pytest.mark.slow
def test_a_minute_of_rest_is_answered_with_the_minutes_still_needed(wheelchair):
    rest = replace(synthetic(7, 4, 60, sfreq=256), channels=flicker().channels, events=())
    guard = streamguard.tune(wheelchair, {"policy.false_per_hour": 1, "quality.check_head": False})
    check = streamguard.verify(guard, [rest])
    assert check.verdict == "too_few"
    assert 60 < check.rates.more_rest_minutes < 400
    assert f"{check.rates.more_rest_minutes:g}" in check.why


@pytest.mark.slow
def test_rest_cues_are_no_commands(wheelchair):
    recording = flicker(7, 2, 240)
    tally = streamguard.verify(wheelchair, [recording]).commands
    assert tally.right <= tally.attempts <= sum(one.marker != "1" for one in recording.events)
    assert tally.rest_minutes > 0.5


@pytest.mark.slow
def test_a_speller_is_judged_by_its_characters(spelling):
    check = streamguard.verify(spelling, [speller(7, 2, 67)])
    assert (check.verdict, check.commands.attempts, check.commands.wrong) == ("go", 5, 0)
    stated = streamguard.verified(streamguard.tune(spelling, {"policy.risk": 0.2}), [speller(7, 2, 67)])
    decisions = Pipeline(stated).play(speller(7, 3, 67))
    given = [step.decision.command for step in decisions if step.decision.accepted]
    assert len(given) >= 3
    assert given == [letter for letter in "WATER" if letter in given]


@pytest.mark.slow
def test_a_real_speller_that_spells_well_is_no_no_go(data):
    train, test = (
        streamguard.read_recording(data / "bnci2015-003/s9.mat", SourceSettings(stream=run))
        for run in ("train", "test")
    )
    config = streamguard.config.revised(streamguard.load_config("p300-speller"), training={"steps": 150})
    check = streamguard.verify(streamguard.fit(config, [train]), [test])
    assert check.commands.right >= 4
    assert check.verdict != "no_go"


@pytest.mark.slow
def test_mending_cures_a_dead_electrode_and_checks_on_other_cues(stated):
    recording = synthetic(7, 3, 400)
    samples = recording.samples.copy()
    samples[:, 0] = np.random.default_rng(0).normal(0, 2000, len(samples))
    broken = replace(recording, samples=samples)
    assert streamguard.verify(stated, [broken]).channel == "Fz"
    mended = streamguard.verified(stated, [broken], mend=True)
    assert (list(mended.rebuilt), mended.last_check.verdict) == (["Fz"], "go")
    assert mended.last_check.rates.attempts <= len(recording.events) / 2 + 1


def test_the_commands_of_a_morning(stated, tmp_path):
    stated.save(path := tmp_path / "a.sg")
    assert cli("verify", path, "synthetic:7:3:38", "-o", path).status == 1
    facts = json.loads(succeed("verify", path, "synthetic:7:3:200", "-o", path, "--json"))
    tally = facts["commands"]
    tried = succeed("tune", path, "policy.guarantee=0.01", "-o", tmp_path / "b.sg")
    assert f"{tally['wrong']} wrong of {tally['attempts']} cues" in tried.split("before")[1].splitlines()[0]
    assert "streamguard verify" in tried
    succeed("init", "synthetic:1", "-o", tmp_path / "c.toml")
    assert streamguard.load_config(tmp_path / "c.toml").policy.risk == 0.1


@pytest.mark.slow
def test_fit_scores_every_cue_and_gives_counts(tmp_path):
    succeed("init", "synthetic:1", "--paradigm", "mi", "-o", tmp_path / "c.toml")
    config = (tmp_path / "c.toml").read_text().replace("[training]", "[training]\nsteps = 60")
    (tmp_path / "c.toml").write_text(config)
    said = succeed("fit", tmp_path / "c.toml", "synthetic:1:1:180", "-o", tmp_path / "a.sg")
    count = len(streamguard.Bundle.load(tmp_path / "a.sg").scorecard)
    assert count >= len(synthetic(1, 1, 180).events) - 2
    row = next(line for line in said.splitlines() if "<- this guard" in line).split()
    assert sum(map(int, row[2:8:2])) == count
