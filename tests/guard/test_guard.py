import json
import sys
from dataclasses import replace

import jsonschema
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import streamguard
from rig import ROOT, brisk_recording, essence, play
from streamguard import Decision, StreamGuardError
from streamguard.config import limits
from streamguard.detectors.margin import Margin
from streamguard.detectors.subspace import Subspace
from streamguard.preprocessing.recorded.prepared import prepare


@pytest.fixture(scope="module")
def clean(bundle, later):
    return play(bundle, later)


def test_clean_eeg_is_mostly_accepted_and_right(bundle, later, clean):
    assert [(one.seq, one.epoch.marker) for one in clean] == list(enumerate(e.marker for e in later.events))
    assert [one.reason for one in clean[:2]] == ["warming_up"] * 2
    assert np.mean([one.accepted for one in clean[2:]]) > 0.7
    assert np.mean([one.prediction.label == one.epoch.marker for one in clean]) > 0.7
    assert all((one.command is None) != one.accepted == (one.cause is None) for one in clean)


def test_messages_fit_the_published_schema(clean):
    schemas = {path.stem: json.loads(path.read_text()) for path in (ROOT / "docs/schemas").iterdir()}
    for one in clean:
        jsonschema.validate(one.to_dict(), schemas["decision"])
        assert Decision.from_json(json.dumps(json.loads(one.to_json()) | {"newer": 1})) == one
        assert one.expires_at == pytest.approx(one.issued_at + 0.5)


@settings(max_examples=8)
@given(chunk=st.integers(3, 3000), hop_s=st.sampled_from([None, 0.7]), sfreq=st.sampled_from([128, 250]))
def test_any_chunking_gives_the_same_decisions(brisk, chunk, hop_s, sfreq):
    recording = brisk_recording(12, sfreq=sfreq)
    recording.samples[400] = np.nan
    recording = replace(recording, gaps=((7 * sfreq + 9, 1.5),))
    expected = play(brisk, recording, hop_s=hop_s)
    assert {"ok", "bad_signal", "stream_gap"} <= {one.reason for one in expected}
    assert essence(play(brisk, recording, chunk, hop_s=hop_s)) == essence(expected)


def test_markers_may_follow_their_samples(bundle, later, clean):
    guard, times, decisions = streamguard.load(bundle, seed=1), later.times(), []
    for start in range(0, len(times), 128 * 20):
        decisions += guard.push(later.samples[start:][: 128 * 20], times[start:][: 128 * 20])
        for event in later.crop(start, start + 128 * 20).events:
            guard.mark(event.marker, times[start + event.sample])
    assert essence(decisions + guard.flush()) == essence(clean)


def test_the_guard_sees_the_epochs_that_fitting_sees(bundle, later, clean):
    prepared = prepare(later, bundle.config, bundle.baseline)
    guard = streamguard.load(bundle)
    for decision, epoch in zip(clean, prepared.epochs(np.array([c.starts[0] for c in prepared.cues()])), strict=True):
        verdict = guard.check(epoch).to_dict()
        assert verdict["prediction"] == decision.to_dict()["prediction"]
        assert "command" not in verdict
        assert "signal_quality" in verdict["skipped"]


def test_another_order_unit_and_rate_are_mapped(bundle, later, clean):
    extra = np.arange(len(later.samples))[:, None]
    names = [*(f"{name.lower()}." for name in later.channels[::-1]), "Counter"]
    other = replace(later, samples=np.hstack([later.samples[:, ::-1] * 1e-6, extra]), channels=names)
    assert [one.command for one in play(bundle, other, unit="V")] == [one.command for one in clean]
    events = tuple(replace(event, sample=4 * event.sample) for event in later.events)
    fast = replace(later, samples=signal.resample(later.samples, 4 * len(later.samples)), sfreq=512, events=events)
    assert np.mean([a.command == b.command for a, b in zip(play(bundle, fast), clean, strict=True)]) > 0.8
    assert "stopband" in streamguard.load(bundle, sfreq=512).check(np.ones((8, 256))).skipped


def test_the_seed_is_fresh_unless_given(bundle, later):
    short = later.crop(0, 700)
    assert len({play(bundle, short, seed=seed)[0].detectors["bu"].score for seed in (None, None, 1, 1)}) == 3


def test_tick_and_flush_reject_what_never_came(brisk):
    guard, recording = streamguard.load(brisk), brisk_recording(4)
    guard.mark("left", 2.5)
    guard.mark("right", 50)
    assert guard.push(recording.samples[:384], recording.times()[:384]) + guard.tick(4.4) == []
    assert [(one.reason, one.prediction, one.p_value, one.detectors) for one in guard.tick(4.6)] == [
        ("stream_gap", None, None, {})
    ]
    assert guard.push(recording.samples[384:], recording.times()[384:]) == []
    assert [one.epoch.marker for one in guard.flush()] == ["right"]
    assert guard.flush() == []


