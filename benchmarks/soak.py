"""Long runs on synthetic EEG: python benchmarks/soak.py [fast|real|alarms|growth]

fast: 2 hours through `run`, sped up, with random faults and steps of the clock.
real: 20 minutes in real time, likewise.
alarms: false alarms in 20 clean hours. growth: how `replay`'s time grows with the recording.
It exits with 1 if a check fails. `fast` needs an idle machine: there, a stall of a second is a minute of signal.
"""

import sys
import tempfile
import time
import warnings
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

import streamguard
from rigging import Mosquitto, Playing, process, read_log, stepped, unique
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.faults import FAULTS
from streamguard.simulator.replay import replay
from streamguard.simulator.scenario import Scenario

WHOLE_STREAM = {"unix-stamps", "ms-stamps", "marker-clock", "marker-integer", "rate"}
REAL_TIME_ONLY = {"restart", "clock-reset"}
SPOILING = {"nan", "inf", "huge", "flat", "railed", "frozen", "unit", "gap", "restart"}


def shared_bundle():
    return streamguard.fit("synthetic", [synthetic(subject) for subject in range(1, 7)])


def soak(duration_s, speed):
    random, name, recording = np.random.default_rng(0), unique(), synthetic(7, 2, duration_s)
    names = sorted(set(FAULTS) - WHOLE_STREAM - (REAL_TIME_ONLY if speed > 1 else set()))
    faults = [f"{random.choice(names)}@{at}+{random.integers(1, 6)}" for at in range(30, duration_s - 30, 30)]
    scenario, usage = Scenario.of(recording, None, None, faults), []
    # Between the faults. A sped-up source's stamps always run ahead, so there a step forward is a gap to the guard.
    for at_s in range(45, duration_s - 30, 120):
        stepped(scenario.script, at_s, random.choice([-3, 3]), markers_too=speed > 1)
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(scratch) as broker:
        path, log = Path(scratch, "guard.sg"), Path(scratch, "log")
        streamguard.calibrate(shared_bundle(), [synthetic(7, 1, 180)]).save(path)
        options = ("--stream", name, "--mqtt", broker.url, "--log", log, "--dashboard", "--port", 0)
        with process("/dev/null", "run", path, *options) as child, Playing(scenario.script, name, speed) as playing:
            guard = psutil.Process(child.pid)
            while playing.origin is None:
                time.sleep(0.1)
            for _ in range(40):
                time.sleep(duration_s / speed / 40.5)
                usage.append((guard.memory_info().rss / 1e6, guard.num_threads(), guard.num_fds()))
            playing.join()
            child.terminate()
            status = child.wait()
        decisions = read_log(log)
    # The first quarter is warm-up, in which the bounded buffers fill.
    early, late = np.median(usage[10:15], axis=0), np.median(usage[-5:], axis=0)
    spoilt = [fault for fault in scenario.truth.faults if fault.name in SPOILING]
    cues = [event.sample / recording.sfreq for event in recording.events]
    affected = [any(f.start + 0.5 < cue + 2.25 and cue + 0.25 < f.end - 0.5 for f in spoilt) for cue in cues]
    # A cue on another trial's EEG is wrong half of the time.
    wrong = np.mean([one["command"] != one["epoch"]["marker"] for one in decisions if one["command"]])
    checks = {
        "clean exit": status == 0,
        "every seq once": [one["seq"] for one in decisions] == list(range(len(decisions))),
        "one decision a cue": len(decisions) == len(cues),
        "no accept on a fault": not any(hit and one["command"] for hit, one in zip(affected, decisions, strict=False)),
        "under 15% of accepts wrong": wrong < 0.15,
        "memory grows under 5%": late[0] < 1.05 * early[0],
        "threads and descriptors flat": (late[1:] <= early[1:]).all(),
    }
    print(
        f"{duration_s} s at {speed}x, {len(faults)} faults, {len(cues)} cues, {wrong:.1%} of accepts wrong:",
        dict(Counter(d["reason"] for d in decisions)),
    )
    print(f"  MB, threads, descriptors: {early.round(1)} to {late.round(1)}")
    print(" ", {check: bool(passed) for check, passed in checks.items()})
    return all(checks.values())


def alarms():
    shared, count, rejected = shared_bundle(), 0, []
    for subject in range(7, 27):
        guard = streamguard.load(streamguard.calibrate(shared, [synthetic(subject, 1, 180)]), seed=0)
        recording, raised = synthetic(subject, 2, 3600), [False]
        times = recording.times()
        for event in recording.events:
            guard.mark(event.marker, times[event.sample])
        for first in range(0, len(times), 384):
            decisions = guard.push(recording.samples[first : first + 384], times[first : first + 384])
            rejected += [not one.accepted for one in decisions if one.reason != "warming_up"]
            raised.append(guard.alarm.raised)
        count += sum(now and not before for before, now in pairwise(raised))
    print(
        f"20 clean hours, 20 subjects: {count} false alarms, {np.mean(rejected):.1%} of {len(rejected)} epochs rejected"
    )
    return count <= 1


def growth():
    """Ten short replays surround the long one, so that both sides meet the same load on the machine."""
    bundle, spent = streamguard.calibrate(shared_bundle(), [synthetic(7, 1, 180)]), {300: [], 3000: []}
    for duration_s in (*[300] * 5, 3000, *[300] * 5):
        recording = synthetic(7, 2, duration_s)
        start = time.perf_counter()
        list(replay(bundle, Scenario.of(recording, bundle, None).script, 0))
        spent[duration_s].append(time.perf_counter() - start)
    short, long = np.median(spent[300]), spent[3000][0]
    print(f"replay of 300 s: {short:.2f} s; of 3000 s: {long:.2f} s; ratio {long / short:.1f}")
    return long <= 12 * short


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"fast": lambda: soak(2 * 3600, 50), "real": lambda: soak(20 * 60, 1), "alarms": alarms, "growth": growth}
    passed = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(passed))
