"""Attacking and scoring whole commands from the command line, on synthetic EEG."""

import json
import re
from dataclasses import replace

import pytest

from browsing import look
from rig import cli, free_port, process, read_log, succeed
from streamguard.evaluation.score import bits
from streamguard.recordings import Event
from streamguard.recordings.synthetic import synthetic
from streamguard.reporting.log import Log
from streamguard.reporting.report import score
from streamguard.simulator.replay import replay
from streamguard.simulator.scenario import Scenario

SPELT, DRIVEN = "synthetic-speller:7:2", "synthetic-flicker:7:2"


def replayed(bundle, recording, folder, *options):
    bundle.save(folder / "guard.sg")
    succeed("replay", folder / "guard.sg", recording, "--log", folder / "log", "--truth", folder / "truth", *options)
    report = json.loads(succeed("report", folder / "log", "--truth", folder / "truth", "--json"))
    return [one["command"] for one in read_log(folder / "log") if one["command"]], report


def test_bits_follow_wolpaw():
    assert [bits(1, 36), bits(0.8, 2), bits(0.8, 4), bits(0.25, 4)] == pytest.approx([5.170, 0.278, 0.961, 0], abs=1e-3)


@pytest.mark.slow
def test_a_spellers_report_counts_characters(spelling, tmp_path):
    commands, report = replayed(spelling, SPELT, tmp_path)
    scored = report["commands"]
    assert "".join(commands) == "WATERPLEA"
    assert (scored["served"]["count"], scored["served"]["of"], scored["wrong"]) == (9, 9, 0)
    assert scored["right_per_minute"] == pytest.approx(9 / scored["minutes"]) == pytest.approx(5.1, abs=0.1)
    assert scored["bits_per_minute"] == pytest.approx(5.17 * scored["right_per_minute"], rel=1e-3)
    assert scored["flashes_saved"] == pytest.approx(1 - scored["time_to_command_s"] / 10, abs=0.12)
    assert report["false_rejects"]["value"] < 0.1


@pytest.mark.slow
def test_a_large_attack_spells_the_character_that_it_aims_at(spelling, tmp_path):
    commands, report = replayed(spelling, SPELT, tmp_path, "--aim", "X", "--epsilon", 0.5, "--attack-from", 85)
    assert "".join(commands) == "WATERPLXX"
    assert (report["commands"]["forged"]["count"], report["commands"]["wrong"], report["attack"]["aim"]) == (2, 2, "X")


@pytest.mark.slow
def test_a_large_attack_moves_an_idle_user(wheelchair, tmp_path):
    _, clean = replayed(wheelchair, DRIVEN, tmp_path)
    _, attacked = replayed(wheelchair, DRIVEN, tmp_path, "--aim", "17", "--epsilon", 0.3, "--attack-from", 75)
    assert clean["commands"]["false_activations"] == 0
    assert clean["commands"]["idle_minutes"] == pytest.approx(6 * 5.5 / 60, abs=0.02)
    assert attacked["commands"]["false_activations"] >= attacked["commands"]["forged"]["count"] >= 1


def test_an_aim_that_is_no_command_is_named(wheelchair, tmp_path):
    wheelchair.save(tmp_path / "guard.sg")
    ran = cli("replay", tmp_path / "guard.sg", DRIVEN, "--log", tmp_path / "log", "--aim", "rest")
    assert ran.status
    assert "commands are 13, 21, 17" in ran.err


def test_sliding_windows_take_their_truth_from_annotations(bundle):
    events = (Event(128 * 20, "left", duration_s=6), Event(128 * 26, "right", duration_s=4))
    sliding = bundle.with_hop(0.5)
    scenario = Scenario.of(replace(synthetic(7, 2, 40), events=events), sliding, None)
    assert [sum(one.label == label for one in scenario.truth.epochs) for label in ("left", "right")] == [12, 8]
    report = score(Log(list(replay(sliding, scenario.script, 0)), []), scenario.truth)
    counted = report.commands
    assert counted.repeated
    assert counted.unannotated
    assert counted.wrong_of_sent.of + counted.unannotated == report.accepted
    assert counted.served.count + counted.wrong_of_attempts.count + counted.undecided == counted.served.of == 2


@pytest.mark.parametrize(("guard", "recording"), [("spelling", "synthetic-speller:7:2:45"), ("wheelchair", DRIVEN)])
@pytest.mark.slow
def test_evaluate_attacks_whole_commands(guard, recording, browser, request, tmp_path):
    request.getfixturevalue(guard).save(tmp_path / "guard.sg")
    quick = ("--attack", "adaptive", "--epsilon", 0.5, "--effort", 0.2, "--trials", 2, "--no-sustained")
    said = succeed("evaluate", tmp_path / "guard.sg", recording, "-o", tmp_path / "out", *quick)
    proven, large = json.loads((tmp_path / "out/evaluation.json").read_text())["commands"]["forgeries"]
    assert proven["at_guarantee"]
    assert proven["changed"]["of"]
    assert not proven["changed"]["count"]
    assert large["commands"]["forged"]["count"]
    assert "bits a minute" in said
    page = browser.new_page()
    page.goto((tmp_path / "out/report.html").as_uri())
    assert re.search("bits a minute.*The price of a guarantee.*this guard", page.inner_text("body"), re.DOTALL)
    look(page, f"evaluation-{guard}")


@pytest.mark.slow
def test_the_demo_shows_the_wheelchair_on_the_port_that_is_asked_for(tmp_path):
    port = free_port()
    with process(
        tmp_path / "out", "demo", "--headless", "--config", "ssvep-wheelchair", "--duration", 10, "--port", port
    ) as demo:
        assert demo.wait(200) == 0
    assert re.search(f":{port}/.*False at rest", (tmp_path / "out").read_text(), re.DOTALL)
