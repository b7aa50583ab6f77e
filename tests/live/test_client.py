import itertools
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from rig import ROOT, Playing, brisk_recording, free_port, play, process, unique, until
from streamguard import Status
from streamguard.client import Command, Stop
from streamguard_client.consumer import Filter
from streamguard_client.status import AlarmState

DECISIONS, STATUS = "streamguard/default/decisions", "streamguard/default/status"


def test_the_client_and_the_help_need_no_torch():
    code = "import sys, streamguard.client, streamguard.cli.main as m; m.make_app(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_only_fresh_accepted_and_new_commands_pass(brisk):
    accept = next(one for one in play(brisk, brisk_recording(8)) if one.accepted)
    rules, now = Filter("default", 5), time.time()

    def take(seq, retained=False, topic=DECISIONS, **changes):
        decision = replace(accept, **{"seq": seq, "issued_at": now, "expires_at": now + 60} | changes)
        return rules.take(topic, decision.to_json().encode(), retained)

    assert isinstance(take(5), Command)
    refused = [
        take(5),
        take(4),
        take(6, expires_at=now - 1),
        take(7, retained=True),
        take(8, mode="shadow"),
        take(9, decision="reject", command=None),
        take(10, guard="other"),
        take(11, issued_at=now + 50),
        take(12, topic="streamguard/default/shadow"),
    ]
    assert refused == [None] * 9
    assert take(0, run="restarted").label == accept.command
    assert isinstance(rules.take(DECISIONS, b"{", False), Stop)


def test_two_runs_that_interleave_stop_the_device_until_one_goes(brisk):
    accept = next(one for one in play(brisk, brisk_recording(8)) if one.accepted)
    rules, numbers = Filter("default", 0.3), itertools.count()

    def take(run):
        fresh = replace(accept, run=run, seq=next(numbers), issued_at=time.time(), expires_at=time.time() + 60)
        return rules.take(DECISIONS, fresh.to_json().encode(), False)

    assert [type(take(run)) for run in "aababab"] == [Command] * 3 + [Stop] + [type(None)] * 3
    assert until(lambda: take("b")).label == accept.command


def test_a_status_stops_the_device_once():
    rules = Filter("default", 5)

    def take(**changes):
        fields = {"guard": "default", "run": "a", "mode": "enforce", "state": "running", "detail": "", "bundle": ""}
        return rules.take(STATUS, Status(**fields | {"issued_at": time.time()} | changes).to_json().encode(), False)

    assert [take(), take(state="stalled"), take(state="stalled")] == [None, Stop("the guard is stalled"), None]
    assert "alarm" in take(alarm=AlarmState(True, 1)).reason
    assert "offline" in take(state="offline", issued_at=0).reason


@pytest.mark.parametrize(
    ("embedded", "how"), [(True, signal.SIGKILL), (False, signal.SIGKILL), (False, signal.SIGSTOP)]
)
@pytest.mark.slow
@pytest.mark.realtime
def test_the_example_controller_stops_when_the_guard_dies(brisk_path, mosquitto, tmp_path, embedded, how):
    name, port, said = unique(), free_port() if embedded else mosquitto.port, tmp_path / "controller.txt"
    broker = ("--broker-port", port) if embedded else ("--mqtt", mosquitto.url)
    with (
        Playing(brisk_recording(60), name),
        process(tmp_path / "out", "run", brisk_path, "--stream", name, "--hop", 0.25, *broker) as guard,
        process(said, f"mqtt://127.0.0.1:{port}", command=[ROOT / "examples/controller.py"]),
    ):
        until(lambda: said.read_text().count("move") > 3 and said.read_text().splitlines()[-1].startswith("move"))
        guard.send_signal(how)
        # This second is a safety promise that a timer keeps, not a measure of speed.
        until(lambda: said.read_text().splitlines()[-1].startswith("STOP"), timeout_s=1)
