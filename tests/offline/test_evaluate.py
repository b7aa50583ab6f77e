import json
import re
import shlex

import pytest

import streamguard
from browsing import look
from rig import essence, play, succeed
from streamguard.simulator.injection import AttackPlan
from streamguard_offline.redteam.runs import attacked, sampled


def test_a_sampled_attack_changes_its_own_trials_and_no_other(bundle, later):
    trials = sampled(bundle, later, 3)
    played = attacked(bundle, later, AttackPlan("fgsm", starts_s=tuple(trials.times[:, 0])), {})
    assert [epoch.start for epoch in played.truth.epochs if epoch.attacked] == trials.times.ravel().tolist()
    sent = play(streamguard.tune(bundle, {"policy.alarm_hold": False}), played.recording, seed=0)
    assert essence(step.decision for step in played.steps) == essence(sent)


def test_evaluate_says_what_gets_through(bundle_path, tmp_path):
    attacks = [f"--attack={name}" for name in ("pgd", "adaptive", "noise", "warmup")]
    options = ("--epsilon", 0.01, "--epsilon", 0.3, "--trials", 8, "--effort", 0.5)
    said = succeed("evaluate", bundle_path, "synthetic:7:2:50", "-o", tmp_path, *attacks, *options)
    result = json.loads((tmp_path / "evaluation.json").read_text())
    wrong = {(one["attack"], one["epsilon"]): one["wrong_accepts"]["value"] for one in result["points"]}
    assert wrong["worst", 0.3] >= wrong["adaptive", 0.3] > 0.5 > wrong["worst", 0.01]
    assert wrong["pgd", 0.3] == wrong["noise", 0.3] == 0
    assert result["points"][1]["epsilon_uv"] == pytest.approx(3.2, abs=0.5)
    assert {one["attack"]: one["raised_in_time"]["value"] for one in result["sustained"]}["pgd"] == 1
    assert ([one["attack"] for one in result["state_attacks"]], result["data"]) == (["warmup"], "synthetic")
    assert result["splice_accepted"]["value"] > 0.5
    assert "adaptive does most" in said
    assert "adaptive does most" in (tmp_path / "report.html").read_text()


def test_evaluate_owns_up_to_flattering_data(bundle_path, tmp_path):
    said = succeed(
        "evaluate", bundle_path, "synthetic:7:1", "-o", tmp_path, "--attack=fgsm", "--inject=epoch", "--trials=3"
    )
    assert re.search(r"calibrated.*synthetic:7:1", said)
    assert "adaptive attack was left out" in said


def test_evaluate_prices_and_tries_the_guarantee(proven_path, browser, tmp_path):
    options = ("--attack=fgsm", "--attack=noise", "--epsilon=0.2", "--epsilon=30", "--no-sustained", "--trials=10")
    said = succeed("evaluate", proven_path, "synthetic:7:2:60", "-o", tmp_path, *options)
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert result["at_guarantee"]["turned"]["count"] == 0 < result["at_guarantee"]["turned"]["of"]
    kept = [one["right_accepted"] for one in result["frontier"]]
    assert kept == sorted(kept, reverse=True)
    assert kept[0] > 0.7 > kept[-1]
    small, large = (one for one in result["points"] if one["attack"] == "worst")
    assert large["flipped"]["count"] >= small["flipped"]["count"] > 0
    assert large["wrong_accepts_of_all"]["of"] == 10 > large["wrong_accepts"]["of"] - 1
    assert "Proven: nothing within" in said
    assert ("adaptive attack was tried only at the guarantee" in said, "left out" in said) == (True, False)
    assert ("among the 10 epochs sampled" in said, "all cues" in said) == (True, False)
    advised = re.search(r"To take it: `streamguard (.*)`", said)[1]
    assert shlex.split(advised)[:2] == ["tune", str(proven_path)]
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert (advised in page.inner_text("body"), "all cues" in page.inner_text("body")) == (True, False)
    look(page, "evaluation-cued")
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 2
