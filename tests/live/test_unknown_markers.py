"""A marker that the guard does not know is a problem only if no cue follows it."""

import secrets

import pytest

from streamguard.guard.pipeline import Pipeline
from streamguard.live.clock import Clock
from streamguard.live.feed import Feed, Markers
from streamguard_client import Sealer

NOW, UNIX = 5000.0, 1.8e9


def problems(bundle, sent, key=None):
    """What the status says at each second, where `sent` has that second's marker or None."""
    feed = Feed(Pipeline(bundle, seed=1, key=key), Clock(lambda: UNIX - NOW, restamp=False))
    sealer, said = key and Sealer(key), []
    for second, text in enumerate(sent):
        now = NOW + second
        if text:
            list(feed.markers(Markers([sealer.seal(text, now) if sealer else text], [now], now), now))
        list(feed.tick(now))
        said.append(feed.marker_problem)
    return said


@pytest.mark.parametrize("wait_s", [0, 3])
def test_a_trial_s_start_before_the_first_cue_is_no_problem(brisk, wait_s):
    cue = next(iter(brisk.config.epochs.markers))
    assert set(problems(brisk, ["fixation", *[None] * wait_s, cue, "fixation", *[None] * 10])) == {None}


def test_the_wanted_letter_before_the_first_block_is_no_problem(lights):
    sent = ["start", "H", "A=111001010 B=100001011", *[None] * 10]
    assert set(problems(lights, sent, secrets.token_bytes(32))) == {None}


def test_unknown_markers_are_named_after_five_seconds_and_until_a_cue_comes(brisk):
    cue = next(iter(brisk.config.epochs.markers))
    said = problems(brisk, [*["links", "rechts"] * 4, cue])
    assert [bool(one) for one in said] == [False] * 5 + [True] * 3 + [False]
    assert all(name in said[5] for name in ("links", "rechts", cue))


def test_unknown_sealed_markers_are_told_of_and_never_quoted(lights):
    said = problems(lights, ["north=111001010 south=100001011"] * 6, secrets.token_bytes(32))
    assert "sealed" in said[5]
    assert not any(part in said[5] for part in ("north", "south", "111001010", "100001011"))
