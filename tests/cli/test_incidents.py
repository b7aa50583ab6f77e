"""What a report and an evaluation say of what the device got. The EEG is synthetic."""

import json
import re
from dataclasses import replace

import pytest

import streamguard
import streamguard_offline
from browsing import look
from rig import read_log, succeed
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import play
from streamguard.recordings import Event
from streamguard.recordings.markers import bits_of
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import coded, synthetic
from streamguard.reporting import pages
from streamguard_client import Sealer


def replayed(bundle, folder, recording, *options):
    """Its report, as JSON and as the page's text."""
    bundle.save(folder / "a.sg")
    files = folder / "log", "--truth", folder / "truth"
    succeed("replay", folder / "a.sg", recording, "--log", *files, "--seed", 0, *options)
    return json.loads(succeed("report", *files, "--json", "-o", folder / "a.html")), (folder / "a.html").read_text()


def test_a_guard_that_was_never_checked_is_an_incident_and_keeps_no_promise(bundle, tmp_path):
    report, page = replayed(streamguard.tune(bundle, {"policy.risk": 0.05}), tmp_path, "synthetic:7:2:70")
    assert [one["what"] for one in report["incidents"]] == ["check"]
    assert ("<code>streamguard verify</code>" in page, "`" in page, "within the promised" in page) == (
        True,
        False,
        False,
    )


def test_one_gap_in_a_spellers_run_is_one_incident(spelling, tmp_path):
    (found,) = replayed(spelling, tmp_path, "synthetic-speller:7:2:80", "--fault", "gap@25+21")[0]["incidents"]
    start_s, end_s = (float(found[key].split()[0]) for key in ("start", "end"))
    assert (found["what"], start_s, end_s) == ("stream_gap", pytest.approx(25, abs=2), pytest.approx(48, abs=3))


def test_two_alarms_with_a_command_between_them_are_two_incidents(bundle, tmp_path):
    replayed(bundle, tmp_path, "synthetic:7:2:70")
    accept = next(one for one in read_log(tmp_path / "log") if one["command"])
    held = accept | {"decision": "reject", "command": None, "reason": "alarm", "cause": "alarm", "alarm": True}
    decisions = [one | {"seq": seq} for seq, one in enumerate([held, held, accept, held, held])]
    (tmp_path / "log").write_text("".join(json.dumps(one) + "\n" for one in decisions))
    found = json.loads(succeed("report", tmp_path / "log", "--json"))["incidents"]
    assert [(one["first_seq"], one["last_seq"]) for one in found] == [(0, 1), (3, 4)]


def test_only_what_the_attack_causes_is_forged(bundle, tmp_path):
    recording = synthetic(7, 2, 70)
    other = {"left": "right", "right": "left"}
    write_fif(
        replace(recording, events=tuple(replace(e, marker=other[e.marker]) for e in recording.events)),
        tmp_path / "a_raw.fif",
    )
    commands = replayed(bundle, tmp_path, tmp_path / "a_raw.fif", "--attack", "noise", "--epsilon", 0.001)[0][
        "commands"
    ]
    assert (commands["forged"]["count"], commands["forged"]["of"] > 15, commands["wrong"] > 10) == (0, True, True)


@pytest.mark.slow
def test_the_page_tells_before_from_during_and_wrong_from_right(bundle, browser, tmp_path, monkeypatch):
    drawn, png = [], pages.png
    monkeypatch.setattr(pages, "png", lambda drawing: drawn.append(drawing.axes[0]) or png(drawing))
    guard = streamguard.tune(bundle, {"policy.alarm_hold": False})
    report, _ = replayed(
        guard, tmp_path, "synthetic:7:2:70", "--attack", "adaptive", "--epsilon", 0.3, "--attack-from", 45
    )
    commands, before, during = report["commands"], report["commands"]["unattacked"], report["commands"]["attacked"]
    assert before["right"] > 8 > during["wrong"] >= commands["forged"]["count"] > 2
    assert sum(before.values()) + sum(during.values()) == commands["served"]["of"]
    marks = {one.get_label(): len(one.get_offsets()) for one in drawn[0].collections}
    assert marks["wrong command"] == commands["wrong"]
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    page.locator("summary").first.click()
    assert re.search(r"began 4\d s", page.inner_text("#headline"))
    rows = [row.split("\t")[1:3] for row in page.locator("tr.grave").all_inner_texts()]
    assert (len(rows), {frozenset(row) for row in rows}) == (commands["wrong"], {frozenset(("left", "right"))})
    look(page, "report-attacked")


