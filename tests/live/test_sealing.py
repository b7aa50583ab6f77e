"""Sealed markers: the format, what a guard refuses, and recordings."""

import base64
import re
import secrets
import struct
import time
from dataclasses import replace

import mne
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

import streamguard
from rig import ROOT, Live, Subscriber, cli, process, read_log, succeed, unique, until
from streamguard import StreamGuardError, StreamGuardWarning
from streamguard.guard.pipeline import CallTime, Pipeline
from streamguard.recordings import Event
from streamguard.recordings.sealed import LOST, opened
from streamguard.recordings.synthetic import coded
from streamguard.rules.secret.wealth import Wealth
from streamguard_client import Sealer, block_marker, draw_block, read_key
from streamguard_client.sealing import Cipher, Seal

KEY = secrets.token_bytes(32)
"""A guard claims its key on the whole machine, so each process of the tests has its own."""


@pytest.fixture(scope="module")
def lights(lights):
    """These tests seal a whole recording before they play it, and a slow machine must not make that late."""
    return streamguard.tune(lights, {"policy.ttl_s": 4})


@pytest.fixture
def key_file(tmp_path):
    (tmp_path / "key").write_text(KEY.hex() + "\n")
    return tmp_path / "key"


def sealed(recording, key=KEY):
    sealer, times = Sealer(key), recording.times()
    events = [Event(one.sample, sealer.seal(one.marker, times[one.sample])) for one in recording.events]
    return replace(recording, events=tuple(events))


def spelt(guard, recording, marks):
    for marker, stamp in marks:
        guard.mark(marker, stamp)
    decisions = guard.push(recording.samples, recording.times())
    return "".join(one.command or "" for one in decisions)


def marks_of(recording):
    return [(one.marker, one.sample / recording.sfreq) for one in recording.events]


def test_the_documented_vector_is_what_the_documented_steps_give():
    key = bytes(range(32))
    page = (ROOT / "docs/stimulus.md").read_text()
    vector = "".join(re.search(r"```text\n(sg1:.*?)```", page, re.DOTALL)[1].split())
    content = b"ABCDEFGH" + struct.pack("<Qdd", 7, 1234.5, 1800000000.25) + b"start".ljust(256, b"\0")
    nonce = bytes(range(12))
    assert vector == "sg1:" + base64.b64encode(nonce + AESGCM(key).encrypt(nonce, content, b"sg1:")).decode()
    assert Cipher(key).open(vector) == Seal(b"ABCDEFGH", 7, 1234.5, 1800000000.25, "start")


def test_a_seal_shows_nothing_of_its_text():
    markers = [Sealer(KEY).seal(text, 1.0) for text in ("1", "1", "12", "nontarget")]
    assert len(set(markers)) == 4
    assert len(set(map(len, markers))) == 1


def test_a_key_file_is_private_and_never_replaced_or_quoted(tmp_path):
    said = succeed("key", path := tmp_path / "guard.key")
    key = read_key(path)
    assert (path.stat().st_mode & 0o777, len(key)) == (0o600, 32)
    assert key.hex() not in said
    assert (cli("key", path).status, read_key(path)) == (2, key)
    path.write_bytes(b"\xef\xbb\xbf" + key.hex().upper().encode() + b"\r\n")
    assert read_key(path) == key
    path.write_text(key.hex()[:-1] + "g")
    with pytest.raises(StreamGuardError, match="not a key file") as refusal:
        read_key(path)
    assert key.hex()[:8] not in str(refusal.value)


@pytest.mark.parametrize("any_signal", [False, True])
def test_with_a_key_it_is_secret_and_holds_for_any_signal_if_no_commands_touch(lights, any_signal):
    bundle = streamguard.tune(
        lights, {"commands.items": list("HELT"), "commands.layout": [list("H.E"), [], list("L-T")]}
    )
    guard, recording = streamguard.load(bundle if any_signal else lights, key=KEY), coded(7, 2, 16)
    for marker, stamp in marks_of(sealed(recording)):
        guard.mark(marker, stamp)
    decisions = guard.push(recording.samples, recording.times())
    assert "".join(one.command or "" for one in decisions) == "HEL"
    assert {(one.promise.secret, one.promise.any_signal) for one in decisions} == {(True, any_signal)}
    assert guard.marker_problem is None


def test_any_signal_is_withdrawn_for_good_once_the_stimulus_repeats(lights):
    guard = streamguard.load(streamguard.tune(lights, {"commands.items": list("AEPT")}), key=KEY)
    recording = coded(7, 2, 16)
    events = list(recording.events)
    events[20] = replace(events[20], marker=events[5].marker)
    for marker, stamp in marks_of(sealed(replace(recording, events=tuple(events)))):
        guard.mark(marker, stamp)
    with pytest.warns(StreamGuardWarning):
        decisions = guard.push(recording.samples, recording.times())
    assert [one.promise.any_signal for one in decisions] == [True] * 16 + [False] * 20


