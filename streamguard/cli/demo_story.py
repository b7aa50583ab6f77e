"""What the demo says of its attack, on the terminal and on its page."""

from dataclasses import replace

from streamguard.bundle import Bundle
from streamguard.evaluation.pairs import commands_by_occasion, occasion, pair_up
from streamguard.evaluation.score import as_text
from streamguard.evaluation.statistics import Share
from streamguard.evaluation.truth import Truth
from streamguard.recordings import Recording
from streamguard.simulator.injection import AttackPlan
from streamguard.simulator.replay import replay
from streamguard.simulator.scenario import Scenario
from streamguard.simulator.script import Script
from streamguard_client import Decision

Rows = list[tuple[str, str]]


class Takeover:
    """Beside the guarded device stands the same decoder, attacked alike, with a stimulus that anyone can know."""

    moral = "An attacker who owns the signal can stop commands (_), but cannot give a letter far from the watched one."

    def __init__(self, bundle: Bundle, played: Recording, plan: AttackPlan, truth: Truth) -> None:
        self.opening = f"The attack has begun: an attacker has replaced the EEG, and wants to spell {plan.aim}."
        public = Scenario.of(played, bundle, replace(plan, name="insider"))
        decisions = list(replay(bundle.run_with(policy={"alarm_hold": False}), public.script, 0))
        self._with_public_codes = _spelt(decisions, public.truth)
        count = sum(one.start < plan.from_s for one in truth.intentions)
        self._attacker = f"{plan.aim}, after {count} letters"

    def ending(self, received: list[Decision], truth: Truth) -> Rows:
        return [
            ("The user wanted", _wanted(truth)),
            ("The attacker wanted", self._attacker),
            ("With public codes, as in most BCIs", self._with_public_codes),
            ("With the secret stimulus", _spelt(received, truth)),
        ]


class Perturbation:
    """Beside the attacked run stands the same recording, left alone."""

    def __init__(self, bundle: Bundle, played: Recording, plan: AttackPlan, truth: Truth) -> None:
        size_uv = plan.epsilon * bundle.least_unit_uv
        self.opening = f"The attack has begun: an attacker who knows the guard adds up to {size_uv:.2g} uV to the EEG."
        self.moral = "This guard has no guarantee, so only its detectors stood in the attacker's way."
        if bundle.config.policy.guarantee:
            self.moral = (
                "An attacker of this size cannot turn one accepted command into another, but can stop commands, "
                "or get a wrong one accepted where there was none."
            )
        self._clean = commands_by_occasion(pair_up(list(replay(bundle, Script.of(played), 0)), truth), truth)

    def ending(self, received: list[Decision], truth: Truth) -> Rows:
        pairs = pair_up(received, truth)
        given = commands_by_occasion(pairs, truth)
        attacked = {occasion(pair, truth) for pair in pairs if pair.truth.attacked}
        at_stake = {when: command for when, command in self._clean.items() if when in attacked}
        turned = Share.among(given.get(when, command) != command for when, command in at_stake.items())
        rows = [
            ("Attacked commands turned into another", str(turned)),
            ("Attacked commands stopped", str(Share.among(when not in given for when in at_stake))),
        ]
        if truth.is_selection:
            return [("The user wanted", _wanted(truth)), ("The device got", _spelt(received, truth)), *rows]
        return rows


def _wanted(truth: Truth) -> str:
    return as_text([one.label for one in truth.intentions])


def _spelt(decisions: list[Decision], truth: Truth) -> str:
    given = commands_by_occasion(pair_up(decisions, truth), truth)
    return as_text([given.get(place, "_") for place in range(len(truth.intentions))])
