import gc
import socket
import subprocess

import pytest
import trustme

from rig import ROOT, Live, Mosquitto, Subscriber, cli, program, unique, until
from streamguard import StreamGuardError

DECISIONS = "streamguard/chair-1/decisions"


def forge(port, prepare=lambda client: None):
    """Publish a decision, leave another as a last will, and then prove that the client was heard at all."""

    def with_will(client):
        prepare(client)
        client.will_set(DECISIONS, "forged", 1, retain=True)

    with Subscriber(port, "none", with_will) as forger:
        forger.client.publish(DECISIONS, "forged", 1, retain=True).wait_for_publish(5)
        forger.client.publish("elsewhere", "heard", 1).wait_for_publish(5)
        forger.client.socket().shutdown(socket.SHUT_RDWR)


def assert_nothing_forged(subscriber):
    beats = len(subscriber.on("status"))
    until(lambda: len(subscriber.on("status")) > beats + 3)
    assert not [message for message in subscriber.messages if message.payload == b"forged"]


@pytest.mark.realtime
def test_the_embedded_broker_lets_nobody_forge_a_decision(brisk):
    with Live(brisk, unique(), guard_id="chair-1") as live, Subscriber(live.service.endpoint.port, "#") as early:
        forge(live.service.endpoint.port)
        until(lambda: any(message.topic == "elsewhere" for message in early.messages))
        with (
            Subscriber(live.service.endpoint.port) as late,
            Subscriber(live.service.endpoint.port, DECISIONS) as narrow,
        ):
            assert_nothing_forged(early)
            assert_nothing_forged(late)
        assert narrow.messages == []


@pytest.fixture
def secured(tmp_path, monkeypatch):
    """mosquitto with the example's config and ACL, on a free port."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = authority.issue_cert("127.0.0.1")
    server.cert_chain_pems[0].write_to_path(tmp_path / "server.pem")
    server.private_key_pem.write_to_path(tmp_path / "server.key")
    (tmp_path / "passwords").touch()
    for user in ("guard-chair-1", "chair-1"):
        subprocess.run([program("mosquitto_passwd"), "-b", tmp_path / "passwords", user, "s3cret"], check=True)
    (tmp_path / "acl").write_text((ROOT / "examples/mosquitto.acl").read_text())
    (tmp_path / "password").write_text("s3cret\n")
    monkeypatch.setenv("STREAMGUARD_MQTT_PASSWORD_FILE", str(tmp_path / "password"))
    monkeypatch.setenv("STREAMGUARD_MQTT_CA", str(tmp_path / "ca.pem"))
    settings = (ROOT / "examples/mosquitto.conf").read_text().replace("/etc/mosquitto/streamguard", str(tmp_path))
    return authority, settings.replace("8883", "{port}")


@pytest.mark.realtime
def test_under_the_documented_acl_only_the_guard_publishes(brisk, secured, tmp_path):
    def as_device(client):
        client.tls_set(str(tmp_path / "ca.pem"))
        client.username_pw_set("chair-1", "s3cret")

    with (
        Mosquitto(tmp_path, secured[1]) as broker,
        Subscriber(broker.port, "streamguard/chair-1/#", as_device) as device,
    ):
        with Live(brisk, unique(), guard_id="chair-1", mqtt=f"mqtts://guard-chair-1@127.0.0.1:{broker.port}"):
            forge(broker.port, as_device)
            assert_nothing_forged(device)
        until(lambda: device.on("status")[-1]["state"] == "offline")


# paho leaves the socket of a failed handshake to the garbage collector.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.realtime
def test_a_wrong_password_or_certificate_is_named_without_the_secret(brisk, secured, tmp_path, monkeypatch):
    def problem(scheme="mqtts", host="127.0.0.1"):
        with Live(brisk, unique(), mqtt=f"{scheme}://guard-chair-1@{host}:{broker.port}") as live:
            until(lambda: "broker" in live.status().problems)
            assert "s3cret" not in live.status().to_json() + repr(live.service.endpoint)
            return live.status().problems["broker"]

    with Mosquitto(tmp_path, secured[1]) as broker:
        assert "certificate" in problem(host="localhost")
        assert "mqtts://" in problem("mqtt")
        (tmp_path / "password").write_text("not s3cret")
        assert "password" in problem()
        trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
        assert "certificate" in problem()
    gc.collect()


@pytest.mark.realtime
def test_a_client_certificate_logs_in(brisk, secured, tmp_path, monkeypatch):
    own = secured[0].issue_cert("guard.test", common_name="guard-chair-1")
    own.private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    monkeypatch.delenv("STREAMGUARD_MQTT_PASSWORD_FILE")
    monkeypatch.setenv("STREAMGUARD_MQTT_CERT", str(tmp_path / "client.pem"))

    def with_certificate(client):
        client.tls_set(str(tmp_path / "ca.pem"), str(tmp_path / "client.pem"))

    settings = secured[1].replace("# require_", "require_").replace("# use_identity", "use_identity")
    with (
        Mosquitto(tmp_path, settings) as broker,
        Live(brisk, unique(), guard_id="chair-1", mqtt=f"mqtts://127.0.0.1:{broker.port}"),
        Subscriber(broker.port, prepare=with_certificate) as subscriber,
    ):
        assert until(lambda: subscriber.on("status"))[0]["state"] == "waiting"


def test_a_password_in_the_url_is_refused_and_not_echoed(brisk_path):
    ran = cli("run", brisk_path, "--stream", "x", "--mqtt", "mqtt://user:hunter2@127.0.0.1")
    assert ran.status == 2
    assert "hunter2" not in ran.err + ran.out


@pytest.mark.parametrize("guard_id", ["a/b", "+", "#", "", "$SYS", "a\n", "x" * 65])
@pytest.mark.realtime
def test_an_id_cannot_reach_other_topics(brisk, guard_id):
    with pytest.raises(StreamGuardError, match="guard id"):
        Live(brisk, "x", guard_id=guard_id)
