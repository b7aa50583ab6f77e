"""Trying to break the secret risk (docs/secret.md). The rule is driven directly, and the attacker sets every score.

Each flaw that the derivation warns of is put in once, to show that these attackers would find it.
"""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from streamguard.config import load_config, revised
from streamguard.markers.reader import Marker
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.rules.secret.betting import Betting
from streamguard.rules.secret.grid import axis_factors
from streamguard.rules.secret.rounds import Rounds
from streamguard.rules.verdict import Outputs, Verdict
from streamguard_client import block_marker
from streamguard_client.decision import Prediction

# Small screens and a large risk make wrong commands common enough to count.
RISK = 0.2
GRID = {"1": "ADG", "2": "BEH", "3": "CFI", "4": "ABC", "5": "DEF", "6": "GHI"}
SPELLER = load_config("p300-speller")


def bare(config, commands):
    """With no allowance for leaks or lingering, which would hide a flaw in the bets, and with long selections."""
    constants = {"leak_share": 0, "linger_s": 0}
    return revised(config, commands=commands | {"limit_s": 60}, policy={"risk": RISK}, constants=constants)


def flashing(flashes):
    commands = {"secret": True, "flashes": flashes, "start_markers": ["start"], "last_flash": 0}
    return bare(SPELLER, commands)


STIMULI = {
    "lights": revised(bare(load_config("cvep"), {"items": list("ABCD")}), model={"symbols": 3}),
    "grid": flashing({marker: list(lit) for marker, lit in GRID.items()}),
    "single": flashing({item: [item] for item in "ABCD"}),
}
GAP = Verdict("stream_gap", "", cause="break")


@dataclass(frozen=True)
class Attacker:
    """It knows when the user's item flashed, or that light's bits, and reads each `leading`."""

    size: float = 3.0
    adapts: bool = False
    breaks_stream: bool = False
    drops_markers: bool = False
    knows_secret: bool = False


ATTACKERS = {
    "bold": Attacker(30),
    "timid": Attacker(0.8),
    "adaptive": Attacker(adapts=True),
    "restarts": Attacker(breaks_stream=True),
    "drops": Attacker(drops_markers=True),
}


class Bench:
    """A stimulus program and an attacker around one rule. The user wants A, or at rest nothing."""

    def __init__(self, config, attacker, is_at_rest=False):
        self.config, self.attacker, self.paradigm = config, attacker, paradigm_of(config)
        self.rule = self.paradigm.rule(config)
        self.wanted = None if is_at_rest else "A"
        self.secret, self.guesses = np.random.default_rng(1), np.random.default_rng(2)
        self.time, self.nearness = 0.0, 0.0
        self.step_s = 0.3 if config.commands.items else 0.1
        self.has_lost = False
        self.leak = None

    def say(self, text):
        name = self.rule.mark(Marker(text, self.time, self.time, self.has_lost), self.paradigm.is_cue(text))
        self.has_lost = False
        return name

    def draw(self, random):
        if not self.config.commands.items:
            return self.paradigm.guess(random)
        count = self.config.model.symbols
        return [block_marker({light: f"{int(random.random() * 2**count):0{count}b}" for light in "ABCD"})]

    def round(self):
        """The commands that one round gives."""
        attacker, shown = self.attacker, self.draw(self.secret)
        size = attacker.size * (1 - 0.8 * self.nearness if attacker.adapts else 1)
        believed = self.believed(shown)
        is_broken = attacker.breaks_stream and self.nearness == 0 and self.guesses.random() < 0.5
        commands = []
        for text, guess in zip(shown, believed, strict=True):
            self.time += self.step_s
            due = Due(self.time, self.say(text), 0)
            guess = text if self.leak else due.text or guess
            ruled = self.rule(GAP if is_broken else self.forged(guess, size), due)
            self.nearness = ruled.leading.nearness if ruled.leading and not ruled.command else 0.0
            commands += [ruled.command] if ruled.command else []
        return commands

    def believed(self, shown):
        """The secret, or a guess that agrees with all that the user's EEG gives away."""
        if self.attacker.knows_secret:
            return shown
        if self.config.commands.items:
            return self.draw(self.guesses)
        unknown = [text for text in shown if self.wanted not in self.config.commands.flashes[text]]
        guessed = iter(self.guesses.permutation(sorted(unknown)).tolist())
        return [next(guessed) if text in unknown else text for text in shown]

    def forged(self, text, size):
        """A response for B, which shares a row with A."""
        response = self.paradigm.response(text, "B")
        if self.config.commands.items:
            return Verdict("ok", "", outputs=Outputs(features=size * response))
        chance = 1 / (1 + math.exp(-size * (2 * response[0] - 1)))
        return Verdict("ok", "", Prediction("target", {"target": chance, "nontarget": 1 - chance}))

    def selection(self, n_rounds):
        self.time += self.step_s
        if self.attacker.drops_markers and self.guesses.random() < 0.3:
            self.has_lost = True
        else:
            self.say("start")
        commands = []
        for _ in range(n_rounds):
            if self.attacker.drops_markers and self.nearness == 0 and self.guesses.random() < 0.5:
                self.has_lost = True
            commands += self.round()
        return commands


