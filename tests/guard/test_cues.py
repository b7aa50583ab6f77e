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
        cues = Cues(config.epochs.cue_gap_s)
        assert {cues.hear(event.marker, event.sample / 128) for event in flashes} == {"new"}
        assert cues.hear("nontarget", flashes[-1].sample / 128 + 0.025) == "repeat"
