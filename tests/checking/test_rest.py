"""Checking `false_per_hour`, and moves at rest as wrong commands. All EEG is synthetic."""

import json
from dataclasses import replace

import pytest

import streamguard
from rig import Playing, cli, succeed, unique
from streamguard.checking.verdicts import rest_to_record_s
from streamguard.recordings.recording import joined
from streamguard.recordings.synthetic import synthetic

CUES = synthetic(7, 3, 200)


def rest(duration_s, session=6):
    """A decoder that takes it for commands, as one with two classes must."""
    return replace(synthetic(7, session, duration_s), events=())


@pytest.fixture(scope="module")
def cued(proven):
    return streamguard.tune(proven, {"policy.false_per_hour": 30})


@pytest.mark.parametrize("as_one_file", [False, True])
@pytest.mark.slow
def test_a_cued_guard_takes_what_has_no_labels_for_rest(cued, as_one_file):
    recordings = [CUES, rest(rest_to_record_s(cued.config))]
    check = streamguard.verify(cued, [joined(recordings, "both")] if as_one_file else recordings)
    assert check.verdict != "too_few"
    assert check.rates.more_rest_minutes == 0
    assert check.commands.rest_minutes > 1.5
    per_hour = check.rates.could_false_per_hour
    met = streamguard.verify(streamguard.tune(cued, {"policy.false_per_hour": per_hour}), recordings)
    assert met.verdict == "go"
    assert 0 < met.commands.false_at_rest <= per_hour * met.commands.rest_minutes / 60


def test_what_lacks_is_named_as_rest_beforehand_and_afterwards(proven_path, tmp_path):
    said = succeed("tune", proven_path, "policy.false_per_hour=30", "-o", tmp_path / "a.sg")
    assert " 3 minutes" in said
    ran = cli("verify", tmp_path / "a.sg", "synthetic:7:3:200")
    assert ran.status == 1
    assert "REST" in ran.out.split(",")[0]


@pytest.mark.slow
@pytest.mark.parametrize("commands", [{}, {"commands.dwell_s": 1, "commands.refractory_s": 2}])
def test_the_rest_that_a_self_paced_guard_asks_for_is_enough_and_not_much_more(proven, commands):
    guard = streamguard.tune(proven, {"policy.false_per_hour": 60, "epochs.hop_s": 0.5} | commands)
    asked_s = rest_to_record_s(guard.config)
    assert streamguard.verify(guard, [CUES, rest(asked_s)]).rates.more_rest_minutes == 0
    assert streamguard.verify(guard, [CUES, rest(asked_s / 2)]).rates.more_rest_minutes > 0


@pytest.mark.slow
def test_on_sliding_windows_moves_at_rest_count_as_wrong(proven):
    settings = {"policy.risk": 0.2, "epochs.hop_s": 0.5, "commands.dwell_s": 0.5, "commands.refractory_s": 1}
    guard = streamguard.tune(proven, settings)
    labelled = replace(CUES, events=tuple(replace(one, duration_s=3) for one in CUES.events))
    busy, resting = (streamguard.verify(guard, recordings) for recordings in ([labelled], [labelled, rest(200)]))
    assert (busy.verdict, resting.verdict) == ("go", "no_go")


def test_a_no_go_names_a_risk_that_this_user_really_gets(proven):
    other = {"left": "right", "right": "left"}
    events = [replace(one, marker=other[one.marker]) if row % 5 == 0 else one for row, one in enumerate(CUES.events)]
    poor = [replace(CUES, events=tuple(events))]
    failed = streamguard.verify(streamguard.tune(proven, {"policy.risk": 0.05}), poor)
    assert failed.verdict == "no_go"
    met = streamguard.verify(streamguard.tune(proven, {"policy.risk": failed.rates.could_risk}), poor)
    assert met.verdict == "go"
    sent = met.commands.right + met.commands.wrong
    assert met.commands.wrong / sent <= met.rates.wrong_share <= failed.rates.could_risk


@pytest.mark.realtime
@pytest.mark.slow
def test_rest_can_be_checked_live(cued, tmp_path):
    cued.save(path := tmp_path / "a.sg")
    session = synthetic(7, 3, 400)
    session = replace(session, events=tuple(one for one in session.events if one.sample < 200 * session.sfreq))
    with Playing(session, name := unique(), speed=40):
        ran = cli("verify", path, "--stream", name, "--duration", 390, "--json")
    check = json.loads(ran.out)
    assert (check["rates"]["more_rest_minutes"], check["commands"]["rest_minutes"] > 2) == (0, True)
    assert " 3 minutes" in ran.err
