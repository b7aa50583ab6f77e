"""Latency and load of `streamguard run`, on synthetic noise: python benchmarks/live.py [PART]...

The parts are footprint, latency, load, guards, scaling and flashes.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import paho.mqtt.client as mqtt
import psutil
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

import streamguard
from rigging import Mosquitto, Playing, Subscriber, noise_bundle, outlet, process, read_log, send, unique, until
from streamguard.live.lsl.streams import choose, open_inlet, search
from streamguard.recordings.synthetic import speller

RATE, HOP, LENGTH, CHUNK = 160, 16, 320, 2


def relay(name, port):
    """The yardstick: it reads the stream and publishes a message of the same size at each epoch's last sample."""
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", int(port))
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.loop_start()
    inlet, count, seq = open_inlet(until(lambda: choose(search(), name, True)))[0], 0, 0
    while True:
        count += len(inlet.pull_chunk(0.1, 256, min_samples=1)[1])
        while count >= LENGTH + seq * HOP:
            client.publish("streamguard/relay/decisions", json.dumps({"seq": seq, "padding": "x" * 900}), 1)
            seq += 1


def latency(folder, duration_s=40):
    bundle, names = noise_bundle(22, RATE, model="slowwave"), (unique(), unique())
    bundle.save(folder / "guard.sg")
    outlets = [outlet(name, bundle.config.signal.channels, RATE) for name in names]
    with Mosquitto(folder) as broker, Subscriber(broker.port, "streamguard/+/decisions") as subscriber:
        options = ("--stream", names[0], "--hop", HOP / RATE, "--mqtt", broker.url, "--dashboard", "--port", 0)
        with (
            process(folder / "out", "run", folder / "guard.sg", *options, "--log", folder / "latency.jsonl"),
            process(folder / "relay", "relay", names[1], broker.port, command=[__file__]),
            sync_playwright() as playwright,
        ):
            url = until(lambda: re.search(r"Dashboard: (\S+)", (folder / "out").read_text()))[1]
            quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
            playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page().goto(url)
            until(lambda: all(one.have_consumers() for one in outlets))
            time.sleep(2)
            _, left = send(outlets, RATE, duration_s, CHUNK / RATE)
            time.sleep(0.5)
    due = (len(left) * CHUNK - LENGTH) // HOP + 1
    logged = [one["latency_ms"] for one in read_log(folder / "latency.jsonl")[:due]]
    print(
        "inside the guard, from arrival to decision: p50 {:.1f} ms, p99 {:.1f} ms".format(
            *np.percentile(logged, [50, 99])
        )
    )
    print("scored", sum(bool(one["prediction"]) for one in read_log(folder / "latency.jsonl")[:due]), "of", due)
    for who in ("relay", "default"):
        arrived = {json.loads(m.payload)["seq"]: m.timestamp for m in subscriber.messages if f"/{who}/" in m.topic}
        delays = [1000 * (arrived[seq] - left[(LENGTH + seq * HOP - 1) // CHUNK]) for seq in range(due)]
        p50, p99 = np.percentile(delays, [50, 99])
        print(f"latency, {'guard' if who == 'default' else who}: p50 {p50:.1f} ms, p99 {p99:.1f} ms, n {len(delays)}")


DECIDING = """
import sys, numpy, psutil, streamguard
guard = streamguard.load(sys.argv[1], hop_s=0.25)
count = round(40 * guard.sfreq)
samples = numpy.random.default_rng(0).normal(0, 10, (count, len(guard.channels)))
assert guard.push(samples, numpy.arange(count) / guard.sfreq)
assert guard.check(numpy.random.default_rng(0).normal(size=guard.epoch_shape)).prediction
print(f"{psutil.Process().memory_info().rss / 1e6:.0f}")
"""


def footprint(folder):
    """The memory of a process that decides, and of `run` with its dashboard, and the processor time to start that."""
    for preset, generator in (("synthetic", "synthetic"), ("ssvep-exo", "synthetic-flicker")):
        bundle, name = streamguard.fit(preset, [f"{generator}:1:1:300"]), unique()
        bundle.save(path := folder / "guard.sg")
        deciding = subprocess.check_output([sys.executable, "-c", DECIDING, path], text=True).strip()
        options = ("--stream", name, "--hop", 0.25, "--broker-port", 0, "--dashboard", "--port", 0)
        with process(folder / "out", "run", path, *options) as child:
            until(lambda: "Dashboard" in (folder / "out").read_text())
            start_s = sum(psutil.Process(child.pid).cpu_times()[:2])
            with Playing(streamguard.read_recording(f"{generator}:1:2:60"), name, speed=10) as playing:
                playing.join()
                running = psutil.Process(child.pid).memory_info().rss / 1e6
        print(f"{preset}: {deciding} MB to decide; `run` takes {running:.0f} MB, and {start_s:.2f} s to start")


def carry(folder, bundle, sfreq, hop_s, count, duration_s, chunk_s=0.01):
    """`count` guards on one stream: the cores and memory of each, and all their reasons."""
    name = unique()
    bundle.save(folder / "guard.sg")
    source, logs = outlet(name, bundle.config.signal.channels, sfreq), [folder / unique() for _ in range(count)]
    with Mosquitto(folder) as broker, contextlib.ExitStack() as stack:
        options = ("run", folder / "guard.sg", "--stream", name, "--hop", hop_s, "--mqtt", broker.url)
        started = [process(log.with_suffix(".txt"), *options, "--id", log.name, "--log", log) for log in logs]
        guards = [psutil.Process(stack.enter_context(one).pid) for one in started]
        until(lambda: all("stalled" in log.with_suffix(".txt").read_text() for log in logs), 300)
        for guard in guards:
            guard.cpu_percent()
        send([source], sfreq, duration_s, chunk_s)
        cores, memory = np.mean([one.cpu_percent() for one in guards]) / 100, guards[0].memory_info().rss / 1e6
        reasons = Counter("scored" if one["prediction"] else one["reason"] for log in logs for one in read_log(log))
    title = f"{count} x {bundle.config.epoch_shape[0]} channels at {sfreq} Hz in {1000 * chunk_s:g} ms chunks"
    print(
        f"{title}, {1 / hop_s:g} decisions/s: {cores:.2f} cores and {memory:.0f} MB each, {dict(reasons)}", flush=True
    )
    return reasons


def load(folder):
    bundle = noise_bundle(64, 1000)
    for chunk_s in (0.01, 0.001):
        carry(folder, bundle, 1000, 0.05, 1, 20, chunk_s)
    carry(folder, noise_bundle(256, 2000), 2000, 0.05, 1, 30)


def guards(folder):
    bundle = noise_bundle(22, RATE, model="slowwave")
    for count in map(int, os.environ.get("GUARDS", "16 24 32 40 48").split()):
        reasons = carry(folder, bundle, RATE, 0.1, count, 15, 0.025)
        if reasons["late"] or reasons["stream_gap"]:
            break


def flashes(folder):
    """The speller preset on synthetic EEG, in real time, at 12.8 flashes a second."""
    name, recording = unique(), speller(7, 2, 67)
    streamguard.fit("p300-speller", [speller(7, 1, 180)]).save(folder / "guard.sg")
    with Mosquitto(folder) as broker, Subscriber(broker.port, "streamguard/+/decisions") as subscriber:
        running = process(folder / "out", "run", folder / "guard.sg", "--stream", name, "--mqtt", broker.url)
        with running, Playing(recording, name) as playing:
            playing.join()
    heard = subscriber.on("decisions")
    late, spelt = sum(one["reason"] == "late" for one in heard), "".join(one["command"] or "" for one in heard)
    p50, p99 = np.percentile([one["latency_ms"] for one in heard], [50, 99])
    print(f"{len(heard)} of {len(recording.events)} flashes, {late} late, p50 {p50:.1f} ms, p99 {p99:.1f} ms: {spelt}")


def scaling(folder):
    """The guard alone on one thread: processor time for each second of signal, at 10 decisions a second."""
    threadpool_limits(1)
    for channels, sfreq, bank in ((22, 160, 500), (220, 160, 500), (22, 1600, 500), (22, 160, 5000)):
        guard = streamguard.load(noise_bundle(channels, sfreq, bank_size=bank), hop_s=0.1)
        samples, size = np.random.default_rng(1).normal(0, 20, (20 * sfreq, channels)), sfreq // 40
        start = time.process_time()
        for first in range(0, len(samples), size):
            guard.push(samples[first : first + size], np.arange(first, first + size) / sfreq)
        print(f"{channels} channels, {sfreq} Hz, bank {bank}: {50 * (time.process_time() - start):.0f} ms a second")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["relay"]:
        relay(*sys.argv[2:])
    with tempfile.TemporaryDirectory() as scratch:
        for part in (footprint, latency, load, guards, scaling, flashes):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(scratch))
