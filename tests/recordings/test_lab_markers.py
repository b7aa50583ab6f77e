"""Markers with several parts, and what `init` makes of a lab's markers. The EEG is synthetic."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import streamguard
from rig import play
from streamguard.config import load_config, revised
from streamguard.config.settings import SourceSettings
from streamguard.fitting.drafting.draft import draft_config
from streamguard.guard.pipeline import Pipeline
from streamguard.recordings import Event
from streamguard.recordings.markers import MarkerStream, parts_of
from streamguard.recordings.synthetic import speller, synthetic

ESSENTIALS = r"^p300,\w,\d+,(?P<target>-?\d+),(?P<lit>.+)"


@pytest.mark.parametrize(
    ("text", "pattern", "parts"),
    [
        ("p300,m,16,1,2,15,5", ESSENTIALS, ("2+15+5", "nontarget")),
        ("p300,m,16,15,2,15,5", ESSENTIALS, ("2+15+5", "target")),
        ("Trial Ends", ESSENTIALS, ("Trial Ends",)),
        ('{"trial": 7, "cue": "left"}', r'"cue": "(?P<cue>\w+)"', ("left",)),
        ("1,2,5,2", r"1,(?P<cue>\d,\d),(?P<label>\d)", ("2,5", "2")),
    ],
)
def test_a_pattern_names_a_markers_parts(text, pattern, parts):
    assert parts_of(text, pattern) == parts


def test_a_cue_inside_json_is_the_same_cue(proven, later):
    events = [replace(one, marker=json.dumps({"trial": at, "cue": one.marker})) for at, one in enumerate(later.events)]
    guard = streamguard.tune(proven, {"epochs.marker_pattern": r'"cue": "(?P<cue>\w+)"'})
    wrapped = replace(later, events=tuple(events))
    assert [one.command for one in play(guard, wrapped)] == [one.command for one in play(proven, later)]
    checks = streamguard.verify(guard, [wrapped]), streamguard.verify(proven, [later])
    assert checks[0] == checks[1].model_copy(update={"recorded_at": checks[0].recorded_at})


def in_groups(session, duration_s):
    """Nine items, lit three at a time. Each flash lists its items in an order of its own."""
    groups = {str(at): lit for at, lit in enumerate(["012", "345", "678", "036", "147", "258", "048", "156", "237"])}
    recording, random = speller(7, session, duration_s, groups, "407"), np.random.default_rng(0)
    events = [
        Event(one.sample, f"p300,m,9,{'407'[at // 90 % 3]},{','.join(random.permutation(list(groups[one.code])))}")
        for at, one in enumerate(recording.events)
    ]
    return replace(recording, events=tuple(events))


@pytest.mark.slow
def test_a_speller_whose_markers_list_the_lit_items_is_fitted_and_proven():
    config = revised(
        load_config("p300-speller"),
        epochs={"marker_pattern": ESSENTIALS},
        commands={"flashes": {str(item): [str(item)] for item in range(9)}, "last_flash": 90},
        training={"steps": 100},
    )
    bundle = streamguard.fit(config, [in_groups(1, 100)])
    given = [step.decision for step in Pipeline(bundle).play(in_groups(2, 34)) if step.decision.accepted]
    assert [one.command for one in given] == list("407")
    assert all(one.proof.radius > 0.015 for one in given)


def test_several_numeric_fields_are_one_marker_and_a_channel_for_each_cue_stays_a_name():
    fields = MarkerStream(["Flashing", "Axis", "Which", "IsTarget"], 0)
    assert fields(np.array([[1, 2, 5, 1], [0, 0, 0, 0], [0, 0, 3, 0]], "f4"), [1, 2, 3]) == [
        ("1,2,5,1", 1),
        ("0,0,3,0", 3),
    ]
    assert MarkerStream(["Axis", "Which", "IsTarget"], 0)([[1, 1, 1]], [1]) == [("1,1,1", 1)]
    assert MarkerStream(["left", "right"], 0)([[0, 1], [2, 0]], [1, 2]) == [("right", 1), ("left", 2)]


def drafted(recording, tmp_path, paradigm=None):
    text = draft_config([recording], SourceSettings(), None, tmp_path / "c.toml", paradigm)
    (tmp_path / "c.toml").write_text(text)
    return text, load_config(tmp_path / "c.toml")


def test_init_takes_brackets_and_echoes_for_no_cues_and_says_so(tmp_path):
    recording = synthetic(1)
    said = [(one.sample + at, text) for one in recording.events for at, text in ((-99, "TrialStart"), (0, one.marker))]
    said += [(one.sample + 200, "Trial Ends") for one in recording.events]
    events = sorted(Event(at + lag, word + text) for at, text in said for lag, word in ((0, ""), (19, "got ")))
    text, config = drafted(replace(recording, events=tuple(events)), tmp_path, "motor-imagery")
    assert list(config.epochs.markers) == ["left", "right"]
    assert all(
        re.search(f'# "?{marker}"? = ', text) for marker in ("TrialStart", "Trial Ends", "got left", "got right")
    )


def test_init_keeps_twelve_lights(tmp_path):
    recording = synthetic(1)
    events = tuple(replace(one, marker=f"light{at % 12}") for at, one in enumerate(recording.events))
    assert len(drafted(replace(recording, events=events), tmp_path)[1].epochs.markers) == 12


def test_init_drafts_a_spellers_flashes(tmp_path):
    assert drafted(speller(7, 1, 31), tmp_path)[1].commands.flashes == load_config("p300-speller").commands.flashes
