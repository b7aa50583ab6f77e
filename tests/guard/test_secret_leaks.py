"""The secret risk when the EEG also tells of unwatched items, and when eyes linger (docs/secret.md, steps 3 to 6)."""

import math
from dataclasses import replace

import numpy as np
import pytest

import streamguard
from real_codes import distances
from rig import cli, read_log, succeed
from streamguard import StreamGuardError, load_config
from streamguard.bundle.odds import Odds
from streamguard.config import revised
from streamguard.markers.reader import Marker
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import coded, speller
from streamguard.rules.secret.allowance import assumed_snr
from streamguard.rules.verdict import Outputs, Verdict
from streamguard.simulator.injection import AttackPlan, inject
from streamguard_client import block_marker
from streamguard_client.decision import Prediction

LIGHTS, SPELLER = load_config("cvep"), load_config("p300-speller")
GRID = revised(SPELLER, commands={"secret": True, "start_markers": ["start"], "last_flash": 0}, policy={"risk": 0.05})
GROWTH = 0.2


class Screen:
    """A stimulus program around one rule. A caller turns what was shown into the decoder's log odds."""

    def __init__(self, config):
        self.config, self.paradigm = config, paradigm_of(config)
        self.rule = self.paradigm.rule(config, Odds(growth=GROWTH))
        self.random, self.time = np.random.default_rng(0), 0.0

    def start(self):
        self.rule.mark(Marker("start", self.time, self.time), is_cue=False)

    def show(self, duration_s, item, log_odds):
        """The commands, each with the time at which its epoch ends. `log_odds` is given the response to `item`.

        A speller's user watches A. The attacker sees those flashes, and scores them lowest.
        """
        given, end = [], self.time + duration_s - 1e-6
        while self.time < end:
            for text in self._round():
                name = self.rule.mark(Marker(text, self.time, self.time), is_cue=True)
                scores = np.array([-3.0]) if text == "A" else log_odds(self.paradigm.response(text, item))
                ruled = self.rule(self._judged(scores), Due(self.time, name, 0))
                given += [(ruled.command, self.time + self.config.epochs.length_s)] if ruled.command else []
                self.time += 0.3 if self.config.commands.items else 0.08
        return given

    def _round(self):
        if not self.config.commands.items:
            return self.paradigm.guess(self.random)
        return [block_marker({light: f"{self.random.integers(512):09b}" for light in self.config.commands.items})]

    def _judged(self, log_odds):
        chance = 1 / (1 + math.exp(-log_odds[0]))
        prediction = Prediction("target", {"target": chance, "nontarget": 1 - chance})
        return Verdict("ok", "", prediction, outputs=Outputs(features=log_odds))


def forged_share(config, leak_share, n_selections, boldness=1.0):
    """The attacker sees a distant item's response, of this share of the assumed one, in Gaussian noise."""
    screen, noise = Screen(config), np.random.default_rng(1)
    size = leak_share * math.sqrt(assumed_snr(GROWTH)) * (1 if config.commands.items else 2)
    aim = "E" if config.commands.items else "C"

    def log_odds(response):
        seen = size * response + noise.normal(size=len(response))
        return boldness * size * (2 * seen if config.commands.items else seen - size / 2)

    forged = 0
    for _ in range(n_selections):
        screen.start()
        forged += bool(screen.show(config.commands.secret_limit_s, aim, log_odds))
    return forged / n_selections


def longest(config, **constants):
    return revised(config, commands={"limit_s": 60}, policy={"risk": 0.1}, constants=constants | {"linger_s": 0})


TWO_LIGHTS = revised(LIGHTS, commands={"items": ["A", "E"]})
SINGLE = revised(GRID, commands={"flashes": {item: [item] for item in "ABCDEF"}})


@pytest.mark.slow
@pytest.mark.parametrize("config", [TWO_LIGHTS, SINGLE], ids=["lights", "flashes"])
@pytest.mark.parametrize("boldness", [1, 3, 7])
def test_the_allowance_holds_the_risk_against_a_leak_of_its_own_size(config, boldness):
    assert forged_share(longest(config), 0.15, 100, boldness) <= 0.1


@pytest.mark.parametrize("config", [TWO_LIGHTS, SINGLE], ids=["lights", "flashes"])
def test_without_the_allowance_that_leak_breaks_the_risk(config):
    assert forged_share(longest(config, leak_share=0), 0.15, 30) > 0.25


@pytest.mark.parametrize(("too_low", "least", "most"), [(2, 0, 0.1), (9, 0.5, 1)])
def test_a_rate_of_evidence_that_is_estimated_too_low(too_low, least, most):
    """It acts as a leak that is larger by the root of that factor."""
    assert least <= forged_share(longest(TWO_LIGHTS), 0.15 * math.sqrt(too_low), 40, boldness=1.5) <= most


@pytest.mark.slow
def test_the_allowance_holds_a_self_paced_rate():
    config, noise = revised(TWO_LIGHTS, policy={"false_per_hour": 10}), np.random.default_rng(1)
    size = 0.15 * math.sqrt(assumed_snr(GROWTH))

    def count(config):
        return len(Screen(config).show(3600, "E", lambda signs: 4 * size * (size * signs + noise.normal(size=9))))

    assert count(config) <= 10 < count(revised(config, constants={"leak_share": 0}))


def watching(response):
    return 6 * response - 3 * (len(response) == 1)


