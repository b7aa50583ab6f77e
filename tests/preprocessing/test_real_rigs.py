"""Lossy links, slow screens and users' own preprocessing, on synthetic EEG."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import streamguard
from rig import Live, Playing, delayed, essence, lossy, play, succeed, unique, until
from streamguard import StreamGuardError
from streamguard.config import load_config, revised
from streamguard.guard.pipeline import Pipeline
from streamguard.live.doctor import examine
from streamguard.live.service import Options
from streamguard.networks.twin import Twin
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.epoching.stream import Format
from streamguard.preprocessing.path.bridge import Bridge
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.recordings.synthetic import speller, synthetic
from streamguard.simulator.injection import AttackPlan, inject


def steps(bundle, recording):
    return list(Pipeline(bundle, Format(recording.channels, recording.sfreq), 0, simulated=True).play(recording))


def text(bundle, recording):
    return "".join(step.decision.command or "" for step in steps(bundle, recording))


@given(st.sets(st.integers(12, 90), max_size=10), st.integers(1, 40))
def test_a_bridge_draws_a_line_over_each_short_loss_whatever_the_chunks(lost, chunk):
    kept = np.delete(np.arange(100), list(lost))
    values, bridge = np.random.default_rng(0).normal(size=(len(kept), 1)), Bridge(100, 0.1)
    parts = [bridge(values[at : at + chunk], kept[at : at + chunk] / 100) for at in range(0, len(kept), chunk)]
    assert np.concatenate([one.values[:, 0] for one in parts]) == pytest.approx(
        np.interp(range(100), kept, values[:, 0])
    )
    assert set(np.flatnonzero(np.concatenate([one.is_made for one in parts]))) == lost


def test_stamps_that_come_in_bursts_are_no_loss():
    stamps = np.repeat(np.arange(50) * 4 / 100, 4) + np.tile(np.arange(4) * 1e-5, 50)
    assert not Bridge(100, 0.1)(np.zeros((200, 1)), stamps).is_made.any()


def test_short_losses_are_bridged_and_the_decision_says_so(proven, later):
    bridging, broken = streamguard.tune(proven, {"quality.bridge_s": 0.03}), lossy(later)
    whole, before, after = play(proven, later), play(proven, broken), play(bridging, broken)
    assert sum(one.accepted for one in before) < sum(one.accepted for one in whole) * 0.7
    assert [one.command for one in after] == [one.command for one in whole]
    assert all(now.bridged_s for was, now in zip(before, after, strict=True) if was.cause == "loss")
    assert essence(play(bridging, broken, chunk=7)) == essence(after)
    assert {one.cause for one in play(bridging, lossy(later, 0.12))[7:]} == {"loss"}


@pytest.mark.slow
def test_the_proof_holds_over_bridged_losses(proven, later):
    bridging = streamguard.tune(proven, {"quality.bridge_s": 0.03, "policy.alarm_hold": False})
    plan = AttackPlan("pgd", proven.config.policy.guarantee, unit_uv=proven.baseline.unit_uv, from_s=21)
    clean, attacked = play(bridging, lossy(later)), play(bridging, lossy(inject(later, bridging, plan).recording))
    pairs = [(was.proof, now.proof) for was, now in zip(clean, attacked, strict=True) if was.bridged_s and now.proof]
    assert any(now.radius < 0.9 * was.radius for was, now in pairs)
    assert all(now.label == was.label for was, now in pairs if was.radius > plan.epsilon)


def test_a_bridge_through_mains_hum_is_not_taken_for_an_attack(spelling):
    def humming(recording):
        return replace(recording, samples=recording.samples + 40 * np.sin(2 * np.pi * 50 * recording.times())[:, None])

    guard = streamguard.calibrate(spelling, [replace(humming(speller(7, 4, 60)), events=())])
    found = steps(streamguard.tune(guard, {"quality.bridge_s": 0.03}), lossy(humming(speller(7, 2, 19))))
    bridged = [step.decision for step in found if step.decision.bridged_s]
    assert len(bridged) > 20
    assert "stopband" not in {one.cause for one in bridged}


def test_init_advises_a_bridge_and_fit_finds_the_cues_behind_it(tmp_path):
    recording = lossy(synthetic(1, 1, 120))
    rows = np.column_stack([recording.times(), recording.samples, np.zeros(len(recording.samples))])
    for event in recording.events:
        rows[event.sample, -1] = 1 + (event.marker == "right")
    header = ",".join(["time", *recording.channels, "marker"])
    np.savetxt(tmp_path / "a.csv", rows, "%.7f", ",", header=header, comments="")
    succeed("init", tmp_path / "a.csv", "-o", tmp_path / "c.toml")
    config = load_config(tmp_path / "c.toml")
    assert 2 / 128 < config.quality.bridge_s < 0.06
    prepared = prepare(streamguard.read_recording(tmp_path / "a.csv"), config, Baseline(np.full(8, 10.0)))
    found = [cue.starts[0] for cue in prepared.cues()]
    assert found == pytest.approx([one.sample for one in synthetic(1, 1, 120).events], abs=2)


@pytest.mark.realtime
def test_doctor_advises_a_bridge(brisk):
    with Playing(lossy(synthetic(7, 2, 30), 0.02), name := unique()):
        findings = {one.part: one for one in examine(brisk, Options(name, broker_port=0))}
    assert not findings["losses"].is_fine
    assert "quality.bridge_s=" in findings["losses"].text


@pytest.mark.slow
def test_a_slow_screen_is_found_and_mended(spelling):
    slow = delayed(speller(7, 2, 67), 0.1)
    check = streamguard.verify(spelling, [slow])
    assert (check.commands.right, check.cause) == (0, "delay")
    assert check.delay_s == pytest.approx(0.1, abs=0.02)
    assert text(streamguard.verified(spelling, [slow], mend=True), delayed(speller(7, 3, 67), 0.1)) == "WATER"


BANDS = [[8, 13], [17, 25]]
OWN = revised(
    load_config("synthetic"),
    signal={"standardise": "none", "notch_hz": [50], "reference": "average", "bank_hz": BANDS, "filter_order": 4},
    epochs={"length_s": 1, "starts_s": [0.5]},
    witness={"kind": "rhythm", "epsilon": 0.01},
    policy={"guarantee": 0.01, "warmup_s": 0, "ttl_s": 2},
)


def by_scipy(recording):
    """(cues, channels, times, bands)."""
    notched = signal.lfilter(*signal.iirnotch(50, 30, 128), recording.samples - recording.samples[0], axis=0)
    referenced = notched - notched.mean(axis=1, keepdims=True)
    bank = [signal.sosfilt(signal.butter(4, band, "band", fs=128, output="sos"), referenced, axis=0) for band in BANDS]
    return np.array([np.stack(bank, 2)[one.sample + 64 : one.sample + 192].swapaxes(0, 1) for one in recording.events])


class BandPowers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(16, 2)

    def forward(self, epochs):
        return self.head(epochs.square().mean(2).log().flatten(1) - 2)


@pytest.fixture(scope="module")
def banked():
    recording = synthetic(1, 1, 400)
    epochs, labels = (
        torch.tensor(by_scipy(recording)).float(),
        torch.tensor([e.marker == "right" for e in recording.events]),
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = BandPowers()
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(epochs), labels.long()).backward()
        optimiser.step()
    return model.requires_grad_(False), streamguard.fit(OWN, [synthetic(1, 2, 180)], model=model)


def test_an_own_model_gets_the_input_that_it_was_trained_on_with_a_proof(banked):
    (model, bundle), recording = banked, synthetic(1, 3, 40)
    expected = model(torch.tensor(by_scipy(recording)).float()).softmax(1)[:, 0].numpy()
    decisions = play(bundle, recording, chunk=50)
    assert [one.prediction.probabilities["left"] for one in decisions] == pytest.approx(expected, abs=1e-3)
    assert any(one.accepted and one.proof.radius > 0.005 for one in decisions)
    alone = streamguard.load(bundle).check(by_scipy(recording)[3])
    assert alone.prediction.probabilities["left"] == pytest.approx(expected[3], abs=1e-3)


@pytest.mark.realtime
def test_and_the_same_live(banked):
    recording = synthetic(1, 3, 15)
    with Live(banked[1], name := unique()) as live, Playing(recording, name, speed=4):
        until(lambda: len(live.decisions) == len(recording.events))
    assert [one.prediction for one in live.decisions] == [one.prediction for one in play(banked[1], recording)]


def test_attacks_see_the_notch_the_reference_and_the_bank(banked):
    bundle, recording = banked[1], synthetic(1, 3, 12, sfreq=256)
    prepared, twin = prepare(recording, bundle.config, bundle.baseline), Twin(bundle.config, 256, lead_s=1)
    spans = twin.spans(prepared, np.array([700]))
    change = torch.randn(1, 8, twin.length, generator=torch.Generator().manual_seed(0))
    samples = recording.samples.copy()
    samples[int(spans.firsts[0]) :][: twin.length] += change[0].T.numpy()
    real = prepare(replace(recording, samples=samples), bundle.config, bundle.baseline).epochs(np.array([700]))
    assert twin(spans, change)[:, 0].numpy() == pytest.approx(real, abs=1e-3)


def test_a_reference_may_be_an_electrode_that_the_model_does_not_read():
    recording = synthetic(1, 3, 12)
    channels = list(recording.channels[1:])
    config = revised(OWN, signal={"channels": channels, "reference": ["Fz"], "bank_hz": [], "band_hz": []})
    baseline = Baseline(np.full(7, 10.0))
    sos = np.concatenate(signal.iirnotch(50, 30, 128))[None]
    raw = recording.samples[:, 1:] - recording.samples[:, :1]
    expected = signal.sosfilt(sos, raw, axis=0)[700:828].T
    assert prepare(recording, config, baseline).epochs(np.array([700]))[0] == pytest.approx(expected, abs=1e-3)
    recording.samples[720, 0] = np.nan
    assert prepare(recording, config, baseline).window(700).problem.reason == "bad_signal"


def test_a_reference_hides_no_headset_on_the_table(banked):
    recording = synthetic(1, 3, 20)
    common = recording.samples[:, :1] + np.random.default_rng(0).normal(0, 1, recording.samples.shape)
    assert {one.reason for one in play(banked[1], replace(recording, samples=common))} == {"bad_signal"}


def test_a_built_in_model_takes_no_bank():
    with pytest.raises(StreamGuardError, match="bank_hz"):
        streamguard.fit(OWN, [synthetic(1)])
