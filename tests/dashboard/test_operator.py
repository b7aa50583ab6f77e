"""What the dashboard tells an operator, in a real browser on a real guard, on synthetic EEG."""

import json
import os
import re
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import streamguard
from rig import QUIET, Playing, brisk_config, brisk_recording, get, outlet, process, program, unique, until
from streamguard.config import revised
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.injection import AttackPlan, inject
from streamguard.simulator.script import Script

pytestmark = pytest.mark.realtime


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@contextmanager
def watched(browser, folder, *arguments):
    """A command that serves the dashboard, and a page on it."""
    with process(folder / "out", *arguments) as guard:
        page, errors = browser.new_page(viewport={"width": 1280, "height": 900}), []
        page.on("pageerror", errors.append)
        page.goto(until(lambda: re.search(r"Dashboard: (\S+)", (folder / "out").read_text()), 90)[1])
        yield guard, page
        page.close()
    assert not errors


def running(browser, bundle, folder, name, *options):
    bundle.save(folder / "guard.sg")
    broker = () if "--mqtt" in options else ("--broker-port", 0)
    return watched(
        browser, folder, "run", folder / "guard.sg", "--stream", name, "--dashboard", "--port", 0, *broker, *options
    )


def says(page, headline, health):
    expect(page.locator("#headline")).to_contain_text(headline)
    assert get(page.url + "healthz")[0] == health


def look(page, name):
    """Pictures for a person to judge, if STREAMGUARD_TEST_PICTURES names a folder."""
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("STREAMGUARD_TEST_PICTURES"):
            page.wait_for_timeout(400)
            page.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)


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
            mosquitto.kill()
            says(page, "No broker", 503)
            mosquitto.start()


@pytest.mark.slow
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

            page.check("#only-rejects")
            page.hover("#decisions")
            expect(page.locator("#held")).to_contain_text("held still")
            row = page.locator("#decisions button:visible").first
            seq, shown = row.locator("span").first, row.inner_text()
            assert re.match(r"#\d{4}\s+\d\d:\d\d:\d\d\s+reject\s+attack: ", shown)
            assert seq.evaluate("node => node.scrollWidth <= node.clientWidth")
            page.wait_for_timeout(600)
            assert row.inner_text() == shown
            row.click()
            expect(page.locator("#inspector-title")).to_contain_text(seq.inner_text())
            culprit = page.locator("#inspector-detectors .reading.bad").last
            assert culprit.locator("span").first.inner_text() == shown.split()[-1]
            assert culprit.locator("small").inner_text()
            page.get_by_role("button", name="Close").click()
            page.mouse.move(0, 0)
            look(page, "alarm")

            page.set_viewport_size({"width": 360, "height": 640})
            row.scroll_into_view_if_needed()
            assert row.bounding_box()["height"] >= 44
            expect(page.locator("#headline")).to_be_in_viewport()
        says(page, "Waiting for EEG", 503)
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
        says(page, "Every epoch is rejected: bad signal", 503)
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
def test_the_spellers_demo_shows_its_proof_and_progress_and_says_when_it_is_over(browser, tmp_path):
    with watched(browser, tmp_path, "demo", "--headless", "--config", "p300-speller", "--duration", 20) as (demo, page):
        expect(page.locator("#leading")).to_have_text(re.compile(r"[WATER] \d+%"))
        expect(page.locator("#proof")).to_contain_text("µV")
        expect(page.locator("#guarantee")).to_contain_text("a guarantee of")
        expect(page.locator("#check-summary")).to_contain_text("verify")
        assert "clock" not in page.inner_text("#problems")
        look(page, "speller")
        assert demo.wait(90) == 0
        page.wait_for_timeout(1500)
        expect(page.locator("#headline")).to_have_text("Demo finished")
    said = (tmp_path / "out").read_text()
    assert ("Wanted WATER; spelt WA" in said, "stalled" in said.split("--- adaptive")[1]) == (True, False)
