"""A log as an incident record, and against its truth file, on synthetic EEG."""

import json
import re
from dataclasses import replace
from datetime import datetime

import pytest
from scipy import stats

import streamguard
from browsing import look
from rig import cli, play, read_log, succeed
from streamguard.bundle import Bundle
from streamguard.config.loading import presets
from streamguard.evaluation.statistics import rate_interval
from streamguard.reporting import html, pages
from streamguard.simulator.scenario import Scenario
from streamguard_client.decision import EpochSpan
from streamguard_client.promise import Promise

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


def test_a_live_log_tells_its_incidents_in_order_and_keeps_its_runs_apart(live_log):
    report, said = json.loads(succeed("report", live_log, "--json")), " ".join(succeed("report", live_log).split())
    assert [(run["mode"], run["decisions"], run["start"][:19]) for run in report["runs"]] == [
        ("shadow", 10, "2026-03-02 12:00:00"),
        ("enforce", 3600, "2026-03-03 12:00:00"),
    ]
    assert [(one["what"], one["alarm"], one["blamed"], one["start"][11:19]) for one in report["incidents"]] == [
        ("bad_signal", False, ["Cz"], "12:10:00"),
        ("attack", True, ["subspace"], "12:59:20"),
    ]
    assert "12:11:39" in said.split("run bb: Bad signal")[0]
    assert re.search(r"alarm\D+2026-03-03 12:59:24", said)
    assert said.startswith("Commands 2307 published for a device, if one was listening; 10 in shadow mode")


def test_each_run_is_drawn_in_order_of_time_with_a_mark_for_each_reason(live_log, tmp_path, monkeypatch):
    drawn, png = [], pages.png
    monkeypatch.setattr(pages, "png", lambda drawing: drawn.append(drawing.axes[0]) or png(drawing))
    succeed("report", live_log, "-o", tmp_path / "report.html")
    minutes = {one.get_label(): one.get_offsets()[:, 0] for one in drawn[1].collections}
    assert (len(drawn), minutes["flagged"].min() > 59, minutes["command"].max() < 59.4) == (2, True, True)
    (band,) = drawn[1].patches
    assert (60 * band.get_x(), 60 * band.get_width()) == pytest.approx((3564, 35))
    assert (
        len({marker for _, marker in html._MARKS.values()}) == len({colour for colour, _ in html._MARKS.values()}) == 12
    )
    assert "ALARM raised" in (tmp_path / "report.html").read_text().split("<h2>Runs")[0]


def replayed(bundle_path, folder, name, *options, recording="synthetic:7:2:60"):
    log, truth = folder / f"{name}.jsonl", folder / f"{name}.json"
    succeed("replay", bundle_path, recording, "--log", log, "--truth", truth, "--seed", 0, *options)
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
    assert re.search(r"1\.json.*synthetic:7:2", (tmp_path / "report.html").read_text())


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
        "Attacked epochs wrong and accepted",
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
    assert "--attack-from" in succeed("report", tmp_path / "log", "--truth", tmp_path / "truth")


def words(*arguments):
    return " ".join(succeed(*arguments).split())


def rewrite(log, decisions):
    log.write_text("".join(json.dumps(one) + "\n" for one in decisions))


def test_the_headline_counts_commands_against_the_promise(bundle_path, tmp_path):
    log, truth = replayed(bundle_path, tmp_path, "a")
    labels = [one["label"] for one in json.loads(truth.read_text())["epochs"]]
    decisions, other = read_log(log), {"left": "right", "right": "left"}
    for place, (one, label) in enumerate(zip(decisions, labels, strict=True)):
        command = other[label] if place < 4 else label if place < 9 else None
        one |= {
            "command": command,
            "decision": "accept" if command else "reject",
            "reason": "ok" if command else "late",
        }

    def said_under(risk):
        rewrite(log, [one | {"promise": vars(Promise(risk=risk))} for one in decisions])
        return words("report", log, "--truth", truth)

    assert said_under(0.05).startswith(
        "Commands 9 in a replay, with no device Right commands 5 of 19 attempts: 26% (12% to 49%) "
        "Wrong commands 4 of 19 attempts: 21% (9% to 43%); CLEARLY ABOVE the promised 5% "
        "Undecided 10 of 19 attempts: 53% (32% to 73%) Wrong, of those sent 4 of 9 commands: 44% (19% to 73%)"
    )
    assert "above the promised 10%, which may be chance" in said_under(0.1)
    assert "within the promised 25%" in said_under(0.25)


def test_a_rates_interval_leaves_a_fortieth_in_each_tail():
    low, high = rate_interval(3, 0.5)
    assert (stats.poisson.sf(2, low * 0.5), stats.poisson.cdf(3, high * 0.5)) == pytest.approx((0.025, 0.025))
    assert rate_interval(0, 1) == pytest.approx((0, 3.689), abs=1e-3)


