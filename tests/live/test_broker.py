"""One id has one enforcing guard, and a broker that drops its messages is noticed."""

import asyncio
import signal
from dataclasses import replace

import pytest
from amqtt.broker import Broker

from rig import Live, Mosquitto, Playing, Subscriber, brisk_recording, cli, process, unique, until
from streamguard import Decision, Status
from streamguard_client.consumer import Filter

pytestmark = pytest.mark.realtime


def runs(messages):
    return list(dict.fromkeys(message["run"] for message in messages))


@pytest.mark.slow
def test_a_second_guard_refuses_and_leaves_the_first_alone(brisk, brisk_path, mosquitto):
    name = unique()
    with (
        Subscriber(mosquitto.port) as subscriber,
        Playing(brisk_recording(30), name),
        Live(brisk.with_hop(0.25), name, mqtt=mosquitto.url) as first,
    ):
        first.await_accept()
        ran = cli("run", brisk_path, "--stream", name, "--hop", 0.25, "--mqtt", mosquitto.url, "--duration", 5)
        assert (ran.status, "'default'" in ran.err) == (2, True)
        with Live(brisk.with_hop(0.25), name, mqtt=mosquitto.url, mode="shadow"):
            until(lambda: subscriber.on("shadow"))
        first.await_accept()
        assert runs(subscriber.on("decisions") + subscriber.on("status")) == [first.status().run]


def test_of_two_guards_that_meet_later_the_younger_gives_way(brisk, tmp_path):
    broker = Mosquitto(tmp_path)
    with Live(brisk, unique(), mqtt=broker.url) as older, Live(brisk, unique(), mqtt=broker.url) as younger, broker:
        until(lambda: older.error or younger.error)
        (survivor,) = [one for one in (older, younger) if not one.error]
        with Subscriber(broker.port) as subscriber:
            until(lambda: len(subscriber.on("status")) > 6)
            assert runs(subscriber.on("status")[1:]) == [survivor.status().run]
            elder = replace(survivor.status(), run="elder", started_at=1.0)
            subscriber.client.publish("streamguard/default/status", elder.to_json())
            assert "run elder" in str(until(lambda: survivor.error))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.slow
def test_a_restart_after_a_crash_works(brisk, brisk_path, mosquitto, tmp_path, how):
    name = unique()
    arguments = ("run", brisk_path, "--stream", name, "--hop", 0.25, "--mqtt", mosquitto.url)
    with (
        Subscriber(mosquitto.port) as subscriber,
        Playing(brisk_recording(60), name),
        process(tmp_path / "out", *arguments) as crashed,
    ):
        until(lambda: subscriber.on("decisions"))
        crashed.send_signal(how)
        with Live(brisk.with_hop(0.25), name, mqtt=mosquitto.url) as live:
            accept = live.await_accept()
            until(lambda: accept.to_dict() in subscriber.on("decisions"))
    assert live.error is None


@pytest.mark.parametrize(
    ("writable", "denied"), [("other", "status"), ("streamguard/default/status", "decisions"), ("streamguard/#", None)]
)
@pytest.mark.slow
def test_a_publish_that_the_acl_denies_is_noticed(brisk, brisk_path, tmp_path, writable, denied):
    (tmp_path / "acl").write_text(f"topic read streamguard/#\ntopic write {writable}\n")
    settings, name = f"listener {{port}} 127.0.0.1\nallow_anonymous true\nacl_file {tmp_path / 'acl'}\n", unique()
    with Mosquitto(tmp_path, settings) as broker, Playing(brisk_recording(60), name, speed=2):
        with Subscriber(broker.port) as subscriber:
            said = cli("doctor", brisk_path, "--stream", name, "--hop", 0.25, "--mqtt", broker.url).out.splitlines()[-1]
        with Live(brisk.with_hop(0.25), name, mqtt=broker.url) as live:
            until(lambda: len(live.decisions) > 20)
            problem = live.status().problems.get("broker")
    if denied:
        assert said.startswith("FIX  broker")
        assert f"default/{denied}" in said
        assert f"default/{denied}" in problem
    else:
        assert (said[:11], problem) == ("ok   broker", None)
        assert Decision.from_json(subscriber.messages[1].payload).decision == "reject"
        assert Status.from_json(subscriber.messages[0].payload).issued_at == 0
        assert [Filter("default", 5).take(m.topic, m.payload, m.retain) for m in subscriber.messages] == [None, None]


def test_the_embedded_broker_ends_though_its_shutdown_hangs(brisk, monkeypatch):
    shutdown = Broker.shutdown

    async def hanging(broker):
        await shutdown(broker)
        await asyncio.Event().wait()

    monkeypatch.setattr(Broker, "shutdown", hanging)
    with Live(brisk, unique()) as live:
        pass
    assert live.error is None


@pytest.mark.slow
def test_killing_a_shadow_guard_leaves_the_enforcing_ones_status_alone(brisk, brisk_path, mosquitto, tmp_path):
    name = unique()
    arguments = ("run", brisk_path, "--stream", name, "--hop", 0.25, "--mqtt", mosquitto.url, "--mode", "shadow")
    with (
        Subscriber(mosquitto.port) as subscriber,
        Playing(brisk_recording(60), name),
        Live(brisk.with_hop(0.25), name, mqtt=mosquitto.url),
    ):
        with process(tmp_path / "out", *arguments):
            until(lambda: subscriber.on("shadow"))
        count = len(subscriber.on("status"))
        until(lambda: len(subscriber.on("status")) > count + 4)
        assert "offline" not in [one["state"] for one in subscriber.on("status")]


@pytest.mark.slow
@pytest.mark.parametrize("beats", [2, 20], ids=["still connected", "dropped by the broker"])
def test_a_thawed_guard_gives_way_to_its_replacement(brisk, brisk_path, mosquitto, tmp_path, beats):
    name = unique()
    arguments = ("run", brisk_path, "--stream", name, "--hop", 0.25, "--mqtt", mosquitto.url)
    with (
        Subscriber(mosquitto.port) as subscriber,
        Playing(brisk_recording(60), name),
        process(tmp_path / "out", *arguments) as frozen,
    ):
        until(lambda: subscriber.on("decisions"))
        frozen.send_signal(signal.SIGSTOP)
        with Live(brisk.with_hop(0.25), name, mqtt=mosquitto.url) as live:
            run = live.status().run
            until(lambda: sum(one["run"] == run for one in subscriber.on("status")) >= beats)
            count = len(subscriber.on("decisions"))
            frozen.send_signal(signal.SIGCONT)
            assert frozen.wait(20) == 2
            live.await_accept()
            assert runs(subscriber.on("decisions")[count:]) == [run]
    assert live.error is None
