"""The real commands, each in its own process, on real EEG."""

import json
import signal
import time

import numpy as np
import pylsl
import pytest

import streamguard
from rig import (
    Live,
    Playing,
    Subscriber,
    brisk_recording,
    cli,
    essence,
    free_port,
    marker_outlet,
    outlet,
    play,
    process,
    read_log,
    succeed,
    unique,
    until,
)
from streamguard.config import load_config, revised
from streamguard.live.lsl.streams import choose, open_inlet, search

pytestmark = pytest.mark.realtime

FILES = {"ssvep-exo": "ssvep-exo/subject0{}/*_raw.fif", "eegmmidb": "eegmmidb/S00{}/*.edf"}


@pytest.fixture(scope="module", params=["ssvep-exo", pytest.param("eegmmidb", marks=pytest.mark.slow)])
def real(request, data, tmp_path_factory):
    """A guard fitted on two subjects and calibrated on a third, and that subject's later recording."""
    path, pattern = tmp_path_factory.mktemp("real") / "guard.sg", FILES[request.param]
    config = revised(load_config(request.param), training={"steps": 150})
    streamguard.fit(config, sorted(data.glob(pattern.format("[13]")))).save(path)
    first, later, *_ = sorted(data.glob(pattern.format(7)))
    succeed("calibrate", path, first, "-o", path)
    return path, later


@pytest.mark.slow
@pytest.mark.alone
def test_simulate_into_run_equals_replay(real, mosquitto, tmp_path):
    (bundle, recording), name, attack = real, unique(), ("--attack", "pgd", "--fraction", 0.5)
    running = ("run", bundle, "--stream", name, "--markers", f"{name}-markers", "--mqtt", mosquitto.url, "--seed", 5)
    simulating = (
        "simulate",
        recording,
        "--name",
        name,
        "--speed",
        40,
        "--bundle",
        bundle,
        "--truth",
        tmp_path / "truth",
    )
    with (
        Subscriber(mosquitto.port) as subscriber,
        process(tmp_path / "run.txt", *running, "--id", "chair-1", "--log", tmp_path / "live") as guard,
        process(tmp_path / "simulate.txt", *simulating, *attack) as simulator,
    ):
        succeed("replay", bundle, recording, "--log", tmp_path / "replayed", "--seed", 5, *attack)
        assert simulator.wait(120) == 0
        guard.terminate()
        assert guard.wait(20) == 0
        until(lambda: subscriber.on("status")[-1]["detail"] == "the guard was stopped")
    received = subscriber.on("streamguard/chair-1/decisions")
    assert received == read_log(tmp_path / "live")
    assert essence(received) == essence(read_log(tmp_path / "replayed"))
    assert {(m.qos, m.retain) for m in subscriber.messages if m.topic.endswith("decisions")} == {(1, False)}
    report = json.loads(succeed("report", tmp_path / "live", "--truth", tmp_path / "truth", "--json"))
    assert (report["data"], report["missing"], report["decisions"]) == ("real", 0, len(received))
    assert report["attacks_caught"]["of"] >= 5
    assert "Traceback" not in (tmp_path / "run.txt").read_text()


@pytest.mark.slow
@pytest.mark.alone
def test_a_plain_outlet_with_every_channel_reversed(real):
    bundle, recording, name = streamguard.Bundle.load(real[0]), streamguard.read_recording(real[1]), unique()
    eeg, markers = outlet(name, recording.channels[::-1], recording.sfreq), marker_outlet(f"{name}-markers")
    expected = [one for one in play(bundle, recording) if one.epoch.end < recording.duration_s]
    with Live(bundle, name) as live:
        assert eeg.wait_for_consumers(20)
        assert markers.wait_for_consumers(20)
        stamps = pylsl.local_clock() + recording.times()
        for start in range(0, len(stamps), 256):
            eeg.push_chunk(recording.samples[start : start + 256, ::-1], stamps[start : start + 256].tolist())
            for event in recording.crop(start, start + 256).events:
                markers.push_sample([event.marker], stamps[start + event.sample])
            time.sleep(0.02)
        until(lambda: len(live.decisions) >= len(expected))
    # A last cue whose epoch outlasts the recording is rejected when the guard stops.
    assert [one.command for one in live.decisions[: len(expected)]] == [one.command for one in expected]


@pytest.mark.slow
def test_the_embedded_broker_shadow_mode_and_ctrl_c(brisk_path, tmp_path):
    name, port, saved = unique(), free_port(), tmp_path / "rejected"
    options = (
        "--mode",
        "shadow",
        "--broker-port",
        port,
        "--id",
        name,
        "--lsl-out",
        "--save-rejected",
        saved,
        "--save-limit",
        3,
    )
    recording = brisk_recording(40)
    recording.samples[128 * 6 :, 0] = 0
    with process(tmp_path / "out", "run", brisk_path, "--stream", name, "--hop", 0.25, *options) as guard:
        until(lambda: "waiting for the EEG stream" in (tmp_path / "out").read_text())
        assert "--broker-port" in cli("run", brisk_path, "--stream", name, "--broker-port", port).err
        inlet, _ = open_inlet(until(lambda: choose(search(), f"streamguard-{name}-shadow", is_eeg=False)))
        inlet.open_stream(5)
        with Subscriber(port) as subscriber, Playing(recording, name, speed=2):
            until(lambda: sum(m["reason"] == "bad_signal" for m in subscriber.on("shadow")) > 8)
            assert json.loads(inlet.pull_chunk(5, 1)[0][0, 0]) == subscriber.on("shadow")[0]
            guard.send_signal(signal.SIGINT)
            assert guard.wait(20) == 0
    assert subscriber.on("decisions") == []
    assert "Traceback" not in (tmp_path / "out").read_text()
    assert [path.stat().st_mode & 0o777 for path in saved.iterdir()] == [0o600] * 3
    with np.load(next(saved.iterdir())) as kept:
        assert kept["epoch"].shape == (8, 128)


def test_a_stream_that_cannot_be_mapped_ends_the_run(brisk_path):
    source = outlet(name := unique(), ["C3", "Oz"])
    ran = cli("run", brisk_path, "--stream", name, "--broker-port", 0)
    assert (ran.status, "Fz" in ran.err) == (2, True)
    del source


@pytest.mark.slow
def test_streams_doctor_and_live_calibration(brisk_path, mosquitto, tmp_path):
    name = unique()
    with Playing(brisk_recording(60), name):
        listed = {one["name"]: one for one in json.loads(succeed("streams", "--json"))}
        assert (listed[name]["sfreq"], listed[name]["labels"][0], listed[name]["units"][0]) == (128, "Fz", "microvolts")
        assert "FIX" not in succeed("doctor", brisk_path, "--stream", name, "--mqtt", mosquitto.url)
        sick = cli(
            "doctor",
            brisk_path,
            "--stream",
            name,
            "--unit",
            "V",
            "--markers",
            "x",
            "--mqtt",
            f"mqtt://127.0.0.1:{free_port()}",
        )
    assert [line.split()[1] for line in sick.out.splitlines() if line.startswith("FIX")] == [
        "markers",
        "signal",
        "broker",
    ]
    with Playing(brisk_recording(60), name, speed=30):
        succeed("calibrate", brisk_path, "--stream", name, "--duration", 40, "-o", tmp_path / "live.sg")
    assert json.loads(succeed("inspect", tmp_path / "live.sg", "--json"))["calibration_s"] == pytest.approx(38.5, abs=1)
