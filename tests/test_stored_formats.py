"""What users stored with a release must open in every later one. Never regenerate a fixture; add the next."""

import json
from pathlib import Path

import pytest

import streamguard
from rig import read_log, succeed
from streamguard.guard.check_status import promise_of, threshold_of
from streamguard.recordings.synthetic import synthetic
from streamguard_offline.paper.measurements import from_csv, to_csv
from streamguard_offline.paper.tables import make_tables

V1 = Path(__file__).parent / "fixtures/v1"


@pytest.mark.parametrize("path", sorted(V1.parent.glob("*/*.sg")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_bundle_gives_the_decisions_that_it_gave(tmp_path, path):
    succeed("replay", path, path.with_name("recording.csv"), "--log", tmp_path / "log", "--seed", 1)
    then = [
        one for one in read_log(path.with_name("log.jsonl")) if one["bundle"] == read_log(tmp_path / "log")[0]["bundle"]
    ]
    assert any(one["command"] for one in then)
    for old, new in zip(then, read_log(tmp_path / "log"), strict=True):
        assert (new["reason"], new["command"], new["epoch"]) == (old["reason"], old["command"], old["epoch"])
        assert new["prediction"]["probabilities"] == pytest.approx(old["prediction"]["probabilities"], abs=1e-4)
        proof = old.get("proof") or {}
        assert (new["proof"] or {}) == {
            key: value if key == "label" else pytest.approx(value, rel=1e-3) for key, value in proof.items()
        }
        for name, reading in old["detectors"].items():
            assert new["detectors"][name]["score"] == pytest.approx(reading["score"], rel=2e-2, abs=1e-3)


def test_a_config_opens_as_the_bundle_that_was_fitted_from_it():
    assert streamguard.load_config(V1 / "config.toml") == streamguard.Bundle.load(V1 / "eegnet.sg").config


def test_a_log_and_its_truth_open_whole():
    report = json.loads(succeed("report", V1 / "log.jsonl", "--truth", V1 / "truth.json", "--json"))
    assert report["decisions"] == report["false_rejects"]["of"] == len(read_log(V1 / "log.jsonl"))


def test_benchmark_results_open_whole():
    text = (V1 / "results.csv").read_text()
    assert to_csv(from_csv(text)) == text
    assert len(make_tables(from_csv(text), "synthetic")) == 6


def test_a_format_3_check_still_holds_its_rate_and_asks_no_less_of_a_command():
    bundle = streamguard.Bundle.load(V1.parent / "v3/checked.sg")
    assert threshold_of(bundle) >= bundle.last_check.rates.threshold


def test_format_3_lights_keep_evidence_for_ten_seconds_and_promise_no_more_than_their_layout_allows():
    bundle = streamguard.Bundle.load(V1.parent / "v3-lights/symbols.sg")
    assert bundle.config.constants.evidence_s == 10
    assert not promise_of(bundle.config, has_key=True).any_signal
    row = [place for name in bundle.config.choices for place in (name, "")]
    placed = streamguard.tune(bundle, {"commands.layout": [row]})
    assert promise_of(placed.config, has_key=True).any_signal


def test_a_format_4_bundle_remembers_the_eeg_that_it_met():
    bundle = streamguard.Bundle.load(V1.parent / "v4/checked.sg")
    assert bundle.learnt_from(synthetic(7, 1).crop(1000, 5000)) == "fitted"
    first_met_at = bundle.seen_eeg.recorded_at(bundle.config, synthetic(7, 3, 100))
    assert first_met_at == pytest.approx(bundle.last_check.recorded_at, abs=5)
