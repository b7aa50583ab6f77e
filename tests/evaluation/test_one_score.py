"""`verify`, `report` and `evaluate` count the same attempts alike. The EEG is synthetic."""

import json
from dataclasses import asdict

import pytest

import streamguard
import streamguard_offline
from rig import succeed

SELF_PACED = {"epochs.hop_s": 0.5, "commands.dwell_s": 0.5}
CASES = {
    "cued": ("proven", {}, "synthetic:7:2:90", "noise"),
    "self-paced": ("bundle", {"epochs.hop_s": 0.5}, "synthetic:7:2:90", "noise"),
    "self-paced with a dwell": ("proven", SELF_PACED, "synthetic:7:2:90", "noise"),
    "speller": ("spelling", {}, "synthetic-speller:7:2:32", "noise"),
    "coded lights": ("lights", {"policy.risk": 1e-7}, "synthetic-cvep:7:2:45", "drop"),
}


def counts_of(commands):
    served = commands["served"]
    return [served["of"], served["count"], commands["wrong_of_attempts"]["count"], commands["undecided"]]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_three_commands_give_the_same_counts(request, tmp_path, case):
    fixture, settings, recording, attack = CASES[case]
    bundle = streamguard.tune(request.getfixturevalue(fixture), settings)
    bundle.save(path := tmp_path / "a.sg")
    tally = streamguard.verify(bundle, [recording]).commands
    succeed("replay", path, recording, "--log", tmp_path / "log", "--truth", tmp_path / "truth", "--seed", 0)
    report = json.loads(succeed("report", tmp_path / "log", "--truth", tmp_path / "truth", "--json"))
    evaluation = streamguard_offline.evaluate(
        bundle, [recording], attacks=[attack], epsilons=[0.01], trials=2, effort=0.02, sustained=False
    )
    expected = [tally.attempts, tally.right, tally.wrong, tally.undecided]
    assert counts_of(report["commands"]) == counts_of(asdict(evaluation.commands.clean)) == expected
    assert tally.attempts == tally.right + tally.wrong + tally.undecided
    assert tally.right
    if case == "self-paced":
        # Some attempts give the wanted command and another, which is where two definitions would part.
        assert report["commands"]["right_per_minute"] * report["commands"]["minutes"] > tally.right + 0.5
