"""Real parts for the tests: a broker, a subscriber, outlets, a running guard and the command line."""

import asyncio
import contextlib
import io
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import numpy as np
import paho.mqtt.client as mqtt
import pylsl
import pytest
from scipy.signal import resample

import streamguard
from streamguard.cli.main import main
from streamguard.cli.watching import run_loop
from streamguard.config import load_config, revised
from streamguard.live.service import Options, Service
from streamguard.recordings import Event
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.outlet import Player
from streamguard.simulator.script import Script

ROOT = Path(__file__).parents[1]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def brisk_config():
    return revised(
        load_config("synthetic"),
        signal={"settle_s": 0.5},
        epochs={"length_s": 1, "starts_s": [0], "markers": {"left": "left", "right": "right", "1": "left"}},
        training={"steps": 40},
        policy={"warmup_s": 0, "ttl_s": 1.0, "guarantee": 0},
    )


def brisk_recording(duration_s, session=2, sfreq=128.0):
    """A cue each second."""
    events = tuple(Event(round(second * sfreq), "1") for second in range(1, int(duration_s) - 1))
    recording = synthetic(7, session, duration_s)
    if sfreq != 128:
        recording = replace(recording, samples=resample(recording.samples, round(duration_s * sfreq)), sfreq=sfreq)
    return replace(recording, events=events)


def lossy(recording, share=0.004):
    """With samples lost in ones and twos."""
    count, random = len(recording.samples), np.random.default_rng(0)
    firsts = random.choice(np.arange(20, count - 20), round(share * count / 1.5), replace=False)
    kept = np.delete(np.arange(count), [*firsts, *(firsts[::2] + 1)])
    gaps = [(at + 1, (step - 1) / recording.sfreq) for at, step in enumerate(np.diff(kept).tolist()) if step > 1]
    events = tuple(replace(one, sample=int(kept.searchsorted(one.sample))) for one in recording.events)
    return replace(recording, samples=recording.samples[kept], events=events, gaps=tuple(gaps))


def delayed(recording, delay_s):
    shift = round(delay_s * recording.sfreq)
    return replace(recording, events=tuple(replace(one, sample=one.sample - shift) for one in recording.events))


def stepped(script, at_s, step_s, markers_too=False):
    """The EEG's clock steps for good, and perhaps the markers' with it."""
    script.stamps[script.sent >= at_s] += step_s
    if markers_too:
        script.markers = [replace(one, stamp=one.stamp + step_s * (one.sent >= at_s)) for one in script.markers]
    return script


def play(bundle, recording, chunk=10**9, stamps=None, **options):
    """Every decision of a fresh guard, with the markers given first."""
    guard = streamguard.load(bundle, recording.channels, recording.sfreq, **{"seed": 1} | options)
    times = recording.times()
    for event in recording.events:
        guard.mark(event.marker, times[event.sample])
    stamps, decisions = times if stamps is None else stamps, []
    for start in range(0, len(times), chunk):
        decisions += guard.push(recording.samples[start : start + chunk], stamps[start : start + chunk])
    return decisions + guard.flush()


def essence(decisions):
    """What must not depend on timing, chunking or transport."""
    messages = [one if isinstance(one, dict) else one.to_dict() for one in decisions]
    return [(m["reason"], m["command"], m["prediction"], m["detectors"], m["epoch"]["marker"]) for m in messages]


def read_log(path):
    """The whole lines: a running guard may be in the middle of writing the last."""
    lines = Path(path).read_bytes().split(b"\n")[:-1] if Path(path).exists() else []
    return [json.loads(line) for line in lines]


def until(condition, timeout_s=40):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def unique():
    return f"test-{secrets.token_hex(4)}"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def get(url, **headers):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(url, headers=headers)
        ) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if not found:
        lacking(f"{name} is not installed")
    return found


@dataclass
class Ran:
    status: int
    out: str
    err: str


