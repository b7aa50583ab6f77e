"""What the live benchmarks share. Their broker, subscriber and outlets are the tests'."""

import sys
import time
from pathlib import Path

import numpy as np
import pylsl

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import streamguard
from rig import Mosquitto, Playing, Subscriber, outlet, process, read_log, stepped, unique, until
from streamguard.config import load_config, revised
from streamguard.live.lsl.lsl_config import configure_lsl

__all__ = ["Mosquitto", "Playing", "Subscriber", "outlet", "process", "read_log", "stepped", "unique", "until"]

configure_lsl(network=False)


def noise_bundle(channels, sfreq, rate_hz=160, model="eegnet", **detectors):
    """A guard that uses every channel of a source, with all default detectors and for slowwave a proof, fitted on
    synthetic noise."""
    names = [f"E{number}" for number in range(channels)]
    config = revised(
        load_config("eegmmidb"),
        signal={"channels": names, "rate_hz": rate_hz},
        epochs={"cue_gap_s": 0.001},
        model={"architecture": model},
        training={"steps": 3, "robust": model == "slowwave"},
        detectors=detectors,
        policy={"warmup_s": 0, "guarantee": 1e-6 * (model == "slowwave")},
    )
    cues = np.linspace(2, 36, config.detectors.bank_size)
    events = tuple(streamguard.Event(round(at * sfreq), ("T1", "T2")[i % 2]) for i, at in enumerate(cues))
    samples = np.random.default_rng(0).normal(0, 20, (round(60 * sfreq), channels))
    return streamguard.fit(config, [streamguard.Recording(samples, tuple(names), sfreq, events, synthetic=True)])


def send(outlets, sfreq, duration_s, chunk_s=0.01):
    """Noise in real time, the same to each outlet. Returns the stamps' origin, and when each chunk left."""
    size, random = round(chunk_s * sfreq), np.random.default_rng(1)
    origin, left = pylsl.local_clock(), []
    for first in range(0, round(duration_s * sfreq), size):
        values = 20 * random.standard_normal((size, outlets[0].channel_count), np.float32)
        stamps = origin + np.arange(first, first + size) / sfreq
        time.sleep(max(stamps[-1] - pylsl.local_clock(), 0))
        left.append(time.monotonic())
        for one in outlets:
            one.push_chunk(values, stamps[-1])
    return origin, left
