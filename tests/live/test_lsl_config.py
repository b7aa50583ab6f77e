"""What liblsl would make of a config is taken from its source. No config that falls back to multicast is run."""

import os

import pylsl
import pytest

from rig import Playing, brisk_recording, cli, process, read_log, unique, until
from streamguard import StreamGuardError
from streamguard.live.lsl.lsl_config import lsl_config


@pytest.fixture
def own(monkeypatch, tmp_path):
    monkeypatch.setenv("LSLAPICFG", str(tmp_path / "own.cfg"))
    return tmp_path / "own.cfg"


def test_lsl_stays_on_loopback_unless_asked(monkeypatch, tmp_path):
    monkeypatch.delenv("LSLAPICFG", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "ResolveScope = machine" in lsl_config(network=False)
    assert "127.0.0.1" not in lsl_config(network=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("[lab]\n# note\n", "line 2"),
        ("[lab]\n  ; note\n", "line 2"),
        (" [lab]\n", "line 1"),
        ("[lab\n", "closing"),
        ("\N{BYTE ORDER MARK}[lab]\n", "byte-order mark"),
        ("[lab]\nSessionID = a\n[log]\n[lab]\nSessionID = b\n", "repeats lab.SessionID"),
        ("[lab]\nSessionID =\n", "empty value"),
        ("[ports]\nIPv6 = false\n", "ports.IPv6"),
        ("[multicast]\nResolveScope = machine ; here only\n", "ResolveScope"),
        ("[multicast]\nAddressesOverride = {127.0.0.1} ; here only\n", "AddressesOverride"),
        ("[multicast]\nInterfaces = {localhost}\n", "localhost"),
        ("[multicast]\nMachineAddresses = {127.0.0.1, here}\n", "here"),
        ("[log]\nlevel = -4\n", "log.level"),
    ],
)
def test_a_config_that_liblsl_would_not_obey_is_refused(own, text, cause):
    if text:
        own.write_text(text)
    with pytest.raises(StreamGuardError, match=f"multicast.*{cause}"):
        lsl_config(network=False)


@pytest.mark.parametrize(
    "text",
    [
        "; mine\n[lab]\nKnownPeers = {127.0.0.1, amplifier.lab}\n",
        "[lab]\nSessionID = a\n[ports]\nIPv6 = disabled\n[lab] again\nKnownPeers = {127.0.0.1}\n",
        "top = 1\r\n[log]\r\n  level = -2 ; quiet\r\n\r\n[lab]\r\nSessionID = a\r\nsessionid = b\r\n",
    ],
)
def test_a_config_that_liblsl_takes_is_left_to_it(own, text):
    own.write_bytes(text.encode())
    assert lsl_config(network=False) is None


def test_an_old_liblsl_is_named(monkeypatch):
    def unavailable(content):
        raise NotImplementedError

    monkeypatch.delenv("LSLAPICFG", raising=False)
    monkeypatch.setattr(pylsl, "set_config_content", unavailable)
    ran = cli("streams")
    assert (ran.status, "1.17.7" in ran.err) == (2, True)


@pytest.mark.slow
@pytest.mark.realtime
def test_run_finds_a_stream_that_answers_only_as_a_known_peer(brisk_path, tmp_path):
    """Nobody listens on this loopback discovery port, and the waits are liblsl's defaults."""
    (tmp_path / "own.cfg").write_text(
        "[ports]\nIPv6 = disable\nMulticastPort = 16499\n[lab]\nKnownPeers = {127.0.0.1}\n[multicast]\n"
        "ResolveScope = machine\nListenAddress = 127.0.0.1\nInterfaces = {127.0.0.1}\nAddressesOverride = {127.0.0.1}\n"
    )
    name, environment = unique(), os.environ | {"LSLAPICFG": str(tmp_path / "own.cfg")}
    arguments = ("run", brisk_path, "--stream", name, "--hop", 0.25, "--broker-port", 0, "--log", tmp_path / "log")
    with Playing(brisk_recording(60), name), process(tmp_path / "out", *arguments, env=environment):
        assert until(lambda: read_log(tmp_path / "log"))[0]["seq"] == 0