def altered(marker):
    return marker[:40] + ("B" if marker[40] == "A" else "A") + marker[41:]


@pytest.mark.parametrize(
    ("tampered", "why"),
    [
        (marks_of, "not sealed"),
        (lambda one: marks_of(sealed(one, secrets.token_bytes(32))), "forged"),
        (lambda one: [(altered(marker), stamp) for marker, stamp in marks_of(sealed(one))], "altered"),
        (lambda one: [(marker[:50], stamp) for marker, stamp in marks_of(sealed(one))], "altered"),
        (lambda one: [(marker, stamp + 0.3) for marker, stamp in marks_of(sealed(one))], "moved in time"),
    ],
)
def test_a_marker_that_is_not_as_it_was_sealed_is_not_used(lights, tampered, why):
    guard, recording = streamguard.load(lights, key=KEY), coded(7, 2, 8)
    for marker, stamp in tampered(recording):
        guard.mark(marker, stamp)
    assert guard.push(recording.samples, recording.times()) == []
    assert why in guard.marker_problem


def test_nor_is_one_that_is_repeated_old_or_held_back(lights, monkeypatch):
    recording = coded(7, 2, 8)
    earlier = marks_of(sealed(recording))
    guard = streamguard.load(lights, key=KEY)
    assert spelt(guard, recording, earlier) == ""
    assert "before this guard started" in guard.marker_problem
    guard = streamguard.load(lights, key=KEY)
    assert spelt(guard, recording, 2 * marks_of(sealed(recording))) == "H"
    assert "14 repeated" in guard.marker_problem
    guard, marks, later = streamguard.load(lights, key=KEY), marks_of(sealed(recording)), time.time() + 40
    monkeypatch.setattr(time, "time", lambda: later)
    assert spelt(guard, recording, marks) == ""
    assert "held back" in guard.marker_problem


@pytest.mark.parametrize("now", [0, None])
def test_expiry_is_timed_by_the_guards_own_clock(lights, monkeypatch, now):
    """The stream's stamps say that all is fresh, but five seconds have passed since the markers were sealed."""
    guard, recording = streamguard.load(lights, key=KEY), coded(7, 2, 8)
    marks, later = marks_of(sealed(recording)), time.time() + 5
    monkeypatch.setattr(time, "time", lambda: later)
    for marker, stamp in marks:
        guard.mark(marker, stamp)
    assert {one.reason for one in guard.push(recording.samples, recording.times(), now=now)} == {"late"}


@pytest.mark.parametrize("lost", [14, 16], ids=["a start", "a block"])
def test_a_missing_number_ends_the_selection(lights, lost):
    guard, recording = streamguard.load(lights, key=KEY), coded(7, 2, 16)
    marks = marks_of(sealed(recording))
    assert spelt(guard, recording, marks[:lost] + marks[lost + 1 :]) == "HL"


def staked(lights, monkeypatch, senders):
    """The stakes an hour, at a stated 100, when each of 40 blocks is sealed by the next sender with its clock's lag."""
    stakes, sealers = [], {lag_s: Sealer(KEY) for lag_s in senders}
    monkeypatch.setattr(Wealth, "stake", lambda self, size, count, at: stakes.append(size * count))
    guard = Pipeline(streamguard.tune(lights, {"policy.false_per_hour": 100}), key=KEY, simulated=True)
    started = time.time()
    for block, lag_s in enumerate(senders):
        now = 0.3 * block
        monkeypatch.setattr(time, "time", lambda now=now: started + now)
        heard = guard.marker_reader(sealers[lag_s].seal(block_marker(draw_block("ABC")), now - lag_s), now - lag_s)
        guard.hear(replace(heard, time=now))
        list(guard.tick(CallTime(now + 60)))
    return 3600 * sum(stakes[1:]) / now


@pytest.mark.parametrize(
    "senders",
    [[0, 1] * 20, [1, 0] * 20, [0, 1000] * 20, [0] * 20 + [1000] * 20],
    ids=["behind", "ahead", "far", "reboot"],
)
def test_a_second_sender_neither_adds_stakes_nor_ends_them(lights, monkeypatch, senders):
    assert 90 < staked(lights, monkeypatch, senders) < 110


def test_of_two_guards_in_one_program_only_the_newer_hears(lights):
    older, newer, recording = streamguard.load(lights, key=KEY), streamguard.load(lights, key=KEY), coded(7, 2, 8)
    marks = marks_of(sealed(recording))
    assert (spelt(newer, recording, marks), spelt(older, recording, marks)) == ("H", "")
    assert "key" in older.marker_problem