def test_a_gap_owes_its_sliding_windows(brisk):
    decisions = play(brisk, replace(brisk_recording(10), gaps=((640, 3.0),)), hop_s=0.5)
    np.testing.assert_allclose([one.epoch.start for one in decisions], np.arange(0, 12.1, 0.5))
    assert [one.epoch.start for one in decisions if one.reason == "stream_gap"] == list(np.arange(4.5, 8, 0.5))


@pytest.mark.parametrize("lost", [1, 5, 20])
def test_even_one_lost_sample_is_a_gap(brisk, lost):
    decisions = play(brisk, replace(brisk_recording(10), gaps=((700, lost / 128),)))
    assert decisions[4].reason == "stream_gap"
    assert "stream_gap" not in {one.reason for one in decisions[:4] + decisions[6:]}


def test_expiry_counts_from_the_epochs_end(brisk):
    recording, guard = brisk_recording(4), streamguard.load(brisk)
    guard.mark("left", 1)
    guard.mark("left", 3)
    old, fresh = guard.push(recording.samples, recording.times(), now=4.25)
    assert (old.reason, old.expires_at < old.issued_at) == ("late", True)
    assert fresh.prediction
    assert fresh.expires_at - fresh.issued_at <= 0.75


@pytest.mark.parametrize(("detector", "method"), [(Margin, "score"), (Subspace, "score_signal")])
@pytest.mark.parametrize("fault", [lambda *_: 1 / 0, lambda *_: torch.tensor([torch.nan])])
def test_a_broken_detector_rejects(brisk, monkeypatch, detector, method, fault):
    monkeypatch.setattr(detector, method, fault)
    decisions = play(brisk, brisk_recording(6))
    assert [json.loads(one.to_json())["reason"] for one in decisions] == ["error"] * 4


def test_a_plug_in_runs_on_one_thread_and_the_rest_are_given_back(brisk, monkeypatch, request):
    seen, score = set(), Subspace.score_signal

    def watched(self, epochs):
        seen.add(torch.get_num_threads())
        return score(self, epochs)

    monkeypatch.setattr(Subspace, "score_signal", watched)
    monkeypatch.setattr(Subspace, "in_numpy", False)
    request.addfinalizer(lambda: torch.set_num_threads(1))
    torch.set_num_threads(2)
    play(brisk, brisk_recording(6))
    assert (seen, torch.get_num_threads()) == ({1}, 2)


def test_a_flood_of_cues_is_bounded_and_each_gets_a_decision(brisk):
    guard, count = streamguard.load(brisk), limits.MAX_PENDING_EPOCHS + 5
    for second in range(count):
        guard.mark("left", second)
    assert [one.reason for one in guard.tick(0)] == ["error"] * 5
    assert len(guard.flush()) == count - 5


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: streamguard.load(b).push(np.zeros((8, 100)), np.arange(100)), r"expected \(n, 8\)"),
        (lambda b: streamguard.load(b).check(np.zeros((8, 5))), r"expected \(8, 128\)"),
        (lambda b: streamguard.load(b).mark("left", np.nan), "timestamp"),
        (lambda b: streamguard.load(b).mark("x" * 2000, 0), "limit is 1024"),
        (lambda b: streamguard.load(b, unit="furlong"), "V, mV, uV and nV"),
        (lambda b: streamguard.load(b, sfreq=60), "too low"),
        (lambda b: streamguard.load(b, sfreq=1e9), "50000"),
        (lambda b: streamguard.load(b, channels=["C3"] * 5000), "2048"),
    ],
)
def test_a_callers_mistake_is_named(brisk, mistake, message):
    with pytest.raises(StreamGuardError, match=message):
        mistake(brisk)


def test_check_rejects_a_nan(brisk):
    assert streamguard.load(brisk).check(np.full((8, 128), np.nan)).reason == "bad_signal"


def test_a_step_back_does_not_make_the_guard_forget_the_time(brisk):
    recording, guard = brisk_recording(8), streamguard.load(brisk, hop_s=0.5)
    guard.push(recording.samples[:384], recording.times()[:384])
    guard.tick(12)
    resent = guard.push(recording.samples[384:], recording.times()[384:] - 0.4)
    assert {one.reason for one in resent} <= {"late", "stream_gap"}
    guard.tick(20)
    assert not any(one.prediction for one in guard.push(recording.samples[::-1], recording.times() + 3))


@pytest.mark.parametrize("answer", [lambda: None, lambda: torch.zeros(1, 2), lambda: "high", sys.exit])
def test_a_detector_that_misbehaves_costs_its_epochs_and_is_named(bundle, bundle_path, later, monkeypatch, answer):
    monkeypatch.setattr("streamguard.detectors.subspace.Subspace.score_signal", lambda *_: answer())
    bundle = streamguard.tune(bundle, {"policy.warmup_s": 0})
    assert {(one.reason, "'subspace'" in one.detail) for one in play(bundle, later)} == {("error", True)}
    with pytest.raises(streamguard.StreamGuardError, match="'subspace'") as refusal:
        streamguard.Bundle.load(bundle_path)
    assert "damaged" not in str(refusal.value)
