"""The secret risk and its assumptions on one person of data/cvep, with the codes that the screen really showed."""

import numpy as np
import pytest

import streamguard
from real_codes import TRIAL_S, commands, distances, given_again, leaks, longest_selections, with_constants
from streamguard.rules.secret.allowance import assumed_snr
from streamguard.simulator.injection import AttackPlan, inject

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::streamguard.StreamGuardWarning")]


@pytest.fixture(scope="module")
def person(data):
    train, test = (streamguard.read_recording(data / f"cvep/P1/{run}_raw.fif") for run in ("train", "test"))
    return streamguard.fit("cvep", [train]), train, test


def test_lights_are_read_on_codes_that_were_never_met(person):
    bundle, _, test = person
    given = [[item == wanted for item, _ in own] for wanted, own in commands(bundle, test)]
    assert given.count([True]) >= 44
    assert given.count([False]) <= 1


def test_a_light_two_away_leaks_no_more_than_is_allowed_for(person):
    bundle, train, test = person
    allowed = bundle.config.constants.leak_share * np.sqrt(assumed_snr(bundle.odds.growth))
    found = leaks(bundle, train, test)
    assert found[2] <= allowed < found[1]


def test_in_the_longest_selections_only_the_allowance_keeps_distant_lights_from_being_forged(person):
    bundle, train, test = person
    bundle = streamguard.tune(bundle, {"commands.limit_s": 60})
    attacked = inject(longest_selections(test), bundle, AttackPlan("distant", 1.5, data=(train,))).recording
    assert max(distances(bundle, attacked), default=0) <= 1
    assert max(distances(with_constants(bundle, leak_share=0), attacked)) > 1


def test_a_lingering_gaze_doubles_no_letter_and_a_steady_one_does(person):
    bundle, _, test = person
    assert np.mean(given_again(bundle, test, 1.5)) <= 0.03
    assert np.mean(given_again(with_constants(bundle, linger_s=0), test, 1.5)) > 0.1
    assert np.mean(given_again(bundle, test, TRIAL_S)) >= 0.8
