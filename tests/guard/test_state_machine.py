import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import streamguard
from rig import brisk_recording
from streamguard.config import revised
from streamguard.recordings.synthetic import speller

RATE = 128
SAMPLES = brisk_recording(400).samples
FAULTS = {"nan": np.nan, "inf": -np.inf, "huge": 3e38, "spike": 1e7}


def test_no_order_of_calls_breaks_the_rules(brisk):
    seen, bundle = set(), brisk.under(revised(brisk.config, epochs={"cue_gap_s": 0.02}))

    class Machine(RuleBasedStateMachine):
        """The model knows which moments have sound samples, and which cues are owed a decision."""

        @initialize(hop_s=st.sampled_from([None, None, 0.5]))
        def start(self, hop_s):
            self.guard, self.sliding = streamguard.load(bundle, seed=0, hop_s=hop_s), hop_s is not None
            self.position, self.sound, self.cues, self.decisions = 0, set(), set(), []

        @rule(count=st.integers(0, 500), fault=st.sampled_from([None] * 8 + [*FAULTS, "lost", "flat", "unstamped"]))
        def push(self, count, fault):
            rows = np.arange(self.position, self.position + count)
            samples, stamps, spoilt = SAMPLES[rows], rows / RATE, rows[:0]
            self.position += count
            if fault == "lost":
                return
            if fault == "flat" and count > RATE:
                samples[:, 2], spoilt = samples[0, 2], rows[RATE // 2 :]
            elif fault == "unstamped" and count:
                stamps[count // 2], spoilt = np.nan, rows[count // 2 :][:1]
            elif fault in FAULTS and count:
                samples[count // 2, 3], spoilt = FAULTS[fault], rows[count // 2 :][:1]
            self.sound |= set(rows.tolist()) - set(spoilt.tolist())
            self.decisions += self.guard.push(samples, stamps)

        @rule(marker=st.sampled_from(["left", "right", "other"]), quarters=st.integers(-200, 12) | st.integers(-12, 4))
        def mark(self, marker, quarters):
            time = (self.position * 4 // RATE + quarters) / 4
            self.guard.mark(marker, time)
            if marker != "other" and not self.sliding:
                self.cues.add((time, marker))

        @rule(ahead_s=st.floats(0, 3))
        def tick(self, ahead_s):
            now = self.position / RATE + ahead_s
            self.decisions += self.guard.tick(now)
            assert {cue for cue in self.cues if cue[0] + 2.01 < now} <= set(self.decided())

        @rule()
        def mark_just_after_a_break(self):
            self.push(RATE, "lost")
            self.mark("right", 1)
            self.push(2 * RATE, None)

        @rule()
        def mark_a_bad_sample(self):
            self.push(RATE, None)
            self.mark("left", 1)
            self.push(2 * RATE, "nan")

        @rule()
        def mark_what_has_expired(self):
            self.tick(3)
            self.mark("left", -6)
            self.tick(3)

        @rule()
        def flush(self):
            self.decisions += self.guard.flush()
            assert self.sliding or sorted(self.decided()) == sorted(self.cues)

        def decided(self):
            return [(one.epoch.start, one.epoch.marker) for one in self.decisions]

        @invariant()
        def decisions_are_sound(self):
            assert [one.seq for one in self.decisions] == list(range(len(self.decisions)))
            assert len(set(self.decided())) == len(self.decisions)
            for one in self.decisions:
                seen.add(one.reason)
                if one.accepted:
                    assert set(range(round(one.epoch.start * RATE), round(one.epoch.end * RATE))) <= self.sound

        def teardown(self):
            if hasattr(self, "guard"):
                self.flush()
                for one in self.decisions:
                    assert json.loads(json.dumps(one.to_dict(), allow_nan=False)) == json.loads(one.to_json())

    run_state_machine_as_test(Machine, settings=settings(max_examples=80, stateful_step_count=30))
    assert {"ok", "bad_signal", "stream_gap", "late", "warming_up"} <= seen


class Watch:
    """Stands in for the pipeline's clocks, so that a stall takes no real time."""

    def __init__(self):
        self.stalled_s = 0.0

    def perf_counter(self):
        return self.stalled_s

    def time(self):
        return 1e9 + self.stalled_s


RULES = {
    "counted": ("spelling", {"commands.last_flash": 120}),
    "started": ("spelling", {"commands.last_flash": 0, "commands.start_markers": ["go"]}),
    "both": ("spelling", {"commands.start_markers": ["go"]}),
    "refractory": ("brisk", {"commands.refractory_s": 3}),
    "dwell": ("brisk", {"commands.refractory_s": 3, "commands.dwell_s": 0.5, "epochs.hop_s": 0.25}),
}
MISHAPS = ["none"] * 6 + ["late", "lost", "doubled", "reordered", "stall"]


@pytest.mark.parametrize("name", RULES)
@pytest.mark.slow
def test_no_mishap_of_markers_and_no_stall_gives_an_expired_or_doubled_command(name, request, monkeypatch):
    fixture, changes = RULES[name]
    bundle = streamguard.tune(request.getfixturevalue(fixture), changes | {"policy.guarantee": 0, "policy.ttl_s": 2.5})
    recording = speller(7, 2, 43) if fixture == "spelling" else brisk_recording(43)
    times, starts = recording.times(), [one.sample for one in recording.events[::120]]
    marks = sorted([(sample, "go") for sample in starts] + recording.markers())
    watch, seen = Watch(), Counter()
    monkeypatch.setattr("streamguard.guard.pipeline.time", watch)

    class Machine(RuleBasedStateMachine):
        @initialize()
        def start(self):
            self.guard = streamguard.load(bundle, seed=0)
            self.position, self.delayed, self.commands, self.stall_s = 0, [], [], 0.0
            rule = self.guard._pipeline._rule

            class Stalling(type(rule)):
                def __call__(inner, *arguments):
                    ruled = super().__call__(*arguments)
                    if ruled.command:
                        watch.stalled_s += self.stall_s
                    return ruled

            rule.__class__ = Stalling

        @rule(mishap=st.sampled_from(MISHAPS), seconds=st.sampled_from([0.5, 1.75, 2]))
        def play(self, mishap, seconds):
            rows = slice(self.position, min(self.position + round(seconds * recording.sfreq), len(times)))
            if rows.start == rows.stop:
                return
            due = [mark for mark in marks if rows.start <= mark[0] < rows.stop]
            sent = {"late": [], "lost": [], "doubled": due + due, "reordered": due[::-1]}.get(mishap, due)
            for sample, marker in sent + self.delayed:
                self.guard.mark(marker, times[sample])
            self.position, self.delayed = rows.stop, due if mishap == "late" else []
            self.stall_s = 3.0 if mishap == "stall" else 0.0
            now, began = times[rows.stop - 1], watch.time()
            for one in self.guard.push(recording.samples[rows], times[rows], now=now):
                seen[one.reason] += 1
                if one.accepted:
                    self.commands.append(one)
                    deadline = began + one.epoch.end + 2.5 - now
                    assert one.issued_at <= one.expires_at <= deadline + 0.01

        @invariant()
        def one_intention_gives_one_command(self):
            given = [one.epoch.start for one in self.commands]
            if fixture == "spelling":
                selections = np.searchsorted(times[starts], given, "right")
                assert len(set(selections)) == len(selections)
            else:
                assert all(later - earlier > 2.999 for earlier, later in pairwise(given))

    run_state_machine_as_test(Machine, settings=settings(max_examples=15, stateful_step_count=30))
    assert seen["ok"] >= 10
    assert seen["late"]