@pytest.mark.slow
@pytest.mark.realtime
def test_a_second_guard_on_a_key_is_refused_until_the_first_has_gone(lights, tmp_path):
    lights.save(tmp_path / "a.sg")
    for name in ("first", "other"):
        succeed("key", tmp_path / name)
    run = "run", tmp_path / "a.sg", "--stream", unique(), "--broker-port", 0, "--key"
    shadow = "--mode", "shadow", "--id", "shadow", "--duration", 0.1
    with process(tmp_path / "out", *run, tmp_path / "first"):
        until(lambda: "Publishing" in (tmp_path / "out").read_text())
        refused = cli(*run, tmp_path / "first", *shadow)
        assert (refused.status, "key" in refused.err) == (2, True)
        with pytest.raises(StreamGuardError, match="key"):
            streamguard.load(lights, key=read_key(tmp_path / "first"))
        succeed(*run, tmp_path / "other", *shadow)
    succeed(*run, tmp_path / "first", *shadow)


def test_any_guard_can_refuse_forged_cues(proven, later):
    guard = streamguard.load(proven, key=KEY, seed=1)
    marks = marks_of(sealed(later))
    for marker, stamp in [*marks, *(("left", stamp + 1.5) for _, stamp in marks)]:
        guard.mark(marker, stamp)
    decisions = guard.push(later.samples, later.times())
    assert [one.epoch.marker for one in decisions] == [one.marker for one in later.events]
    assert (decisions[0].promise.any_signal, decisions[0].promise.secret) == (False, False)


def test_a_recording_keeps_only_what_was_sealed_for_it():
    plain = coded(7, 2, 16)
    events = list(sealed(plain).events)
    events[20] = replace(events[20], sample=events[20].sample + 30)
    events += [events[5], Event(100, "start")]
    with pytest.warns(StreamGuardWarning, match="1 not sealed; 1 repeated; 1 moved in time"):
        found = opened(replace(plain, events=tuple(events)), KEY).events
    assert found == (*plain.events[:20], Event(plain.events[21].sample, LOST), *plain.events[21:])
    with pytest.raises(StreamGuardError, match="another key"):
        opened(sealed(plain), bytes(32))


def save(recording, path):
    info = mne.create_info(list(recording.channels), recording.sfreq, "eeg")
    raw = mne.io.RawArray(recording.samples.T * 1e-6, info, verbose=False)
    onsets = [one.sample / recording.sfreq for one in recording.events]
    raw.set_annotations(mne.Annotations(onsets, 0, [one.marker for one in recording.events]))
    raw.save(path, verbose=False)
    return path


@pytest.mark.slow
def test_fit_verify_and_replay_read_sealed_recordings_and_keep_no_key(tmp_path, key_file):
    train, test = (save(sealed(coded(7, run, 180 // run**2)), tmp_path / f"{run}_raw.fif") for run in (1, 2))
    path, log = tmp_path / "a.sg", tmp_path / "log"
    assert "--key" in cli("fit", "cvep", train, "-o", path).err
    succeed("fit", "cvep", train, "-o", path, "--key", key_file)
    assert "--key" in cli("verify", path, test).out
    assert succeed("verify", path, test, "--key", key_file).startswith("GO")
    succeed("replay", path, test, "--log", log, "--key", key_file)
    assert "".join(one["command"] or "" for one in read_log(log)).startswith("HELPME")
    for written in (path.read_bytes(), log.read_bytes()):
        assert KEY not in written
        assert KEY.hex().encode() not in written


def test_run_does_not_enforce_a_secret_guard_without_a_key(lights, tmp_path):
    lights.save(tmp_path / "a.sg")
    assert "add --key" in cli("run", tmp_path / "a.sg", "--stream", unique(), "--duration", 1).err


@pytest.mark.slow
@pytest.mark.realtime
def test_a_simulated_user_spells_live_with_sealed_markers(lights, mosquitto, key_file, tmp_path):
    name = unique()
    with Subscriber(mosquitto.port) as heard, Live(lights, name, mqtt=mosquitto.url, key=KEY):
        arguments = "synthetic-cvep:7:2:12", "--name", name, "--key", key_file
        with process(tmp_path / "out", "simulate", *arguments) as simulator:
            assert simulator.wait(90) == 0
        decisions = until(lambda: len(found := heard.on("/decisions")) == 24 and found)
    assert "".join(one["command"] or "" for one in decisions) == "HE"
    assert {one["reason"] for one in decisions} & {"late", "stream_gap"} == set()
    assert all(one["promise"]["secret"] for one in decisions + heard.on("/status"))
    assert not any(b"A=" in message.payload for message in heard.messages)


@pytest.mark.realtime
def test_the_status_tells_of_plain_markers(lights, tmp_path):
    name = unique()
    with Live(lights, name, key=KEY) as live, process(tmp_path / "out", "simulate", "synthetic-cvep", "--name", name):
        assert "not sealed" in until(lambda: re.search(".*ignored.*", live.status().problems.get("markers", "")))[0]
        assert live.decisions == []
