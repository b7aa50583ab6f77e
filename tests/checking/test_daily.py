"""The morning check, and mending what it finds."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from mne.decoding import CSP
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

import streamguard
from forger import turns
from rig import Live, Playing, cli, essence, play, process, read_log, succeed, unique, until
from streamguard import Bundle, Event, StreamGuardError, StreamGuardWarning, load_config
from streamguard.checking.accuracy import Answer, decide
from streamguard.cli.prompter import Prompter
from streamguard.config import revised
from streamguard.fitting.examples import cued, stacked
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import synthetic

TODAY = synthetic(7, 3, 180)
CONFIG = load_config("synthetic")
OTHER = {"left": "right", "right": "left"}


def changed(change, recording=TODAY):
    return replace(recording, samples=change(recording.samples.copy()))


def loose(samples, column=4):
    samples[:, column] = np.random.default_rng(len(samples)).normal(0, 500, len(samples))
    return samples


def averaged(samples):
    return samples - samples.mean(axis=1, keepdims=True)


def exchanged(recording):
    return replace(recording, events=tuple(Event(event.sample, OTHER[event.marker]) for event in recording.events))


def saved(recording, folder):
    write_fif(recording, folder / "today_raw.fif")
    return folder / "today_raw.fif"


@pytest.mark.parametrize(
    ("accuracies", "cues", "verdict", "least"),
    [
        ((0.8, 0.8), (27, 27), "go", 0.85),
        ((0.5, 0.5), (27, 27), "no_go", 0.9),
        ((1.0, 0.05), (27, 27), "no_go", 1),
        ((1.0, 1.0), (4, 4), "too_few", 1),
        ((0.8, 0.75), (500, 100), "go", 1),
        ((0.98, 0.1), (500, 100), "no_go", 1),
        ((1.0, 1.0), (100, 1), "too_few", 1),
    ],
)
def test_the_rule_on_decoders_of_known_accuracy(accuracies, cues, verdict, least):
    random = np.random.default_rng(0)

    def run():
        drawn = [(label, random.random(count) < p) for label, p, count in zip(OTHER, accuracies, cues, strict=True)]
        return [Answer(label, label if hit else OTHER[label], True) for label, hits in drawn for hit in hits]

    assert np.mean([decide(CONFIG, run(), True).verdict == verdict for _ in range(100)]) >= least


def test_verify_says_go_and_compares_with_the_last_check(proven_path, tmp_path):
    result = json.loads(succeed("verify", proven_path, "synthetic:7:3:180", "--json"))
    assert (result["verdict"], result["last"]["verdict"], set(result["classes"])) == ("go", "go", set(OTHER))
    assert result["needed"] <= result["low"] < result["accuracy"] <= result["high"]
    ran = cli("verify", proven_path, saved(exchanged(TODAY), tmp_path), "-o", tmp_path / "failed.sg")
    assert (ran.status, ran.out[:5], "worse than the last check" in ran.out) == (1, "NO-GO", True)
    assert "no-go" in succeed("inspect", tmp_path / "failed.sg")
    assert cli("verify", proven_path, "synthetic:7:3:25").out.startswith("TOO FEW")


@pytest.mark.parametrize(
    ("recording", "cause", "hint"),
    [
        (changed(lambda x: x[:, [0, 2, 1, 5, 4, 3, 7, 6]]), "mirrored", "electrodes exchanged"),
        (exchanged(TODAY), "mirrored", "exchanged"),
        (changed(loose), "bad_channel", "--without Cz"),
        (changed(averaged), "rank", "from 8 to 7"),
        (changed(lambda x: x - 0.97 * x.mean(axis=1, keepdims=True)), "reference", "another reference"),
        (changed(lambda x: x * [1, 1.6, 1, 1.6, 1, 1, 1.6, 1]), "changed", "unlike the calibration"),
        (changed(lambda x: x * 1e-6), "bad_signal", "unit"),
    ],
)
def test_a_no_go_names_its_likely_cause(proven, recording, cause, hint):
    check = streamguard.verify(proven, [recording])
    # A rhythm survives another reference so well that one recording may not settle the verdict.
    assert check.verdict == "no_go" or (cause, check.verdict) == ("reference", "too_few")
    assert check.cause == cause
    assert hint in check.hint


@pytest.mark.realtime
def test_a_live_check_stops_when_the_answer_is_clear(proven_path):
    name = unique()
    with Playing(synthetic(7, 3, 600), name, speed=40):
        ran = cli("verify", proven_path, "--stream", name, "--json")
    assert (json.loads(ran.out)["verdict"], ran.status) == ("go", 0)
    assert json.loads(ran.out)["cues"] < 80
    assert "8 epochs:" in ran.err


@pytest.mark.realtime
@pytest.mark.slow
def test_the_terminal_can_give_the_cues(proven_path):
    name = unique()
    with Playing(replace(synthetic(7, 3, 200), events=()), name, speed=30):
        ran = cli("verify", proven_path, "--stream", name, "--prompt", "--duration", 90, "--json")
    shown, result = [ran.err.count(f">>> {label}") for label in OTHER], json.loads(ran.out)
    assert abs(shown[0] - shown[1]) <= 2
    assert 10 <= sum(shown) - 1 <= result["cues"] <= sum(shown)
    assert result["verdict"] != "go"  # The recorded user never saw them.
    with pytest.raises(StreamGuardError, match="stimulus program"):
        Prompter(load_config("bnci2015-003"), print)


@pytest.mark.slow
@pytest.mark.realtime
def test_a_failed_calibration_is_written_and_shown_everywhere(proven, proven_path, tmp_path):
    ran = cli("calibrate", proven_path, saved(exchanged(TODAY), tmp_path), "-o", tmp_path / "a.sg")
    assert (ran.status, "warning: NO-GO" in ran.err) == (0, True)
    facts, name = json.loads(succeed("inspect", tmp_path / "a.sg", "--json")), unique()
    assert (facts["parent"], facts["last_check"]["verdict"]) == (proven.checksum, "no_go")
    assert facts["fitted"] <= facts["calibrated"]
    with Playing(TODAY, name, speed=3), Live(Bundle.load(tmp_path / "a.sg"), name) as live:
        assert "no-go" in live.status().problems["check"]
        assert "FIX  check" in cli("doctor", tmp_path / "a.sg", "--stream", name).out
    assert streamguard.calibrate(tmp_path / "a.sg", [replace(TODAY, events=())]).provenance.failure
    assert not streamguard.verified(tmp_path / "a.sg", [synthetic(7, 4, 180)]).provenance.failure


@pytest.mark.realtime
@pytest.mark.parametrize("ignores", [False, True])
@pytest.mark.slow
def test_under_a_no_go_run_gives_no_command_unless_told_to(proven, tmp_path, ignores):
    failed = proven.recording(last_check=streamguard.verify(proven, [exchanged(TODAY)]))
    streamguard.tune(failed, {"policy.ttl_s": 5}).save(tmp_path / "a.sg")
    name, log = unique(), tmp_path / "log"
    arguments = ("run", tmp_path / "a.sg", "--stream", name, "--broker-port", 0, "--log", log)
    with Playing(TODAY, name, speed=10), process(tmp_path / "out", *arguments, *["--ignore-no-go"] * ignores):
        until(lambda: len(read_log(log)) > 10)
    held = [one for one in read_log(log) if one["cause"] == "no_go"]
    assert (any(one["command"] for one in read_log(log)), bool(held)) == (ignores, not ignores)
    assert all(one["reason"] == "low_confidence" and one["prediction"] and one["proof"] for one in held)


def test_without_cues_calibrate_warns_of_another_rank_or_one_class(proven):
    with pytest.warns(StreamGuardWarning) as caught:
        streamguard.calibrate(proven, [replace(changed(averaged), events=())])
    assert re.search(r"rank.* 8 .* 7", str(caught[0].message))
    biased = streamguard.fit(
        revised(CONFIG, policy={"guarantee": 0}, training={"steps": 1}), [synthetic(1)], model="rhythm"
    )
    biased.panel.classifier.store().arrays["head.bias"][0] += 100
    biased.panel.classifier.in_torch.network.head.bias[0] += 100
    with pytest.warns(StreamGuardWarning, match=r"left.*100%"):
        streamguard.calibrate(biased, [replace(TODAY, events=())])
    assert streamguard.verify(biased, [synthetic(1, 2)]).cause == "one_class"


@pytest.mark.slow
def test_fit_gives_held_out_accuracy_and_report_knows_the_training_file(tmp_path):
    said = succeed("fit", "synthetic", "synthetic:1:1:200", "--model", "rhythm", "--robust", "-o", tmp_path / "a.sg")
    assert re.search(r"accuracy\D+6\d\b", said)
    assert "right, accepted" in said
    succeed("replay", tmp_path / "a.sg", "synthetic:1:1:200", "--log", tmp_path / "log", "--truth", tmp_path / "truth")
    assert "training file" in succeed("report", tmp_path / "log", "--truth", tmp_path / "truth")


def right_share(bundle, recording):
    return np.mean([one.command == one.epoch.marker for one in play(bundle, recording)[3:]])


def shifted(samples):
    return 0.5 * samples + 0.5 * np.roll(samples, 2, axis=1)


@pytest.mark.filterwarnings("ignore::streamguard.StreamGuardWarning")
@pytest.mark.slow
def test_adapt_mends_a_shifted_cap_and_the_proof_stays_true(proven, tmp_path):
    first, later = (changed(shifted, synthetic(7, session, 240)) for session in (4, 5))
    plain, adapted = (streamguard.calibrate(proven, [first], adapt=adapt) for adapt in (False, True))
    assert adapted.provenance.adapted
    assert right_share(adapted, later) > right_share(plain, later) + 0.1
    assert not any(turns(adapted, later.crop(0, 1200), start, 0.9999) for start in (300, 600, 900))
    adapted.save(tmp_path / "a.sg")
    assert essence(play(Bundle.load(tmp_path / "a.sg"), later.crop(0, 3000))) == essence(
        play(adapted, later.crop(0, 3000))
    )


@pytest.mark.slow
def test_adapt_keeps_the_model_when_it_does_not_help(proven, proven_path, tmp_path):
    right = {one.epoch.start for one in play(proven, TODAY) if one.command == one.epoch.marker}
    easy = replace(TODAY, events=tuple(event for event in TODAY.events if event.sample / 128 + 0.25 in right))
    assert "Not adapted" in succeed("calibrate", proven_path, saved(easy, tmp_path), "--adapt", "-o", tmp_path / "a.sg")
    assert np.array_equal(Bundle.load(tmp_path / "a.sg").witness.weights["head"], proven.witness.weights["head"])
    with pytest.raises(StreamGuardError, match=r"--adapt.* 4 "):
        streamguard.calibrate(proven, [replace(TODAY, events=())], adapt=True)


@pytest.mark.slow
def test_an_own_model_is_left_alone_by_adapt_and_keeps_its_rank_without_a_channel():
    config, recording = revised(CONFIG, signal={"band_hz": [8, 30]}), synthetic(7, 1, 200)
    epochs, labels = stacked(cued(prepare_alone(recording, config)))
    model = make_pipeline(CSP(4), LinearDiscriminantAnalysis()).fit(epochs.double().numpy(), labels.numpy())
    bundle = streamguard.fit(config, [recording], model=model)
    mended = streamguard.calibrate(bundle, [changed(loose)], adapt=True, without=["Cz"])
    assert mended.panel.classifier is bundle.panel.classifier
    assert right_share(mended, changed(loose, synthetic(7, 4, 90))) > 0.5


def test_nothing_on_a_rebuilt_channel_reaches_a_decision_or_a_proof(proven, proven_path, later, tmp_path):
    assert "--without Cz" in play(proven, changed(loose, later))[-1].detail
    succeed("calibrate", proven_path, saved(changed(loose), tmp_path), "--without", "cz", "-o", tmp_path / "a.sg")
    mended = Bundle.load(tmp_path / "a.sg")
    expected = play(mended, later)
    assert right_share(mended, later) >= 0.8 * right_share(proven, later)
    for value in (np.nan, 0.0, 1e9 * later.samples[:, 0]):
        samples = later.samples.copy()
        samples[:, 4] = value
        found = play(mended, replace(later, samples=samples), chunk=77)
        assert (essence(found), [one.proof for one in found]) == (essence(expected), [one.proof for one in expected])
    assert [turns(mended, later.crop(0, 1200), 600, share) for share in (0.9999, 1.6)] == [False, True]


@pytest.mark.parametrize(("without", "cause"), [(["C3", "Cz", "C4"], "too little is left"), (["Oz"], "names Oz")])
def test_without_refuses_what_cannot_be_rebuilt(proven, without, cause):
    with pytest.raises(StreamGuardError, match=cause):
        streamguard.calibrate(proven, [TODAY], without=without)


def test_a_bundle_with_the_baseline_of_format_1_can_go_without_a_channel(bundle):
    old = replace(bundle, baseline=Baseline(bundle.amplitude_uv))
    mended = streamguard.calibrate(old, [changed(loose)], without=["Cz"])
    assert all(one.prediction for one in play(mended, changed(loose, synthetic(7, 4, 30))))


@pytest.mark.realtime
def test_the_status_suggests_going_without_a_broken_channel(brisk):
    name = unique()
    with Playing(changed(loose), name, speed=8), Live(brisk.with_hop(0.5), name) as live:
        assert "--without Cz" in until(lambda: live.status().problems.get("channel"))


@pytest.mark.parametrize(
    ("pattern", "options", "band_hz", "length_s", "model"),
    [
        ("bnci2015-003/s6.mat", ["--stream", "train"], (1, 20), 0.8, "waveform"),
        ("bci-iv-2b/B01/*1_raw.fif", ["--paradigm", "motor-imagery"], (4, 40), 3, "rhythm"),
        ("ssvep-exo/subject03/*_raw.fif", ["--paradigm", "ssvep"], (4, 70), 4, "beamformer"),
    ],
)
@pytest.mark.slow
def test_init_drafts_a_paradigms_settings(data, tmp_path, pattern, options, band_hz, length_s, model):
    succeed("init", *data.glob(pattern), *options, "-o", tmp_path / "a.toml")
    config = load_config(tmp_path / "a.toml")
    assert (config.signal.band_hz, config.epochs.length_s, config.model.architecture) == (band_hz, length_s, model)
    assert model != "beamformer" or {13, 17, 21} <= set(map(round, config.model.frequencies_hz))
    assert "Proven by" in succeed("fit", tmp_path / "a.toml", *data.glob(pattern), "-o", tmp_path / "a.sg")


@pytest.mark.filterwarnings("ignore::streamguard.StreamGuardWarning")
@pytest.mark.parametrize("size_uv", [0.2, 60])
@pytest.mark.slow
def test_an_electrode_that_was_already_broken_in_the_last_calibration_can_be_left_out(proven, size_uv):
    samples = TODAY.samples.copy()
    samples[:, 4] = np.random.default_rng(0).normal(0, size_uv, len(samples))
    broken = replace(TODAY, samples=samples, events=())
    mended = streamguard.calibrate(streamguard.calibrate(proven, [broken]), [broken], without=["Cz"])
    assert mended.rebuilt == ["Cz"]
    assert right_share(mended, synthetic(7, 3)) > 0.9 * right_share(proven, synthetic(7, 3))
