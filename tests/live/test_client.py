import itertools
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from rig import ROOT, Playing, brisk_recording, free_port, play, process, unique, until
from streamguard import Status
from streamguard_client import Command, Promise, Stop
from streamguard_client.consumer import Filter
from streamguard_client.status import AlarmState

DECISIONS, STATUS = "streamguard/default/decisions", "streamguard/default/status"


def test_the_client_and_the_help_need_no_torch():
    code = "import sys, streamguard_client, streamguard.cli.main as m; m.make_app(); sys.exit('torch' in sys.modules)"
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


@pytest.mark.parametrize(
    ("demand", "is_met"),
    [
        (Promise(0.05), True),
        (Promise(0.06), False),
        (Promise(risk=0.5), False),
        (Promise(false_per_hour=9), False),
        (Promise(any_signal=True), False),
        (Promise(secret=True), False),
    ],
)
def test_a_device_that_demands_more_than_is_enforced_is_stopped(proven, later, demand, is_met):
    accept = next(one for one in play(proven, later) if one.accepted)
    assert accept.to_dict()["promise"] == {
        "guarantee": 0.05,
        "risk": None,
        "false_per_hour": None,
        "any_signal": False,
        "secret": False,
    }
    fresh = replace(accept, issued_at=time.time(), expires_at=time.time() + 60)
    event = Filter("default", 60, demand=demand).take(DECISIONS, fresh.to_json().encode(), False)
    assert isinstance(event, Command if is_met else Stop)


def test_a_radius_for_another_label_is_not_the_commands(proven, later):
    accept = next(one for one in play(proven, later) if one.accepted)
    assert accept.own_proof == accept.proof
    assert replace(accept, proof=replace(accept.proof, label="another")).own_proof is None


def test_the_last_will_of_a_replaced_guard_does_not_stop_its_successors_device():
    rules = Filter("default", 60)

    def take(run, state):
        status = Status(
            guard="default", run=run, mode="enforce", state=state, detail="", issued_at=time.time(), bundle=""
        )
        return rules.take(STATUS, status.to_json().encode(), False)

    assert [take("old", "running"), take("new", "running"), take("old", "offline")] == [None] * 3
    assert take("new", "offline") == Stop("the guard is offline")
