"""One cue gives at most one command for each of its epochs."""

from dataclasses import replace

import numpy as np
import pytest

import streamguard
from rig import essence, play, succeed
from streamguard import Event, load_config
from streamguard.preprocessing.epoching.cues import Cues
from streamguard.recordings.mne_files import write_fif
from streamguard.simulator.trials import Trials


def sent_again(recording, delays_s):
    events = [Event(e.sample + round(128 * delay), e.marker) for e in recording.events for delay in (0, *delays_s)]
    return replace(recording, events=tuple(events))


@pytest.mark.parametrize("delays_s", [[0.025], [0.1], np.arange(1, 120) / 60])
def test_a_cue_that_is_sent_again_is_one_cue(bundle, later, delays_s):
    assert essence(play(bundle, sent_again(later, delays_s))) == essence(play(bundle, later))
    assert len(Trials.of(bundle, sent_again(later, delays_s))) == len(later.events)


@pytest.mark.parametrize("frames", [(1, 3, 4), (2, 3, 4), (5, 6), (1, 2, 25, 26), range(2, 60, 2)], ids=str)
def test_dropped_frames_make_no_second_cue_under_the_default_gap(bundle, later, frames):
    default = streamguard.tune(bundle, {"epochs.cue_gap_s": None})
    resent = sent_again(later, np.array(frames) / 60)
    assert essence(play(default, resent)) == essence(play(bundle, later))
    assert len(Trials.of(default, resent)) == len(later.events)


@pytest.mark.parametrize(
    ("gap_s", "length_s", "spacing_s"), [(0.02, 0.8, 0.05), (0.02, 1, 0.0625), (0.02, 2, 0.25), (0.005, 2, 1 / 60)]
)
def test_quick_cues_with_one_text_stay_separate(gap_s, length_s, spacing_s):
    cues = Cues(gap_s, length_s)
    assert {cues.hear("nontarget", count * spacing_s) for count in range(50)} == {"new"}


def test_a_flash_that_is_sent_on_each_frame_may_drop_one():
    cues = Cues(0.02, 0.6)
    assert [cues.hear("3", frame / 60) for frame in (0, 2, 3, 8)] == ["new", "repeat", "repeat", "new"]


def test_of_two_different_cues_with_one_stamp_the_second_is_rejected(bundle, later):
    guard, times = streamguard.load(bundle, seed=1), later.times()
    for marker in ("right", "left"):
        guard.mark(marker, 20)
    decisions = guard.push(later.samples, times)
    assert [(one.epoch.marker, one.cause) for one in decisions] == [("left", "clash"), ("right", None)]


def test_a_held_marker_that_changes_is_a_new_cue():
    cues = Cues(0.5)
    heard = [cues.hear("left" if frame < 200 else "right", frame / 60) for frame in range(400)]
    assert [frame for frame, news in enumerate(heard) if news != "repeat"] == [0, 200]
    assert heard[200] == "new"


def test_flashes_78_ms_apart_stay_separate(later, tmp_path):
    flashes = tuple(Event(10 * count, "target" if count % 6 == 0 else "nontarget") for count in range(600))
    write_fif(replace(later, events=flashes), tmp_path / "a_raw.fif")
    succeed("init", tmp_path / "a_raw.fif", "-o", tmp_path / "a.toml")
    for config in (load_config("bnci2015-003"), load_config(tmp_path / "a.toml")):
        cues = Cues.of(config)
        assert {cues.hear(event.marker, event.sample / 128) for event in flashes} == {"new"}
        assert cues.hear("nontarget", flashes[-1].sample / 128 + 0.025) == "repeat"
