"""What the dashboard tells an operator, in a real browser on a real guard, on synthetic EEG."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import streamguard
from browsing import look, running, says, watched
from rig import Playing, brisk_config, brisk_recording, outlet, printed_in_readme, read_log, unique, until
from streamguard.config import revised
from streamguard.recordings.synthetic import speller, synthetic
from streamguard.simulator.injection import AttackPlan, inject
from streamguard.simulator.script import Script

pytestmark = pytest.mark.realtime

WATCH_FOR_SILENCE = """{
    const look = () => { if (document.body.classList.contains("silent")) window.wasSilent = true; };
    new MutationObserver(look).observe(document.body, { attributes: true });
}"""


@pytest.mark.slow
def test_the_banner_without_cues_or_a_broker(browser, brisk, mosquitto, tmp_path):
    name, recording = unique(), brisk_recording(120)
    with running(browser, brisk, tmp_path, name, "--mqtt", mosquitto.url) as (_, page):
        sources = [outlet(name, recording.channels)]
        until(
            lambda: (
                sources[0].push_chunk(recording.samples[:4].astype(np.float32))
                or "No cues" in page.inner_text("#headline")
            )
        )
        sources.clear()
        with Playing(recording, name):
            says(page, "Guarding", 200)
            mosquitto.freeze()
            said = set()
            until(lambda: said.add(page.inner_text("#detail")) or any("no connection" in one for one in said))
            assert ("does not answer" in str(said), "ACL" in str(said)) == (True, False)
            mosquitto.kill()
            says(page, "No broker", 503)
            mosquitto.start()


@pytest.mark.slow
@pytest.mark.alone
def test_shadow_mode_the_list_the_culprit_and_a_normal_end(browser, tmp_path):
    # So short a calibration that no detector's own p-value can reach its share of the budget.
    bundle = streamguard.fit(revised(brisk_config(), policy={"warmup_s": 8}), [synthetic(7, 1, 130)])
    name, recording = unique(), inject(brisk_recording(200), None, AttackPlan("noise", 0.5, from_s=32)).recording
    with running(browser, bundle, tmp_path, name, "--mode", "shadow", "--hop", 0.025) as (guard, page):
        expect(page.locator("#mode")).to_be_visible()
        with Playing(recording, name, speed=4):
            says(page, "Shadow mode", 200)
            expect(page.locator("#rejects")).to_contain_text("detectors (budget 5%)")
            assert "warming" not in page.inner_text("#rejects")
            expect(page.locator("#latency-of")).to_contain_text("of the last")
            says(page, "Alarm", 503)
            expect(page.locator("#mode")).to_be_visible()
            assert "ALARM" in page.title()
            expect(page.locator("#detail")).to_contain_text(re.compile(r"would be held\. The \w+ detector raised it"))

            page.check("#only-rejects")
            page.hover("#decisions")
            expect(page.locator("#decisions-back")).to_contain_text("more")
            row = page.locator("#decisions button:visible").first
            seq, shown = row.locator("span").first, row.inner_text()
            assert re.match(r"#\d{4}\s+\d\d:\d\d:\d\d\s+reject\s+flagged: ", shown)
            assert seq.evaluate("node => node.scrollWidth <= node.clientWidth")
            page.wait_for_timeout(600)
            assert row.inner_text() == shown
            row.click()
            expect(page.locator("#inspector-title")).to_contain_text(seq.inner_text())
            culprit = page.locator("#inspector-detectors .reading.bad").last
            assert culprit.locator("span").first.inner_text() == shown.split()[-1]
            assert culprit.locator("small").inner_text().startswith("found: ")
            assert page.inner_text("#inspector-detectors").count("found: ") == 1
            page.get_by_role("button", name="Close").click()
            page.mouse.move(0, 0)
            look(page, "alarm")

            page.set_viewport_size({"width": 360, "height": 640})
            # Rows come and go, so only the list is asked.
            height = "list => { list.scrollIntoView(); return list.querySelector('li:not(.passed)').offsetHeight; }"
            assert page.locator("#decisions").evaluate(height) >= 44
            expect(page.locator("#headline")).to_be_in_viewport()
        says(page, "Waiting for EEG", 503)
        given, rows = int(page.inner_text("#commands-title").split()[-1]), page.locator("#commands li")
        assert rows.count() == 200 < given
        until(lambda: rows.last.evaluate("row => row.scrollIntoView()") or rows.count() == given)
        page.uncheck("#only-rejects")
        guard.terminate()
        assert guard.wait(20) == 0
        page.wait_for_timeout(1500)
        expect(page.locator("#headline")).to_have_text("Stopped")
        assert page.evaluate("getComputedStyle(document.querySelector('main')).opacity") == "1"
        page.locator("#decisions button.bad").first.click()
        until(lambda: json.loads(page.get_attribute("#inspector-traces", "data-channels")), 5)


@pytest.mark.slow
def test_a_bad_channel_among_64_comes_into_view(browser, tmp_path):
    def wide(session):
        parts = [synthetic(subject, session, 100) for subject in range(1, 9)]
        return replace(
            parts[0], samples=np.hstack([one.samples for one in parts]), channels=tuple(f"E{n}" for n in range(64))
        )

    config = revised(
        brisk_config(),
        signal={"channels": wide(1).channels},
        training={"steps": 5},
        policy={"false_reject_budget": 0.1},
    )
    name, script = unique(), Script.of(wide(2))
    script.samples[128 * 8 :, 50] = np.nan
    with (
        running(browser, streamguard.fit(config, [wide(1)]), tmp_path, name, "--hop", 0.25) as (_, page),
        Playing(script, name, 3),
    ):
        page.locator("#decisions button").last.click()
        until(lambda: json.loads(page.get_attribute("#inspector-traces", "data-channels")))
        page.get_by_role("button", name="Close").click()
        page.mouse.move(0, 0)
        says(page, "Bad signal", 503)
        expect(page.locator("#quality .bad")).to_have_text([re.compile("E50 0.0")])
        expect(page.locator("#quality .good")).to_have_count(63)
        expect(page.locator("#detectors-of")).to_contain_text("was not scored")
        expect(page.locator("#detectors")).to_be_empty()
        drawn = json.loads(page.get_attribute("#traces", "data-channels"))
        assert "E50" in drawn
        assert page.locator("#traces").bounding_box()["height"] / len(drawn) >= 14
        look(page, "channels")
        page.get_by_role("button", name=re.compile("^E3 ")).click()
        until(lambda: "E3" in json.loads(page.get_attribute("#traces", "data-channels")))
        page.route("**/epochs/*", lambda route: None)
        page.locator("#decisions button").first.click()
        assert page.get_attribute("#inspector-traces", "data-channels") == "[]"
        page.unroute_all(behavior="ignoreErrors")


@pytest.mark.slow
@pytest.mark.alone
def test_the_readmes_demo_says_when_its_attack_begins_and_how_it_ended(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.delenv("STREAMGUARD_TEST_DATA", raising=False)
    with watched(browser, tmp_path, *printed_in_readme("demo")[0]) as (demo, page):
        expect(page.locator("#commands")).to_contain_text(re.compile("left|right"))
        expect(page.locator("#story")).to_contain_text("PGD")
        expect(page.locator("#headline")).to_have_text("Alarm")
        look(page, "demo-alarm")
        expect(page.locator("#story")).to_contain_text("flash at random")
        expect(page.locator("#promise")).to_contain_text(re.compile("1% of selections.*touches"))
        expect(page.locator("#commands")).to_contain_text("matched the stimulus")
        expect(page.locator("#incidents")).to_contain_text("No response")
        assert "clock" not in page.inner_text("#problems")
        look(page, "lights")
        assert demo.wait(90) == 0
        page.wait_for_timeout(1500)
        expect(page.locator("#headline")).to_have_text("Demo finished")
        expect(page.locator("#ending tr").last).to_contain_text(page.inner_text("#text") + "_")
        look(page, "lights-end")
    said = (tmp_path / "out").read_text()
    wanted, _, public, secret = (line.split()[-1] for line in said.splitlines()[-5:-1])
    assert public.count("T") >= 4
    assert secret.rstrip("_") == wanted[: len(secret.rstrip("_"))] != ""
    assert re.search(r"classifier alone was wrong +(9\d|100)%.*\n.* 0% ", said)


@pytest.mark.slow
def test_a_speller_at_its_own_pace_shows_its_text_and_keeps_it(browser, spelling, tmp_path):
    name, log = unique(), tmp_path / "log"
    with running(browser, spelling, tmp_path, name, "--log", log) as (guard, page):
        with Playing(speller(7, 2, 67), name):
            expect(page.locator("#leading")).to_have_text(re.compile(r"\w \d+%"))
            expect(page.locator("#text")).to_have_text("WA", timeout=60_000)
            given = next(one["seq"] for one in read_log(log) if one["command"])
            until(lambda: len(read_log(log)) > given + 210)
            page.reload()
            expect(page.locator("#text")).to_contain_text("WA")
            first = page.locator("#commands li").last.inner_text()
            promised_uv = float(re.search(r"up to (\S+) µV", page.inner_text("#promise"))[1])
            assert float(re.fullmatch(r"\d\d:\d\d:\d\dWmeets a guarantee of (\S+) µV", first)[1]) >= promised_uv
            assert not re.search("pending|no command yet", page.inner_text("#decisions"))
            look(page, "speller")
            guard.terminate()
            assert guard.wait(20) == 0
        # The flashes that still waited are rejected on the way out.
        last = read_log(log)[-1]
        assert last["reason"] == "stream_gap"
        expect(page.locator("#cause")).to_contain_text(f"#{last['seq']} ")
        page.locator("#decisions button.good").last.click()
        until(lambda: json.loads(page.get_attribute("#inspector-traces", "data-channels")), 5)


@pytest.mark.slow
def test_the_signal_is_judged_while_the_cues_pause(browser, brisk, tmp_path):
    name, recording = unique(), brisk_recording(90)
    script = Script.of(replace(recording, events=recording.events[:10]))
    script.samples[128 * 5 : 128 * 18, 2] = 0
    script.samples[128 * 30 : 128 * 40] = 0
    with running(browser, brisk, tmp_path, name) as (_, page), Playing(script, name, speed=3):
        says(page, "Bad signal", 503)
        expect(page.locator("#quality .bad")).to_contain_text(recording.channels[2])
        says(page, "Guarding", 200)
        expect(page.locator("#quality .bad")).to_have_count(0)
        assert recording.channels[2] not in page.inner_text("#problems")
        says(page, "Bad signal", 503)
        expect(page.locator("#detail")).to_contain_text(re.compile("flat.*most channels"))
        look(page, "cued")
        says(page, "Guarding", 200)
        page.reload()
        expect(page.locator("#incidents li", has_text="Bad signal")).to_have_count(2)
        assert "now" not in page.locator("#incidents time").first.inner_text()


@pytest.mark.slow
def test_the_keyboard_a_slow_browser_and_a_full_disk_in_shadow_mode(browser, brisk, tmp_path):
    name, options = unique(), ("--mode", "shadow", "--hop", 0.25, "--log", "/dev/full")
    with running(browser, brisk, tmp_path, name, *options) as (_, page), Playing(brisk_recording(90), name):
        says(page, "Decisions are not logged", 503)
        expect(page.locator("#commands-title")).to_contain_text("would have given")
        top = page.locator("#decisions button").first
        expect(top).to_be_visible()
        page.focus("#only-rejects")
        page.keyboard.press("Tab")
        expect(page.locator("#decisions button:focus")).to_have_count(1)
        shown = top.inner_text()
        expect(page.locator("#decisions-back")).to_contain_text(re.compile(r"\([3-9] more"))
        assert top.inner_text() == shown
        page.locator("#decisions").evaluate("list => { list.style.height = '1rem'; list.scrollTop = 10; }")
        page.press("#decisions-back", "Enter")
        assert page.locator("#decisions").evaluate("list => list.scrollTop") == 0
        assert top.inner_text() != shown

        page.evaluate(WATCH_FOR_SILENCE)
        for _ in range(2):
            page.evaluate("{ const end = performance.now() + 1500; while (performance.now() < end); }")
            page.wait_for_timeout(300)
        assert page.evaluate("window.wasSilent") is None
