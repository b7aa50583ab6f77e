"""The dashboard, the terminal and the report on a real guard in trouble, in a real browser. The EEG is synthetic."""

import json
import re
import secrets
import signal
import time
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import streamguard
from browsing import look, running, says
from rig import Playing, Subscriber, brisk_recording, lossy, read_log, succeed, unique, until
from streamguard.recordings import Event
from streamguard.recordings.markers import bits_of
from streamguard.recordings.synthetic import coded, synthetic
from streamguard.simulator.faults import apply_fault, parse_fault
from streamguard.simulator.script import Script

pytestmark = [pytest.mark.realtime, pytest.mark.slow]

KEY = secrets.token_bytes(32)


def reported(log):
    return json.loads(succeed("report", log, "--json"))


def test_the_pages_commands_are_those_that_a_subscriber_got_across_an_outage(browser, brisk, mosquitto, tmp_path):
    name, log = unique(), tmp_path / "log"
    with (
        Subscriber(mosquitto.port) as device,
        running(browser, brisk, tmp_path, name, "--mqtt", mosquitto.url, "--log", log) as (guard, page),
        Playing(brisk_recording(90), name),
    ):

        def got():
            return {one["seq"]: one["command"] for one in device.on("/decisions") if one["command"]}

        until(lambda: len(got()) >= 2)
        time.sleep(0.3)  # Between two commands, or the broker could die having told only one of its clients.
        mosquitto.kill()
        expect(page.locator("#commands li.bad").nth(1)).to_contain_text("not delivered")
        look(page, "outage")
        mosquitto.start()
        before = len(got())
        until(lambda: len(got()) >= before + 2)
        guard.terminate()
        assert guard.wait(20) == 0
        expect(page.locator("#headline")).to_have_text("Stopped")
        assert page.locator("#commands li:not(.bad) strong").all_inner_texts()[::-1] == list(got().values())
        n_lost = page.locator("#commands li.bad").count()
        assert re.findall(r"\d+", page.inner_text("#commands-title")) == [str(len(got())), str(n_lost)]
        (title,) = page.locator("#incidents strong").all_inner_texts()
    commands = {one["seq"]: one["undelivered"] for one in read_log(log) if one["command"]}
    assert [seq for seq, is_lost in commands.items() if not is_lost] == list(got())
    assert [(one["what"], one["epochs"]) for one in reported(log)["incidents"]] == [("broker", n_lost)]
    assert (title in succeed("report", log), title in (tmp_path / "out").read_text()) == (True, True)


def test_a_wrong_key_its_cure_and_then_every_problem_at_once(browser, lights, mosquitto, tmp_path):
    (tmp_path / "key").write_text(KEY.hex())
    name, recording = unique(), coded(7, 2, 30)
    options = "--mqtt", mosquitto.url, "--key", tmp_path / "key"
    with running(browser, lights, tmp_path, name, *options) as (_, page):
        with Playing(recording, name, key=bytes(32)):
            says(page, "no command can be given", 503)
            expect(page.locator("#detail")).to_contain_text("same key")
            expect(page.locator("#incidents")).to_contain_text("another key", timeout=3000)

        # The user watches for two selections, and then looks away. The stimulus ends before the EEG does.
        away = round(10 * recording.sfreq)
        recording.samples[away:] = recording.samples[: away - 1 : -1].copy()
        recording = replace(recording, events=tuple(one for one in recording.events if one.sample < 2 * away))
        with Playing(recording, name, key=KEY):
            expect(page.locator("#headline")).to_have_text("Guarding", timeout=10_000)
            page.locator("#decisions button.good").first.click()
            assert "classifier said" not in page.inner_text("#inspector-why")
            page.get_by_role("button", name="Close").click()
            expect(page.locator("#attempts-of")).to_contain_text(re.compile("^[2-9] undecided"))
            expect(page.locator("#attempts")).to_contain_text(re.compile("^[12] "))
            look(page, "undecided")

        blocks = [one.marker for one in recording.events if bits_of(one.marker)]
        repeating = [Event(one.sample, blocks[0]) if bits_of(one.marker) else one for one in recording.events]
        script = Script.of(replace(recording, events=tuple(repeating)))
        script.samples[round(4 * recording.sfreq) :] = 0
        with Playing(script, name, key=KEY):
            mosquitto.kill()
            expect(page.locator("#problems")).to_contain_text(re.compile("Bad signal.*no secret"))
            says(page, "No broker", 503)
            look(page, "problems")
            page.set_viewport_size({"width": 360, "height": 640})
            assert page.locator("#detail").evaluate("node => node.scrollHeight <= node.clientHeight + 1")


def test_nothing_builds_up_once_the_stimulus_has_stopped(browser, lights, tmp_path):
    name, recording = unique(), coded(7, 2, 30)
    recording = replace(recording, events=recording.events[:6])
    with running(browser, lights, tmp_path, name, "--mode", "shadow") as (_, page), Playing(recording, name):
        expect(page.locator("#leading")).to_contain_text("%")
        expect(page.locator("#detectors-of")).to_contain_text("epoch #")
        expect(page.locator("#leading")).to_have_text("nothing", timeout=6000)


def test_an_expired_check_is_no_go_and_is_not_charged_to_the_detectors(browser, brisk, tmp_path):
    checked = streamguard.verified(streamguard.tune(brisk, {"policy.risk": 0.3}), [synthetic(7, 5, 200)])
    assert checked.last_check.verdict == "go"
    name, log = unique(), tmp_path / "log"
    options = "--mode", "shadow", "--check-hours", 0, "--log", log
    with running(browser, checked, tmp_path, name, *options) as (_, page), Playing(brisk_recording(90), name, 6):
        expect(page.locator("#check.bad")).to_have_text("expired")
        until(lambda: len(read_log(log)) > 25)
        shares = {row.split("\t")[0]: row.split("\t")[-1] for row in page.inner_text("#rejects").splitlines()}
        assert (shares["any reason"], int(shares["detectors (budget 5%)"].strip("%")) < 30) == ("100%", True)
        expect(page.locator("#incidents code")).to_contain_text(["streamguard verify"])
        expect(page.locator("#detectors")).to_contain_text("too little doubt")
        look(page, "expired")
    (found,) = (one for one in reported(log)["incidents"] if one["what"] == "check")
    assert re.search(r"expired on .* \d\d:\d\d.*streamguard verify", found["detail"])


@pytest.mark.alone
def test_a_lossy_link_is_one_incident_a_freeze_has_its_length_and_old_rejects_stay(browser, brisk, tmp_path):
    name, script = unique(), Script.of(lossy(brisk_recording(40)))
    apply_fault(script, parse_fault("gap@20+2", 40))
    with running(browser, brisk, tmp_path, name, "--hop", 0.025) as (guard, page):
        with Playing(script, name, speed=4) as playing:
            playing.join()
        stream = page.locator("#incidents li", has_text="stream")
        expect(stream).to_have_count(1)
        expect(stream).to_contain_text(re.compile("loss.*settling"))
        page.reload()
        page.check("#only-rejects")
        rows = page.locator("#decisions li")
        until(lambda: rows.last.evaluate("row => row.scrollIntoView()") or rows.count() > 400)
        expect(page.locator("#decisions")).to_contain_text("settling")

        guard.send_signal(signal.SIGSTOP)
        time.sleep(3)
        guard.send_signal(signal.SIGCONT)
        expect(page.locator("#incidents li", has_text="frozen")).to_contain_text(re.compile("for [34] s"))