def test_a_lost_stream_is_an_incident(bundle_path, live_log, tmp_path):
    log, _ = replayed(bundle_path, tmp_path, "a", "--hop", 1, "--fault", "restart@20+60", recording="synthetic:7:2:100")
    (found,) = json.loads(succeed("report", log, "--json"))["incidents"]
    assert (found["what"], 60 <= found["epochs"] < 70) == ("stream_gap", True)
    rewrite(log, [one for one in read_log(live_log)[10:400] if not 100 <= one["seq"] < 160])
    assert re.search(r"run bb\D+61 s", words("report", log))


def test_a_flag_is_called_an_attack_only_if_there_was_one(bundle_path, tmp_path):
    log, truth = replayed(bundle_path, tmp_path, "a", "--attack", "noise", "--epsilon", 0.5, "--attack-from", 40)
    flag = {"decision": "reject", "command": None, "reason": "attack", "cause": "lid"}
    rewrite(log, [one | flag if one["seq"] in (4, 5, 6) else one for one in read_log(log)])
    first, second = (line for line in succeed("report", log, "--truth", truth).splitlines() if "Detectors" in line)
    assert ("falsely: it was not attacked" in first, "during the attack" in second) == (True, True)
    assert not re.search(r"(?i)incident.*attack", succeed("report", log))


def test_a_guard_that_joined_late_lacks_only_what_came_before(bundle, later, tmp_path):
    sliding, skipped = bundle.with_hop(0.5), round(20.2 * later.sfreq)
    Scenario.of(later, sliding, None).truth.save(tmp_path / "truth")
    rest = replace(later.crop(skipped, len(later.samples)), events=())
    rewrite(tmp_path / "log", [one.to_dict() for one in play(sliding, rest, stamps=later.times()[skipped:])])
    report = json.loads(succeed("report", tmp_path / "log", "--truth", tmp_path / "truth", "--json"))
    assert 40 <= report["missing"] <= 44
    assert "came before the guard joined" in report["notes"][0]


@pytest.mark.parametrize(
    ("guard", "recording", "attack", "shown"),
    [
        ("proven", "synthetic:7:2:90", ("noise", "--epsilon", 0.5), "no accepted command is turned into another"),
        ("spelling", "synthetic-speller:7:2:67", ("insider", "--aim", "X", "--epsilon", 1), "Wanted WATER Given WA"),
        ("lights", "synthetic-cvep:7:2:52", ("forge", "--aim", "T"), "an item that touches the watched one"),
    ],
)
@pytest.mark.slow
def test_replay_prints_the_headline_that_the_page_leads_with(
    guard, recording, attack, shown, browser, request, tmp_path
):
    request.getfixturevalue(guard).save(tmp_path / "guard.sg")
    log, truth = tmp_path / "log", tmp_path / "truth"
    files = ("--log", log, "--truth", truth)
    said = words("replay", tmp_path / "guard.sg", recording, *files, "--attack-from", 40, "--attack", *attack)
    succeed("report", log, "--truth", truth, "-o", tmp_path / "report.html")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    headline = " ".join(page.locator("table").first.inner_text().split())
    assert (headline in said, shown in headline) == (True, True)
    look(page, f"report-{guard}")


def test_a_replay_on_another_clock_is_scored_alike_or_says_why_not(bundle_path, tmp_path):
    log, truth = tmp_path / "log", tmp_path / "truth"

    def said(*fault):
        out = succeed("replay", bundle_path, "synthetic:7:2", "--log", log, "--truth", truth, "--seed", 1, *fault)
        return out.partition("Clean epochs")[0]

    clean = said()
    assert "Right commands" in clean
    for fault in ("unix-stamps", "ms-stamps"):
        assert said("--fault", fault) == clean
        assert "Right commands" in succeed("report", log, "--truth", truth)
    assert "39 decisions" in said("--fault", "clock-reset@0.5").partition("Note")[2]


def test_the_papers_guard_has_its_network_and_detectors_and_a_replay_scores_each(tmp_path):
    (tmp_path / "a.toml").write_text(presets()["synthetic"].read_text().replace("steps = 300", "steps = 30"))
    succeed("fit", tmp_path / "a.toml", "synthetic:7:1:200", "--paper", "-o", tmp_path / "a.sg")
    config = Bundle.load(tmp_path / "a.sg").config
    assert (config.model.architecture, config.training.robust, config.policy.guarantee) == ("eegnet", False, 0)
    attack = "--attack", "fgsm", "--fraction", 0.5
    last = succeed("replay", tmp_path / "a.sg", "synthetic:7:2:60", "--log", tmp_path / "log", *attack).splitlines()[-1]
    assert re.findall(r"(\w+) \d\.\d\d", last) == ["fused", "bu", "lid", "mahalanobis"]


def test_a_replay_that_gives_nothing_says_why(bundle, tmp_path):
    streamguard.tune(bundle, {"policy.risk": 0.1}).save(tmp_path / "a.sg")
    said = words("replay", tmp_path / "a.sg", "synthetic:7:2:40", "--log", tmp_path / "log")
    assert re.search("Why none unchecked.*streamguard verify", said)