def cli(*arguments):
    """The command line, in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["streamguard", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stopped,
    ):
        main()
    return Ran(stopped.value.code or 0, out.getvalue(), err.getvalue())


def succeed(*arguments):
    ran = cli(*arguments)
    assert ran.status == 0, ran.err
    return ran.out


@contextlib.contextmanager
def process(output, *arguments, command=("-m", "streamguard"), **options):
    """A process of its own, whose output goes to a file."""
    with Path(output).open("w") as file:
        child = subprocess.Popen([sys.executable, *command, *map(str, arguments)], stdout=file, stderr=file, **options)
    try:
        yield child
    finally:
        child.kill()
        child.wait()


class Mosquitto:
    def __init__(self, folder, settings="listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"):
        self.port, self._config, self._child = free_port(), Path(folder) / "mosquitto.conf", None
        self.url = f"mqtt://127.0.0.1:{self.port}"
        # As root, mosquitto would turn into a user who cannot read the test's files.
        self._config.write_text(settings.format(port=self.port) + ("\nuser root\n" if os.geteuid() == 0 else ""))

    def start(self):
        self._child = subprocess.Popen([program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL)
        until(lambda: is_listening(self.port), 10)

    def kill(self):
        self._child.kill()
        self._child.wait()

    def freeze(self):
        self._child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._child.send_signal(signal.SIGCONT)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Subscriber:
    """A plain paho client, which shares no code with the guard."""

    def __init__(self, port, topic="streamguard/#", prepare=lambda client: None):
        self.messages, subscribed = [], threading.Event()
        self.client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe(topic, 1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, message: self.messages.append(message)
        client.reconnect_delay_set(0.1, 0.1)
        prepare(client)
        client.connect("127.0.0.1", port)
        client.loop_start()
        assert subscribed.wait(10)

    def on(self, ending):
        return [json.loads(message.payload) for message in list(self.messages) if message.topic.endswith(ending)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
        self.client._reset_sockets()


class Live:
    """The service that `run` runs, on a thread of its own."""

    def __init__(self, bundle, stream, **options):
        self.service = Service(bundle, Options(stream, **{"broker_port": 0, "seed": 1} | options))
        self.decisions, self.error = [], None
        self.service.listeners.append(lambda issued: self.decisions.append(issued.decision))
        self._ready, self._thread = threading.Event(), threading.Thread(target=self._run)

    def _run(self):
        async def serve():
            self._loop = asyncio.get_running_loop()
            async with self.service.running():
                self._ready.set()
                await self.service.finished.wait()

        try:
            run_loop(serve())
        except Exception as error:
            self.error = error
        self._ready.set()

    def status(self):
        return self.service.status()

    def await_accept(self):
        """An accept from now on."""
        seen = len(self.decisions)
        return until(lambda: next((one for one in self.decisions[seen:] if one.accepted), None))

    def __enter__(self):
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self.service.finished.set)
        self._thread.join()


class Playing:
    """The simulator's outlets, on a thread of their own."""

    def __init__(self, source, name, speed=1.0, key=None):
        self._stop, self.origin = threading.Event(), None
        self._player = Player(source if isinstance(source, Script) else Script.of(source), name, speed, self._stop, key)
        self._thread = threading.Thread(target=self._run)

    def _run(self):
        self._player.wait_for_consumer()
        self._player.play(lambda origin: setattr(self, "origin", origin))

    def join(self):
        self._thread.join()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._player = None


def outlet(name, labels, sfreq=128.0, unit=None, key="label", kind="EEG", count=None):
    """A plain pylsl outlet of 32-bit floats."""
    info = pylsl.StreamInfo(name, kind, count or len(labels), sfreq, "float32", unique())
    channels = info.desc().append_child("channels")
    for label in labels:
        entry = channels.append_child("channel")
        entry.append_child_value(key, label)
        if unit:
            entry.append_child_value("unit", unit)
    return pylsl.StreamOutlet(info)


def marker_outlet(name):
    return pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, "string", unique()))


def printed_in_readme(command):
    """Its arguments, and the output that follows it there, if any does."""
    pattern = rf"```sh\nstreamguard ({command}.*)\n```\n\n(?:```text\n([^`]*)```)?"
    line, shown = re.search(pattern, (ROOT / "README.md").read_text()).groups("")
    return line.split(), shown
