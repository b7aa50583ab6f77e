"""The rest of the fault matrix: sources, brokers and hosts that fail."""

import contextlib
import json
import resource
import signal
import time
from dataclasses import replace
from itertools import pairwise

import pytest

from rig import Live, Mosquitto, Playing, Subscriber, brisk_recording, outlet, process, read_log, succeed, unique, until
from streamguard.detectors.margin import Margin
from streamguard.recordings.mne_files import write_fif

pytestmark = pytest.mark.realtime

RECORDING = brisk_recording(60)


@contextlib.contextmanager
def guarding(bundle, **options):
    name = unique()
    with Playing(RECORDING, name), Live(bundle.with_hop(0.25), name, **options) as live:
        live.await_accept()
        yield live


def assert_each_window_once(decisions):
    assert [one.seq for one in decisions] == list(range(len(decisions)))
    steps = [b.epoch.start - a.epoch.start for a, b in pairwise(decisions)]
    assert min(steps) > 0.2
    assert max(steps) < 0.3


@pytest.mark.slow
def test_a_source_that_is_absent_killed_frozen_and_restarted(brisk, tmp_path):
    name = unique()
    write_fif(RECORDING, tmp_path / "a_raw.fif")
    with Live(brisk.with_hop(0.25), name) as live:
        until(lambda: f"waiting for the EEG stream '{name}'" in live.status().detail)
        with process(tmp_path / "out", "simulate", tmp_path / "a_raw.fif", "--name", name) as source:
            live.await_accept()
            source.send_signal(signal.SIGSTOP)
            until(lambda: live.status().state == "stalled" and live.decisions[-1].reason == "stream_gap")
            source.send_signal(signal.SIGCONT)
            live.await_accept()
        until(lambda: live.status().state == "waiting" and live.decisions[-1].reason == "stream_gap")

        lacking = outlet(name, ["C3", "C4"])
        until(lambda: live.status().state == "refused" and "lacks the channels" in live.status().detail)
        del lacking
        other = brisk_recording(30, sfreq=256)
        with Playing(replace(other, samples=other.samples[:, ::-1], channels=other.channels[::-1]), name):
            live.await_accept()
    assert_each_window_once(live.decisions)


def test_two_sources_of_one_name_are_refused_until_one_goes(brisk):
    name = unique()
    leftover = outlet(name, RECORDING.channels)
    with Playing(RECORDING, name), Live(brisk.with_hop(0.25), name) as live:
        until(lambda: live.status().state == "refused" and "2 streams are named" in live.status().detail)
        assert live.decisions == []
        del leftover
        live.await_accept()


@pytest.mark.slow
def test_a_broker_that_is_absent_killed_and_frozen(brisk, tmp_path):
    broker, log = Mosquitto(tmp_path), tmp_path / "log"

    def fresh_accepts_arrive():
        with Subscriber(broker.port) as subscriber:
            until(lambda: any(m["command"] and m["expires_at"] > time.time() for m in subscriber.on("decisions")))
        return subscriber.on("decisions")

    with guarding(brisk, mqtt=broker.url, log=log) as live:
        assert "no connection" in live.status().problems["broker"]
        until(lambda: len(live.decisions) > 12)
        for fail, mend in ((lambda: None, broker.start), (broker.kill, broker.start), (broker.freeze, broker.thaw)):
            fail()
            until(lambda: "broker" in live.status().problems)
            live.await_accept()
            mended = time.time()
            mend()
            # A frozen broker may still hand over the one message that it held; that one has expired.
            assert sum(m["expires_at"] < mended for m in fresh_accepts_arrive()) <= 1
        broker.kill()
    assert read_log(log) == [one.to_dict() for one in live.decisions]
    assert_each_window_once(live.decisions)


@pytest.mark.parametrize(("fault", "reason"), [(lambda: time.sleep(1.2), "late"), (lambda: 1 / 0, "error")])
@pytest.mark.slow
def test_scoring_that_is_slow_or_raises(brisk, monkeypatch, fault, reason):
    score = Margin.score
    with guarding(brisk) as live:
        with monkeypatch.context() as patch:
            patch.setattr(Margin, "score", lambda *arguments: fault() or score(*arguments))
            seen = len(live.decisions) + 1
            until(lambda: live.status().state == "stalled" or "scoring" in live.status().problems)
            until(lambda: len(live.decisions) > seen + 8)
            during = live.decisions[seen:]
        assert not any(one.accepted for one in during)
        assert reason in {one.reason for one in during}
        live.await_accept()
    assert_each_window_once(live.decisions)


@pytest.mark.slow
def test_a_full_disk_loses_nothing_and_a_kill_leaves_a_readable_log(brisk_path, tmp_path, mosquitto):
    name, log = unique(), tmp_path / "log"
    arguments = ("run", brisk_path, "--stream", name, "--hop", 0.1, "--mqtt", mosquitto.url, "--log", log)
    with Subscriber(mosquitto.port) as subscriber, Playing(RECORDING, name), process("/dev/null", *arguments) as guard:
        until(lambda: log.exists() and log.stat().st_size > 5000)
        _, most = resource.prlimit(guard.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(guard.pid, resource.RLIMIT_FSIZE, (log.stat().st_size + 3000, most))
        until(lambda: "cannot write" in subscriber.on("status")[-1]["problems"].get("log", ""))
        published = len(subscriber.on("decisions"))
        until(lambda: len(subscriber.on("decisions")) > published + 5)
        resource.prlimit(guard.pid, resource.RLIMIT_FSIZE, (most, most))
        until(lambda: "log" not in subscriber.on("status")[-1]["problems"])
        guard.kill()
        until(lambda: subscriber.on("status")[-1]["state"] == "offline")
    lines = log.read_text().splitlines()[:-1]
    assert [json.loads(line)["seq"] for line in lines] == list(range(len(lines)))
    assert len(lines) >= published + 5

    log.write_text("\n".join(lines) + "\n" + lines[0][:200])
    report = json.loads(succeed("report", log, "--json"))
    assert (report["decisions"], len(report["notes"])) == (len(lines), 1)


def test_a_new_run_appends_after_a_torn_line(brisk, tmp_path):
    (tmp_path / "log").write_text('{"schema": 1, "guard": "def')
    with guarding(brisk, log=tmp_path / "log") as live:
        pass
    assert json.loads(succeed("report", tmp_path / "log", "--json"))["decisions"] == len(live.decisions)
