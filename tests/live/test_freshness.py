"""Old samples never give a command, whatever their stamps do."""

import time

import numpy as np
import pylsl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rig import Live, Playing, Subscriber, brisk_recording, outlet, unique, until
from streamguard.detectors.margin import Margin
from streamguard.live.clock import Clock

RATE, CHUNK, NOW = 128, 8, 5000.0
SAMPLES = np.random.default_rng(0).normal(size=(RATE * 200, 3))
TURNS = st.one_of(
    st.tuples(st.just("stall"), st.floats(0.3, 8)),
    st.tuples(st.just("resend"), st.floats(0.05, 6)),
    st.tuples(st.just("catch up"), st.floats(0, 1)),
    st.tuples(st.just("skip"), st.just(0)),
    # A step forward that stays short of the present is what lost samples look like: no clock can tell them apart.
    st.tuples(st.just("step"), st.floats(-20, -0.3) | st.sampled_from([-1000, -1e6, 300, 1e6])),
    st.tuples(st.just("flow"), st.floats(0.05, 3)),
)


def ages(turns, ahead_s=0.0):
    """For each chunk, its true age on arrival, the age that the clock gives it, and the signal since a jump."""
    clock, found = Clock(lambda: 1.8e9, restamp=False), []
    first = position = 10 * RATE
    now, offset, unbroken_s = NOW + position / RATE, ahead_s, 0.0
    for turn, size in [("flow", 1), *turns, ("flow", 1)]:
        newest = int((now - NOW) * RATE + 1e-6)
        if turn == "stall":
            now += size
        elif turn == "resend":
            position = max(position - round(size * RATE), first)
        elif turn == "skip":
            position = newest
            # Samples that never came, on a clock that has stepped, cannot be placed.
            first = position if "step" in dict(turns) else first
        elif turn == "step":
            offset += size
        count = {"flow": size * RATE, "catch up": size * (newest - position)}.get(turn, 0) // CHUNK
        for _ in range(int(count) or turn in ("step", "resend", "skip")):
            rows, position = np.arange(position, position + CHUNK), position + CHUNK
            now += CHUNK / RATE if turn != "catch up" else 0
            for aligned in clock.samples(SAMPLES[rows], NOW + rows / RATE + offset, now, 0.0, RATE, 0.25):
                unbroken_s = 0.0 if aligned.follows_jump else unbroken_s + CHUNK / RATE
                found.append((now - NOW - rows[-1] / RATE, clock.present(now) - aligned.stamps[-1], unbroken_s))
    return np.array(found)


@settings(max_examples=400)
@given(st.lists(TURNS, max_size=10), st.sampled_from([0.0, 0.0, 3.0, 500.0]))
@example([("stall", 1), ("skip", 0), ("flow", 3), ("resend", 3.25)], 0.0).via("into the end of a gap")
@example([("stall", 8), ("skip", 0), ("resend", 2.197), ("resend", 5.97)], 0.0).via("across the start of a gap")
@example([("stall", 1.916), ("catch up", 1), ("skip", 0), ("flow", 1.213), ("resend", 1.292)], 0.0).via("a small loss")
def test_no_stamps_make_old_samples_fresh(turns, ahead_s):
    true, given_age, unbroken_s = ages(turns, ahead_s).T
    # No epoch spans a jump, so the first samples after one end none.
    old = (true > 0.5) & (unbroken_s > 0.3)
    assert (given_age[old] > true[old] - 0.25).all()


@pytest.mark.parametrize("step", [-0.4, -2, -30, -1000, 15, 1e6])
def test_a_real_clock_reset_recovers(step):
    assert ages([("flow", 5), ("step", step), ("flow", 1), ("step", -step)])[:, 1].max() < 0.1


def test_a_source_that_catches_up_is_fresh_again():
    found = ages([("stall", 5), ("resend", 0.4), ("flow", 2), ("catch up", 1)])
    assert found[:, 1].max() > 5
    assert found[-1, 1] < 0.1


@pytest.mark.realtime
@pytest.mark.slow
def test_a_source_that_stalls_resends_and_stays_behind_gives_no_command(brisk, mosquitto):
    name, recording = unique(), brisk_recording(20)
    source = outlet(name, recording.channels)
    with Subscriber(mosquitto.port) as subscriber, Live(brisk.with_hop(0.25), name, mqtt=mosquitto.url):
        until(source.have_consumers)
        origin = pylsl.local_clock()
        for first, stop, behind_s in ((0, 4 * RATE, 0), (4 * RATE - 48, 8 * RATE, 3)):
            for start in range(first, stop, CHUNK):
                stamps = origin + np.arange(start, start + CHUNK) / RATE
                time.sleep(max(stamps[-1] + behind_s - pylsl.local_clock(), 0))
                source.push_chunk(recording.samples[start : start + CHUNK], stamps.tolist())
    accepts = [one["epoch"]["end"] - origin for one in subscriber.on("decisions") if one["command"]]
    assert 0 < max(accepts) < 4.1


@pytest.mark.realtime
def test_latency_counts_the_wait_in_the_queue(brisk, monkeypatch):
    name, score, held = unique(), Margin.score, []

    def slow_once(*arguments):
        if held == [False]:
            held[0] = True
            time.sleep(0.7)
        return score(*arguments)

    monkeypatch.setattr(Margin, "score", slow_once)
    with Playing(brisk_recording(30), name), Live(brisk.with_hop(0.25), name) as live:
        live.await_accept()
        held.append(False)
        slow = until(lambda: next((one for one in live.decisions if one.latency_ms > 690), None))
        until(lambda: len(live.decisions) > slow.seq + 1)
    # Its samples came a hop after the slow one's, and then waited for it.
    assert live.decisions[slow.seq + 1].latency_ms > 200
