"""`tune` changes only what it is told to, and whatever it accepts also runs."""

from dataclasses import replace
from functools import reduce

import pytest

import streamguard
from rig import brisk_recording, essence, play, succeed
from streamguard import Bundle, StreamGuardError
from streamguard.config import Config
from streamguard.simulator.replay import replay
from streamguard.simulator.script import Script

EXTREMES = (-1, 0, 5e-324, 1e-9, 1e-6, 0.001, 1 - 1e-16, 1 + 1e-15, 600, 10**9, 1e18, 1e308, 10**400)
NUMBERS = [
    f"{section}.{key}"
    for section in ("policy", "commands", "quality", "epochs", "signal")
    for key, field in Config.model_fields[section].annotation.model_fields.items()
    if field.annotation in (float, int, float | None)
]


def test_a_table_is_merged_into_its_section_and_each_change_is_shown(proven_path, tmp_path):
    said = succeed("tune", proven_path, "policy={ttl_s=0.4}", "-o", tmp_path / "tuned.sg")
    policy = Bundle.load(tmp_path / "tuned.sg").config.policy
    assert (policy.ttl_s, policy.guarantee, policy.warmup_s) == (0.4, 0.05, 10)
    assert said.splitlines()[1:] == ["  policy.ttl_s: 0.5 -> 0.4"]
    assert "policy.guarantee: 0.05 -> 0.0" in succeed("tune", proven_path, "policy=", "-o", tmp_path / "tuned.sg")


@pytest.mark.parametrize("key", [*NUMBERS, "detectors.weights.margin"])
def test_whatever_tune_accepts_also_runs(proven, later, key):
    accepted = []
    for value in EXTREMES:
        try:
            accepted.append(streamguard.tune(proven, {key: value}))
        except StreamGuardError:
            continue
    assert len(accepted) < len(EXTREMES) - 1
    recording = later.crop(0, 6 * 128)
    for tuned in accepted[:1] + accepted[-1:]:
        assert all(one.to_json() for one in replay(tuned, Script.of(recording), 0))


@pytest.mark.parametrize(("key", "value"), [("quality.max_peak", 1e300), ("policy.headroom_sd", 1e30)])
def test_a_stored_setting_beyond_a_newer_bound_still_loads_and_acts_the_same(brisk, tmp_path, key, value):
    section, name = key.split(".")
    unchecked = getattr(brisk.config, section).model_copy(update={name: value})
    stored = replace(brisk, config=brisk.config.model_copy(update={section: unchecked}))
    stored.save(tmp_path / "old.sg")
    loaded = Bundle.load(tmp_path / "old.sg")
    assert reduce(getattr, (section, name), loaded.config) == 1e9
    assert essence(play(loaded, brisk_recording(12))) == essence(play(stored, brisk_recording(12)))