def looking_away(response):
    return 0 * response


@pytest.mark.parametrize(("config", "limit_s"), [(LIGHTS, 12), (GRID, 30)], ids=["lights", "flashes"])
def test_a_selection_gives_nothing_after_its_limit(config, limit_s):
    config = revised(config, constants={"leak_share": 0})
    for waited_s, expected in ((limit_s - 6, ["B"]), (limit_s + 1, [])):
        screen = Screen(config)
        screen.show(waited_s, "B", looking_away)
        assert [item for item, _ in screen.show(8, "B", watching)] == expected


@pytest.mark.parametrize("per_hour", [None, 1])
@pytest.mark.parametrize(("linger_s", "doubles"), [(1.5, False), (0, True)])
def test_a_lingering_gaze_does_not_give_the_letter_again_and_a_wanted_one_does(per_hour, linger_s, doubles):
    screen = Screen(revised(LIGHTS, policy={"false_per_hour": per_hour}, constants={"linger_s": linger_s}))
    while not screen.show(0.3, "B", watching):
        pass
    screen.start()
    assert bool(screen.show(1.5, "B", watching)) == doubles
    screen.start()
    assert [item for item, _ in screen.show(4.5, "B", watching)][:1] == ["B"]


def test_nor_does_it_give_its_row_to_the_next_letter():
    screen = Screen(GRID)
    assert screen.show(8, "B", watching)
    screen.start()
    screen.show(1.5, "B", watching)
    assert screen.rule._rounds._selection.wealth.totals.max() <= 0.05 / 10


@pytest.mark.parametrize(("evidence_s", "is_released"), [(None, False), (20, True)])
def test_evidence_cannot_be_banked_for_twelve_seconds(evidence_s, is_released):
    """The attacker lets the user's own evidence nearly give a command, hides the rest, and then guesses a little."""
    constants = {"evidence_s": evidence_s} if evidence_s else {}
    config = revised(LIGHTS, policy={"false_per_hour": 1}, constants=constants | {"leak_share": 0})
    screen = Screen(config)
    screen.show(0.3, "B", looking_away)
    assert not screen.show(0.3, "B", watching) + screen.show(12, "B", looking_away)
    assert bool(screen.show(0.6, "B", lambda signs: 1.5 * signs)) == is_released


@pytest.mark.parametrize(
    ("commands", "are_apart"),
    [
        ({}, False),
        ({"items": list("ACKM")}, True),
        ({"items": list("AG")}, False),
        ({"items": list("EF")}, True),
        ({"items": list("ACKM"), "layout": []}, False),
        ({"items": list("AB"), "layout": [["A", "", "B"]]}, True),
        ({"items": list("AB"), "layout": [["A", ""], ["", "B"]]}, False),
    ],
)
def test_which_commands_touch(commands, are_apart):
    assert revised(LIGHTS, commands=commands).commands.are_apart == are_apart


def test_a_grids_layout_follows_from_its_flashes():
    screen = GRID.commands.screen
    assert [screen.distance("A", other) for other in "BGHCN9"] == [1, 1, 1, 2, 2, 5]
    assert (GRID.commands.are_apart, SINGLE.commands.screen) == (False, None)


@pytest.mark.parametrize(("layout", "named"), [([["A", "", "A"], ["E"]], "'A'"), ([["A", "B"]], "'E'")])
def test_a_layout_must_place_each_command_once(layout, named):
    with pytest.raises(StreamGuardError, match=named):
        revised(TWO_LIGHTS, commands={"layout": layout})


def leaky_lights(session):
    """A synthetic user who watches B or C, and whose brain answers the light below too, in another place."""
    watched, below = (coded(7, session, 130, text) for text in ("BC", "GH"))
    background = np.mean([coded(7, session, 130, text).samples for text in "EJOPQRST"], axis=0)
    return replace(watched, samples=watched.samples + np.roll(below.samples - background, 3, axis=1))


def leaky_speller(session):
    """The same for H or O, and the item at its corner."""
    watched, corner, none = (speller(7, session, 130, text=text) for text in ("HO", "OV", "?"))
    return replace(watched, samples=watched.samples + 0.8 * (corner.samples - none.samples))


@pytest.mark.slow
@pytest.mark.parametrize(("guard", "make"), [("lights", leaky_lights), ("secret_spelling", leaky_speller)])
def test_neighbour_forges_an_item_that_leaks_and_distant_none(request, guard, make):
    bundle = streamguard.tune(request.getfixturevalue(guard), {"policy.alarm_hold": False})
    recording, size = make(2), 2
    near, far = (
        distances(bundle, inject(recording, bundle, AttackPlan(name, size, data=(make(3),))).recording)
        for name in ("neighbour", "distant")
    )
    assert near.count(1) >= 3
    assert max(near + far) <= 1


@pytest.mark.slow
def test_replay_takes_the_neighbour_attack_and_needs_a_layout(lights, tmp_path):
    write_fif(leaky_lights(2), tmp_path / "a_raw.fif")
    lights.save(path := tmp_path / "a.sg")
    replay = "replay", path, tmp_path / "a_raw.fif", "--log", tmp_path / "log", "--attack", "neighbour", "--epsilon", 2
    succeed(*replay)
    assert {one["command"] for one in read_log(tmp_path / "log")} >= {"G", "H"}
    succeed("tune", path, "commands.layout=[]", "-o", path)
    assert "commands.layout" in cli(*replay).err
