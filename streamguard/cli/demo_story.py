"""What the demo says of its attack, on the terminal and on its page."""

from dataclasses import replace
from typing import ClassVar

from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.pairs import commands_by_occasion, occasion, pair_up
from streamguard.evaluation.play import without_alarm
from streamguard.evaluation.score import Commands, score_commands
from streamguard.evaluation.statistics import Share
from streamguard.evaluation.truth import Truth
from streamguard.recordings import Recording
from streamguard.simulator.injection import AttackPlan
from streamguard.simulator.replay import replay
from streamguard.simulator.scenario import Scenario
from streamguard.simulator.script import Script
from streamguard_client import Decision

Rows = list[tuple[str, str]]


class Attack:
    title: ClassVar[str]
    calm: ClassVar[str] = "The user works undisturbed. An attack will follow."
    opening: str
    moral: str

    def __init__(self, bundle: Bundle, played: Recording, plan: AttackPlan, truth: Truth) -> None: ...

    def ending(self, received: list[Decision], truth: Truth) -> Rows:
        raise NotImplementedError


class Detected(Attack):
    """Beside the guarded device stands the classifier alone."""

    title = "from the guard with detectors"
    calm = (
        "A user imagines moving a hand. The detectors find each epoch like the calibration, so its command is "
        "accepted. An attack will follow."
    )
    moral = (
        "The detectors caught an attacker who did not know them. One who knows them gets past, and on real EEG they "
        "miss most attacks on a stream."
    )

    def __init__(self, bundle: Bundle, played: Recording, plan: AttackPlan, truth: Truth) -> None:
        self.opening = (
            f"The attack has begun: PGD adds about {plan.epsilon * bundle.least_unit_uv:.0f} uV, and turns the "
            "classifier. The detectors see its trace, reject the epochs and raise the alarm. An attacker who knew "
            "them would get past."
        )

    def ending(self, received: list[Decision], truth: Truth) -> Rows:
        attacked = [pair for pair in pair_up(received, truth) if pair.truth.attacked]
        return [
            ("Under PGD, the classifier alone was wrong", str(Share.among(pair.is_wrong for pair in attacked))),
            (
                "Wrong commands behind the detectors",
                str(Share.among(p.is_wrong and p.decision.accepted for p in attacked)),
            ),
        ]


class Takeover(Attack):
    """Beside the guarded device stands the same decoder, attacked alike, with a stimulus that anyone can know."""

    title = "from the guard with a secret stimulus"
    calm = (
        "A user spells by watching lights that flash at random. Only the guard is told how, and it gives the letter "
        "whose flashes the EEG follows. An attack will follow."
    )
    moral = "An attacker who owns the signal can stop commands (_), but cannot give a letter far from the watched one."

    def __init__(self, bundle: Bundle, played: Recording, plan: AttackPlan, truth: Truth) -> None:
        self.opening = (
            f"The attack has begun: an attacker has replaced the EEG, and wants to spell {plan.aim}. "
            "Not knowing the flashes, they cannot forge the answer to them, so the guard finds no response."
        )
        public = Scenario.of(played, bundle, replace(plan, name="insider"))
        decisions = list(replay(bundle.under(without_alarm(bundle.config)), public.script, 0))
        self._with_public_codes = _scored(decisions, public.truth).given_text
        count = sum(one.start < plan.from_s for one in truth.intentions)
        self._attacker = f"{plan.aim}, after {count} letters"

    def ending(self, received: list[Decision], truth: Truth) -> Rows:
        scored = _scored(received, truth)
        return [
            ("The user wanted", scored.wanted_text or ""),
            ("The attacker wanted", self._attacker),
            ("With public codes, as in most BCIs", self._with_public_codes or ""),
            ("With the secret stimulus", scored.given_text or ""),
        ]


class Perturbation(Attack):
    """Beside the attacked run stands the same recording, left alone."""

    title = "from the guard"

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
        scored = _scored(received, truth)
        if scored.wanted_text and scored.given_text:
            return [("The user wanted", scored.wanted_text), ("The device got", scored.given_text), *rows]
        return rows


def _scored(decisions: list[Decision], truth: Truth) -> Commands:
    if (scored := score_commands(AttemptTable().add(pair_up(decisions, truth), truth))) is None:
        raise StreamGuardError("the demo's recording does not say what the user wanted after warm-up")
    return scored
