import json
import re
import socket
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import streamguard
from rig import Playing, brisk_config, brisk_recording, get, process, read_log, unique, until
from streamguard.config import revised
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.injection import AttackPlan, inject

pytestmark = pytest.mark.realtime

HOSTILE = "<script>window.hacked=1</script>"


def hostile(recording):
    events = tuple(replace(e, marker=HOSTILE if e.marker in ("left", "1") else e.marker) for e in recording.events)
    return replace(recording, channels=(HOSTILE, *recording.channels[1:]), events=events)


@pytest.fixture
def served(tmp_path):
    """A running guard whose first channel, a marker and a class are all named like a script."""
    training = hostile(synthetic(7, 1, 200))
    config = revised(
        brisk_config(), signal={"channels": training.channels}, epochs={"markers": {HOSTILE: HOSTILE, "right": "right"}}
    )
    streamguard.fit(config, [training]).save(tmp_path / "guard.sg")
    name, options = unique(), ("--broker-port", 0, "--dashboard", "--port", 0, "--log", tmp_path / "log")
    with process(tmp_path / "out", "run", tmp_path / "guard.sg", "--stream", name, *options) as guard:
        yield guard, name, until(lambda: re.search(r"Dashboard: (\S+)", (tmp_path / "out").read_text()))[1]


def test_the_page_through_clean_eeg_an_attack_and_a_dead_guard(browser, served):
    guard, name, url = served
    recording = inject(hostile(brisk_recording(90)), None, AttackPlan("noise", 0.3, from_s=15)).recording
    page = browser.new_page()
    errors, requests = [], []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    expect(page.locator("#headline")).to_have_text("Waiting for EEG")
    with Playing(recording, name, speed=2):
        expect(page.locator("#headline")).to_have_text("Guarding")
        expect(page.locator("#decisions button.good").first).to_contain_text("accept")
        expect(page.locator("#commands")).to_contain_text(HOSTILE)
        expect(page.locator("#quality .good").first).to_contain_text(HOSTILE)
        expect(page.locator("#detectors")).to_contain_text("mahalanobis")
        expect(page.locator("#headline")).to_have_text("Alarm")

        page.locator("#decisions button.bad").first.dispatch_event("click")
        expect(page.locator("#inspector-why")).to_contain_text(re.compile(f"of calibration.*Marker: {HOSTILE}"))
        drawn = "document.querySelector('#inspector-traces').toDataURL().length"
        until(lambda: page.evaluate(drawn) > 20_000)
        page.get_by_role("button", name="Close").click()
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375

        guard.kill()
        expect(page.locator("#headline")).to_have_text("The guard is silent")
    assert (page.evaluate("window.hacked"), page.locator("script").count(), errors) == (None, 1, [])
    assert all(request.startswith(url) for request in requests)


def test_health_metrics_strangers_and_a_stuck_browser(served, tmp_path):
    _, name, url = served
    assert get(url + "healthz")[0] == 503
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.example:80"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
    ):
        assert get(url + "state", **headers)[0] == 403
    assert get(url + "epochs/999")[0] == 404
    with Playing(hostile(brisk_recording(90)), name, speed=3), socket.socket() as stuck:
        stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stuck.connect(("127.0.0.1", int(url.split(":")[2].strip("/"))))
        stuck.sendall(b"GET /app.js HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1000)
        until(lambda: len(read_log(tmp_path / "log")) > 8)
        status, health = get(url + "healthz")
        assert (status, json.loads(health)["state"]) == (200, "running")
        assert float(re.search(r'streamguard_decisions_total\{reason="ok"\} (\S+)', get(url + "metrics")[1])[1]) > 3
    assert "late" not in {one["reason"] for one in read_log(tmp_path / "log")}
