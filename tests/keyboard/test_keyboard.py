"""The keyboard under Xvfb, with a simulated display and user, over real LSL and mosquitto. The EEG is synthetic."""

import json
import subprocess
import sys
import tomllib

import numpy as np
import pytest

import streamguard
from rig import ROOT, Subscriber, succeed, unique
from streamguard.bundle import Bundle
from streamguard.config import Config, StreamGuardError
from streamguard.guard.check_status import promise_of
from streamguard.keyboard.screen import frames_for_half_symbol
from streamguard.keyboard.setup import keyboard_config
from streamguard.keyboard.typist import APART, DENSE, KEYS, Typist
from streamguard.recordings.markers import bits_of


def config_of(layout):
    return Config.model_validate(tomllib.loads(keyboard_config(layout, ["Oz", "O1"], "keys")))


def choices_for(typist, key):
    count = 0
    while True:
        light = next(light for light, keys in typist.offered.items() if key in keys)
        is_last, count = len(typist.offered[light]) == 1, count + 1
        typist.choose(light)
        if is_last:
            return count


@pytest.mark.parametrize(("layout", "n_choices", "any_signal"), [(APART, 2, True), (DENSE, 1, False)])
def test_each_key_takes_two_choices_apart_and_one_when_dense(layout, n_choices, any_signal):
    config = config_of(layout)
    typist = Typist(config.commands.items, "OLD?")
    assert {choices_for(typist, key) for key in ("del", *KEYS[:-2], "pause")} == {n_choices}
    assert (typist.text, typist.is_paused) == ("OLDABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 ", True)
    assert promise_of(config, has_key=True).any_signal == any_signal


def test_a_wrong_group_can_be_left():
    typist = Typist(config_of(APART).commands.items)
    groups = typist.offered
    typist.choose("A")
    choices_for(typist, "back")
    assert (typist.offered, typist.text) == (groups, "")


@pytest.mark.parametrize(
    ("hz", "frames"), [(59.94, 1), (120, 2), (240, 4), (30, 0), (75, 0), (144, 0), (165, 0), (3000, 0)]
)
def test_a_display_shows_the_symbols_at_their_rate_or_is_refused(hz, frames):
    if frames:
        assert frames_for_half_symbol(hz, 30) == frames
    else:
        with pytest.raises(StreamGuardError, match="vsync" if hz > 1000 else f"{hz} Hz"):
            frames_for_half_symbol(hz, 30)


def keyboard(folder, *arguments, **plan):
    plan = {"stream": unique(), "hz": 60, "session": 1} | plan
    command = sys.executable, ROOT / "tests/simulated_user.py", json.dumps(plan), "keyboard", "--stream", plan["stream"]
    return subprocess.run(
        [*command, *map(str, arguments)], cwd=folder, input="y\n", capture_output=True, text=True, timeout=200
    )


def check_frames(folder, hz):
    """What a calibration drew, against the markers that it recorded."""
    blocks = [one for one in streamguard.read_recording(folder / "a_raw.fif").events if bits_of(one.marker)]
    frames = json.loads((folder / "frames.json").read_text())
    for light in "ABCDEFG":
        said = "".join(bits_of(one.marker)[light] for one in blocks)
        halves = "".join("10" if bit == "1" else "01" for bit in said)
        assert "".join(str(int(light in lit)) for lit in frames) == "".join(half * (hz // 60) for half in halves)
    assert np.quantile(np.diff([one.sample for one in blocks]), 0.25) / 240 == pytest.approx(0.3, rel=0.05)


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.parametrize("hz", [120, 144])
@pytest.mark.alone
def test_the_frames_agree_with_the_markers(display, tmp_path, hz):
    ran = keyboard(tmp_path, "--calibrate", "a_raw.fif", "--duration", 5, hz=hz)
    assert "photosensitive epilepsy" in ran.stdout
    if hz == 144:
        assert (ran.returncode, "144 Hz" in ran.stderr, (tmp_path / "a_raw.fif").exists()) == (2, True, False)
        return
    assert ran.returncode == 0, ran.stderr
    check_frames(tmp_path, hz)


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.timeout(600)
@pytest.mark.alone
def test_a_user_calibrates_finds_the_screens_lag_and_types(display, mosquitto, tmp_path):
    ran = keyboard(tmp_path, "--calibrate", "a_raw.fif", "--duration", 52)
    assert ran.returncode == 0, ran.stderr
    check_frames(tmp_path, 60)
    succeed("fit", tmp_path / "a_raw.toml", tmp_path / "a_raw.fif", "-o", tmp_path / "a.sg")

    ran = keyboard(tmp_path, "a.sg", "--test", "--duration", 22, session=2, lag_s=0.05)
    assert Bundle.load(tmp_path / "a.sg").config.epochs.delay_s == pytest.approx(0.05, abs=0.01), (
        ran.stdout + ran.stderr
    )

    (tmp_path / "typed.txt").write_text("I")
    with Subscriber(mosquitto.port) as broker:
        keys = ["space", "S", "E", "X", "del", "E", "pause"]
        ran = keyboard(tmp_path, "a.sg", "--mqtt", mosquitto.url, session=3, lag_s=0.05, keys=keys)
    assert (ran.returncode, (tmp_path / "typed.txt").read_text()) == (0, "I SEE"), (
        ran,
        broker.on("/status")[-2],
        [one["detail"] for one in broker.on("/decisions")[-30:]],
    )
    given = [one for one in broker.on("/decisions") if one["command"]]
    assert len(given) == 2 * len(keys)
    assert all(one["promise"]["any_signal"] and one["epoch"]["marker"] is None for one in given)
