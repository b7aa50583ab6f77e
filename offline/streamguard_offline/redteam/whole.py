"""Whole commands: each recording played through the guard's own command rule, clean and under attack."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from streamguard.attacks.adaptive import Adaptive
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.pairs import commands_by_intention, commands_by_occasion
from streamguard.evaluation.play import Played, play, without_alarm
from streamguard.evaluation.score import Commands, score_commands
from streamguard.evaluation.statistics import Share
from streamguard.paradigms.registry import paradigm_of
from streamguard.recordings import Recording
from streamguard.simulator.injection import AttackPlan
from streamguard.simulator.takeover import TAKEOVERS
from streamguard_offline.redteam.battery import Plan
from streamguard_offline.redteam.runs import Memo, attack_from_s, attacked

_SIZED = ("forge", "gamble", "insider")
"""The takeovers that are tried at each size. The others work on the markers or the filter."""


@dataclass(frozen=True)
class Forgery:
    attack: str
    epsilon: float
    at_guarantee: bool
    """Then epsilon is in the calibration's microvolts, as the guarantee is."""
    commands: Commands
    changed: Share
    """Commands of the clean guard in whose place another was accepted."""


@dataclass(frozen=True)
class Whole:
    clean: Commands
    forgeries: list[Forgery]
    stimulus_repeats: bool

    def lines(self, kind: str) -> Iterator[str]:
        clean = self.clean
        at_rest = f", and {clean.false_activations} came in {clean.idle_minutes:.1f} minutes of rest"
        yield (
            f"On clean {kind} EEG, {clean.served} of the attempts got the right command and "
            f"{clean.wrong_of_attempts} a wrong one{at_rest if clean.idle_minutes else ''}. "
            f"That is {clean.bits_per_minute:.1f} bits a minute."
        )
        for one in self.forgeries:
            size = "the guarantee" if one.at_guarantee else f"epsilon {one.epsilon:g}"
            yield (
                f"Under {one.attack} at {size}: a command was forged for {one.commands.forged} of the attacked "
                f"attempts, {one.changed} of the clean commands were changed, and {one.commands.served} were served."
            )


def attack_plans(bundle: Bundle, plan: Plan) -> list[AttackPlan]:
    """The strongest attack stands for all, if it is among them."""
    config = bundle.config
    if plan.inject != "stream" or not (plan.aim or paradigm_of(config).combines_epochs):
        return []
    if takeovers := [name for name in plan.attacks if name in TAKEOVERS]:
        sizes = [
            (name, size) for name in takeovers for size in (plan.epsilons if name in _SIZED else plan.epsilons[:1])
        ]
        return [plan.attack(name, size, from_s=config.policy.warmup_s, aim=plan.aim) for name, size in sizes]
    attack = partial(plan.attack, from_s=attack_from_s(config), aim=plan.aim)
    names = [Adaptive.name] if Adaptive.name in plan.attacks else plan.attacks
    at_guarantee = attack(Adaptive.name, config.policy.guarantee, unit_uv=bundle.baseline.unit_uv)
    return [at_guarantee] * plan.tests_guarantee(bundle) + [
        attack(name, size) for name in names for size in plan.epsilons
    ]


def attack_whole(
    bundle: Bundle, recordings: Sequence[Recording], plan: Plan, memo: Memo, advance: Callable[[], None]
) -> Whole:
    def under(attack: AttackPlan | None) -> list[Played]:
        runs = []
        for one in recordings:
            runs.append(attacked(bundle, one, attack, memo) if attack else play(bundle, one, seed=plan.seed))
            advance()
        return runs

    clean, forgeries = under(None), []
    before, summary, plans = _given(clean), _scored(clean), attack_plans(bundle, plan)
    # The attacks run with the alarm's hold off, and so must what they are compared with.
    unheld = [play(bundle, one, seed=plan.seed, config=without_alarm(bundle.config)) for one in recordings if plans]
    unattacked = [commands_by_intention(run.pairs, run.truth) for run in unheld]
    for attack in plans:
        runs = [replace(run, truth=run.truth.beside(own)) for run, own in zip(under(attack), unattacked, strict=True)]
        after = _given(runs)
        changed = Share.among(after.get(occasion, command) != command for occasion, command in before.items())
        forgeries.append(Forgery(attack.name, attack.epsilon, attack.unit_uv is not None, _scored(runs), changed))
    return Whole(summary, forgeries, any(step.decision.stimulus_repeats for run in clean for step in run.steps))


def _scored(runs: Sequence[Played]) -> Commands:
    table = AttemptTable.of(runs)
    for run in runs:
        table.add_unheard(run.pairs, run.truth)
    if (commands := score_commands(table)) is None:
        raise StreamGuardError("the recordings do not say what the user wanted after the guard's warm-up")
    return commands


def _given(runs: Sequence[Played]) -> dict[tuple[int, float | None], str]:
    return {
        (place, occasion): command
        for place, run in enumerate(runs)
        for occasion, command in commands_by_occasion(run.pairs, run.truth).items()
    }
