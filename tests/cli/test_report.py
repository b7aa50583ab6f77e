"""A log as an incident record, and against its truth file, on synthetic EEG."""

import json
from dataclasses import replace
from datetime import datetime

import pytest

from rig import cli, play, succeed
from streamguard.reporting import html, pages
from streamguard_client.decision import EpochSpan

NOON = datetime(2026, 3, 2, 12).timestamp()


@pytest.fixture(scope="module")
def live_log(bundle, later, tmp_path_factory):
    """A shadow run, and a day later an hour in which the clock resets, Cz fails, and the last minute is attacked."""
    accept = next(one for one in play(bundle, later) if one.accepted)

    def one(seq, run, time, **changes):
        rejected = {"decision": "reject", "command": None} if "reason" in changes else {}
        span = EpochSpan(seq % 2000, seq % 2000 + 2, None)
        return replace(accept, seq=seq, run=run, issued_at=time, epoch=span, **rejected | changes)

    def happening(seq):
        if seq >= 3560:
            return {"reason": "attack", "cause": "subspace", "alarm": seq > 3563}
        if 600 <= seq < 700:
            return {"reason": "bad_signal", "cause": "flat", "channel": "Cz"}
        return {"reason": "low_confidence", "cause": "margin"} if seq % 3 == 0 else {}

    decisions = [one(seq, "aa", NOON + seq, mode="shadow") for seq in range(10)]
    decisions += [one(seq, "bb", NOON + 86400 + seq, **happening(seq)) for seq in range(3600)]
    path = tmp_path_factory.mktemp("log") / "live.jsonl"
    path.write_text("".join(one.to_json() + "\n" for one in decisions))
    return path


def test_a_live_log_leads_with_incidents_and_keeps_its_runs_apart(live_log):
    report, said = json.loads(succeed("report", live_log, "--json")), " ".join(succeed("report", live_log).split())
    assert [(run["mode"], run["decisions"], run["start"][:19]) for run in report["runs"]] == [
        ("shadow", 10, "2026-03-02 12:00:00"),
        ("enforce", 3600, "2026-03-03 12:00:00"),
    ]
    assert [(one["what"], one["alarm"], one["blamed"], one["start"][11:19]) for one in report["incidents"]] == [
        ("attack", True, ["subspace"], "12:59:20"),
        ("bad_signal", False, ["Cz"], "12:10:00"),
    ]
    assert said.startswith("Incident 2026-03-03 12:59:20")
    assert "Accepts in shadow mode 10 of 10" in said


def test_each_run_is_drawn_in_order_of_time_with_a_mark_for_each_reason(live_log, tmp_path, monkeypatch):
    drawn, png = [], pages.png
    monkeypatch.setattr(pages, "png", lambda drawing: drawn.append(drawing.axes[0]) or png(drawing))
    succeed("report", live_log, "-o", tmp_path / "report.html")
    minutes = {one.get_label(): one.get_offsets()[:, 0] for one in drawn[1].collections}
    assert (len(drawn), minutes["attack"].min() > 59, minutes["ok"].max() < 59.4) == (2, True, True)
    assert (
        len({marker for _, marker in html._MARKS.values()}) == len({colour for colour, _ in html._MARKS.values()}) == 9
    )
    assert "ALARM raised" in (tmp_path / "report.html").read_text().split("<h2>Runs")[0]


def replayed(bundle_path, folder, name, *options, recording="synthetic:7:2:60"):
    log, truth = folder / f"{name}.jsonl", folder / f"{name}.json"
    succeed("replay", bundle_path, recording, "--log", log, "--truth", truth, *options)
    return log, truth


def test_another_runs_truth_is_refused(bundle_path, tmp_path):
    attack = ("--attack", "fgsm", "--fraction", 0.5, "--attack-seed")
    (log, truth), (_, other) = (replayed(bundle_path, tmp_path, seed, *attack, seed) for seed in (1, 2))
    ran = cli("report", log, "--truth", other)
    assert (ran.status, "same run" in ran.err) == (2, True)
    # A file of the first release has no digest, but its labels still tell.
    _, stranger = replayed(bundle_path, tmp_path, "stranger", recording="synthetic:7:3:60")
    stranger.write_text(json.dumps(json.loads(stranger.read_text()) | {"scenario": None}))
    assert "markers contradict" in cli("report", log, "--truth", stranger).err
    succeed("report", log, "--truth", truth, "-o", tmp_path / "report.html")
    assert "scored against 1.json of synthetic:7:2" in (tmp_path / "report.html").read_text()


def test_what_is_left_out_is_said(bundle_path, tmp_path):
    log, truth = replayed(bundle_path, tmp_path, "a", "--attack", "fgsm", "--fraction", 0.5, "--fault", "flat@12+5")
    known = json.loads(truth.read_text())
    known["epochs"][0] |= {"attacked": False, "contaminated": True}
    truth.write_text(json.dumps(known))
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:10]))
    said = " ".join(succeed("report", log, "--truth", truth).split())
    for part in (
        "9 missing from the log",
        "contaminated",
        "faulted",
        "Wrong accepts, all epochs",
        "9 of the truth file's 19",
    ):
        assert part in said
    log.write_text("")
    said = succeed("report", log, "--truth", truth, "-o", tmp_path / "report.html")
    assert ("holds no decisions" in said, "no labels" in said) == (True, False)


def test_an_attack_that_begins_past_the_end_is_pointed_out(bundle_path, tmp_path):
    files = ("--log", tmp_path / "log", "--truth", tmp_path / "truth")
    assert (
        "nothing is attacked"
        in cli("replay", bundle_path, "synthetic:7:2:30", *files, "--attack", "pgd", "--attack-from", 99).err
    )
    assert "touched no epoch" in succeed("report", tmp_path / "log", "--truth", tmp_path / "truth")