@pytest.mark.slow
def test_the_frontier_prices_each_guarantee_as_the_user_would_get_it(proven, browser, tmp_path, monkeypatch):
    drawn, png = [], pages.png
    monkeypatch.setattr(pages, "png", lambda drawing: drawn.append(drawing) or png(drawing))
    cues, later = synthetic(7, 3, 300), synthetic(7, 4, 200)

    def checked(guarantee):
        return streamguard.verified(
            streamguard.tune(proven, {"policy.risk": 0.05, "policy.guarantee": guarantee}), [cues]
        )

    checked(0.03).save(tmp_path / "a.sg")
    result = streamguard_offline.evaluate(
        tmp_path / "a.sg", [later], attacks=["noise"], epsilons=[0.03], trials=3, sustained=False
    )
    for price in result.frontier:
        guard = checked(price.guarantee)
        tally = AttemptTable.of([play(guard, later)]).tally
        served = tally.right / tally.attempts * (guard.last_check.verdict == "go")
        assert price.right_accepted == pytest.approx(served, abs=0.04), price.guarantee
    result.save(tmp_path)
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    said = page.inner_text("body")
    assert all(part in said for part in ("a risk of 0.05", "weakest channel", "median channel"))
    assert re.search(r"\(this guard\)\s+\S+\s+\d+: \d+% \[\d+%, \d+%\]", said)
    assert ("`" in said, "streamguard verify" in "".join(page.locator("code").all_inner_texts())) == (False, True)
    labels = [one.get_window_extent() for one in (*drawn[-1].axes[0].get_xticklabels(), *drawn[-1].axes[0].texts)]
    assert not any(one.count_overlaps(labels) > 1 for one in labels)
    look(page, "evaluation-risk")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the stimulus repeats")
@pytest.mark.parametrize("repeats", [False, True])
def test_a_sealed_run_is_reported_and_evaluated_with_its_promises_conditions(lights, browser, tmp_path, repeats):
    recording, key = coded(7, 2, 30), bytes(range(32))
    blocks = [one.marker for one in recording.events if bits_of(one.marker)]
    texts = [
        blocks[at % 2] if repeats and at > 60 and bits_of(e.marker) else e.marker
        for at, e in enumerate(recording.events)
    ]
    sealer = Sealer(key)
    events = [
        Event(e.sample, sealer.seal(text, e.sample / recording.sfreq))
        for e, text in zip(recording.events, texts, strict=True)
    ]
    write_fif(replace(recording, events=tuple(events)), path := tmp_path / "a_raw.fif")
    (tmp_path / "key").write_text(key.hex())
    apart = [
        [name for item in row for name in (item, "")]
        for line in lights.config.commands.layout
        for row in (line, [""] * 5)
    ]
    guard = streamguard.tune(lights, {"commands.layout": apart})

    report, page = replayed(guard, tmp_path, path, "--key", tmp_path / "key")
    assert (report["commands"]["served"]["count"] > 1, report["commands"]["wrong"]) == (True, 0)
    assert ("stimulus" in [one["what"] for one in report["incidents"]]) == repeats
    attacks = "--attack=forge", "--attack=insider", "--epsilon=1"
    succeed("evaluate", tmp_path / "a.sg", path, "--key", tmp_path / "key", "-o", tmp_path / "out", *attacks)
    evaluation = json.loads((tmp_path / "out/evaluation.json").read_text())
    for promise, said in (
        (report["promise"], page),
        (evaluation["promise"], (tmp_path / "out/report.html").read_text()),
    ):
        assert (promise["any_signal"], "for any signal" in said, "no secret" in said) == (
            not repeats,
            not repeats,
            repeats,
        )
    assert "knows the secret" in evaluation["attackers"]["insider"]
    page = browser.new_page()
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.locator("#attackers th").all_inner_texts() == ["forge", "insider"]
    look(page, f"evaluation-sealed-{repeats}")
