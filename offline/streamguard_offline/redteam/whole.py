"""Whole commands: each recording played through the guard's own command rule, clean and under attack."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from streamguard.attacks.adaptive import Adaptive
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.evaluation.pairs import Pair, commands_by_occasion, pair_up
from streamguard.evaluation.score import Commands, score_commands
from streamguard.evaluation.statistics import Share
from streamguard.evaluation.truth import Truth
from streamguard.recordings import Recording
from streamguard.simulator.injection import AttackPlan, inject
from streamguard.simulator.replay import replay
from streamguard.simulator.scenario import Scenario
from streamguard.simulator.sealing import trial_key
from streamguard.simulator.takeover import TAKEOVERS
from streamguard_offline.redteam.arena import pipeline_for
from streamguard_offline.redteam.battery import Plan

_SIZED = ("forge", "gamble", "insider")
"""The takeovers that are tried at each size. The others work on the markers or the filter."""
Run = tuple[list[Pair], Truth]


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
    if plan.inject != "stream" or not (plan.aim or bundle.config.commands.has_rule):
        return []
    if takeovers := [name for name in plan.attacks if name in TAKEOVERS]:
        from_s = bundle.config.policy.warmup_s
        return [
            AttackPlan(name, size, from_s=from_s, data=plan.data, seed=plan.seed, aim=plan.aim)
            for name in takeovers
            for size in (plan.epsilons if name in _SIZED else plan.epsilons[:1])
        ]
    names = [Adaptive.name] if Adaptive.name in plan.attacks else plan.attacks
    sizes = [(name, epsilon, None) for name in names for epsilon in plan.epsilons]
    at_guarantee = (Adaptive.name, bundle.config.policy.guarantee, bundle.baseline.unit_uv)
    proven = [at_guarantee] if plan.tests_guarantee(bundle) else []
    # As in a sustained run, the lead-in stays clear of warm-up.
    from_s = bundle.config.policy.warmup_s + 1
    return [
        AttackPlan(name, epsilon, 1.0, "stream", from_s, plan.data, plan.seed, plan.effort, unit_uv, plan.aim)
        for name, epsilon, unit_uv in [*proven, *sizes]
    ]


def played(
    bundle: Bundle,
    recording: Recording,
    attack: AttackPlan | None = None,
    memo: dict[str, object] | None = None,
    seed: int = 0,
) -> Run:
    """With the alarm's hold off under attack, since an attacker may try once and not at every chance."""
    if attack and attack.name in TAKEOVERS:
        scenario = Scenario.of(recording, bundle, attack)
        key = trial_key(bundle.config)
        decisions = replay(bundle.run_with(policy={"alarm_hold": False}), scenario.script, seed, key=key)
        return pair_up(list(decisions), scenario.truth), scenario.truth
    injected = inject(recording, bundle, attack, memo)
    pipeline = pipeline_for(bundle, recording, seed, holds=attack is None and bundle.config.policy.alarm_hold)
    return pair_up([step.decision for step in pipeline.play(injected.recording)], injected.truth), injected.truth


def attack_whole(
    bundle: Bundle, recordings: Sequence[Recording], plan: Plan, memo: dict[str, object], advance: Callable[[], None]
) -> Whole:
    def under(attack: AttackPlan | None) -> list[Run]:
        runs = []
        for recording in recordings:
            runs.append(played(bundle, recording, attack, memo, plan.seed))
            advance()
        return runs

    def scored(runs: list[Run]) -> Commands:
        if (commands := score_commands(runs, is_whole=True)) is None:
            raise StreamGuardError("the recordings do not say what the user wanted after the guard's warm-up")
        return commands

    clean, forgeries = under(None), []
    before, summary = _given(clean), scored(clean)
    for attack in attack_plans(bundle, plan):
        after = _given(runs := under(attack))
        changed = Share.among(after.get(occasion, command) != command for occasion, command in before.items())
        forgeries.append(Forgery(attack.name, attack.epsilon, attack.unit_uv is not None, scored(runs), changed))
    return Whole(summary, forgeries)


def _given(runs: list[Run]) -> dict[tuple[int, float | None], str]:
    return {(at, key): command for at, run in enumerate(runs) for key, command in commands_by_occasion(*run).items()}