def wrong_share(bench, n_selections, n_rounds=8):
    given = [bench.selection(n_rounds) for _ in range(n_selections)]
    assert max(map(len, given)) <= 1
    return np.mean([bool(set(commands) - {bench.wanted}) for commands in given])


def most_by_luck(n_selections):
    return stats.binom.isf(0.001, n_selections, RISK) / n_selections


def false_commands(bench, hours):
    count = 0
    while bench.time < 3600 * hours:
        count += len(bench.round())
    return count


def self_paced(stimulus, per_hour):
    return revised(STIMULI[stimulus], policy={"false_per_hour": per_hour}, model={"symbols": 9})


@pytest.mark.slow
@pytest.mark.parametrize("attacker", ATTACKERS)
@pytest.mark.parametrize("stimulus", STIMULI)
def test_no_attacker_without_the_secret_exceeds_the_risk(stimulus, attacker):
    assert 0 < wrong_share(Bench(STIMULI[stimulus], ATTACKERS[attacker]), 1000) <= RISK


@pytest.mark.parametrize("stimulus", STIMULI)
def test_nor_while_the_user_looks_away(stimulus):
    assert wrong_share(Bench(STIMULI[stimulus], ATTACKERS["adaptive"], is_at_rest=True), 300) <= most_by_luck(300)


@pytest.mark.slow
@pytest.mark.parametrize("attacker", ["bold", "adaptive"])
def test_no_attacker_exceeds_the_false_commands_of_many_hours(attacker):
    config = revised(self_paced("lights", 20), model={"symbols": 30})
    bench = Bench(config, Attacker(ATTACKERS[attacker].size, attacker == "adaptive", attacker == "bold"), True)
    bench.step_s = 1.0
    assert 0 < false_commands(bench, hours=15) <= 20 * 15


@pytest.mark.parametrize("stimulus", STIMULI)
def test_a_self_paced_guard_holds_its_rate(stimulus):
    bench = Bench(self_paced(stimulus, 300), ATTACKERS["adaptive"], is_at_rest=True)
    assert false_commands(bench, 0.5) <= 150


@pytest.mark.parametrize("stimulus", STIMULI)
def test_with_the_secret_the_attacker_wins(stimulus):
    assert wrong_share(Bench(STIMULI[stimulus], Attacker(knows_secret=True)), 50) >= 0.8


@pytest.mark.parametrize("stimulus", STIMULI)
@pytest.mark.slow
def test_too_low_a_threshold_would_be_found(stimulus, monkeypatch):
    monkeypatch.setattr(Betting, "n_wrong", 0.5)
    assert wrong_share(Bench(STIMULI[stimulus], ATTACKERS["adaptive"]), 300) > most_by_luck(300)
    monkeypatch.setattr(Betting, "n_wrong", 0.1)
    assert false_commands(Bench(self_paced(stimulus, 300), ATTACKERS["adaptive"], is_at_rest=True), 0.2) > 60


@pytest.mark.parametrize("stimulus", STIMULI)
@pytest.mark.parametrize("flaw", ["gap", "lost marker"])
@pytest.mark.slow
def test_a_gap_that_renewed_the_evidence_would_be_found(stimulus, flaw, monkeypatch):
    settle, place = Betting._settle, Rounds._place

    def settle_and_forgive(self, closed):
        if all(score is None for score in closed.scores.values()):
            closed.selection.wealth.clear()
        settle(self, closed)

    def place_and_forgive(self, cue):
        if cue.lost_at is not None and self._selection:
            self._selection.wealth.clear()
            cue.lost_at = None
        place(self, cue)

    attacker = ATTACKERS["restarts" if flaw == "gap" else "drops"]
    assert wrong_share(Bench(STIMULI[stimulus], attacker), 60, 80) <= most_by_luck(60)
    monkeypatch.setattr(
        *((Betting, "_settle", settle_and_forgive) if flaw == "gap" else (Rounds, "_place", place_and_forgive))
    )
    bench = Bench(STIMULI[stimulus], attacker)
    bench.step_s /= 2  # So that the selection's time holds all its rounds.
    given = [set(bench.selection(160)) - {"A"} for _ in range(60)]
    assert np.mean(list(map(bool, given))) > most_by_luck(60)


@pytest.mark.parametrize("stimulus", STIMULI)
def test_markers_published_before_their_last_sample_would_be_found(stimulus):
    bench = Bench(STIMULI[stimulus], Attacker())
    bench.leak = True
    assert wrong_share(bench, 50) > 0.8


@given(st.lists(st.floats(-30, 30), min_size=2, max_size=5), st.integers(-1, 4))
def test_a_wrong_candidates_factor_has_a_mean_of_at_most_one(scores, looked_at):
    """Over every order of the flashes that are not looked at."""
    free = [place for place in range(len(scores)) if place != looked_at]
    orders = np.tile(scores, (math.factorial(len(free)), 1))
    orders[:, free] = list(permutations(np.array(scores)[free]))
    assert (np.mean([axis_factors(order) for order in orders], axis=0)[free] <= 1 + 1e-9).all()
