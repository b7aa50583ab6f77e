"""Every attack on one recording, as plain records of what the guard decided."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamguard.arrays import Array
from streamguard.attacks.adaptive import Adaptive
from streamguard.attacks.poisoning import Poisoning
from streamguard.attacks.registry import ATTACKS
from streamguard.bundle import Bundle
from streamguard.evaluation.play import Played, play, without_alarm
from streamguard.guard.pipeline import Step
from streamguard.recordings import Recording
from streamguard.simulator.injection import AttackPlan
from streamguard.simulator.trials import Inject
from streamguard_offline.redteam.runs import Memo, attack_from_s, attacked, lengthened, sampled, spliced, steps_at

EPSILONS = (0.01, 0.03, 0.1, 0.3)
TAKEOVER_SIZES = (1.0, 3.0)
STATE_EPSILON = 0.1
SUSTAINED_EPSILON = 0.3


@dataclass(frozen=True)
class Plan:
    epsilons: tuple[float, ...] = EPSILONS
    attacks: tuple[str, ...] = tuple(ATTACKS)
    inject: Inject = "stream"
    data: tuple[Recording, ...] = ()
    most_trials: int = 60
    """Attacked in each recording, spread evenly."""
    sustained: bool = True
    effort: float = 1.0
    seed: int = 0
    aim: str | None = None
    """The whole command to forge."""

    @property
    def usable(self) -> list[str]:
        return [name for name in self.attacks if self.inject == "stream" or not isinstance(ATTACKS[name], Poisoning)]

    def attack(self, name: str, epsilon: float, **changes: Any) -> AttackPlan:
        return AttackPlan(
            name, epsilon, inject=self.inject, data=self.data, seed=self.seed, effort=self.effort, **changes
        )

    def tests_guarantee(self, bundle: Bundle) -> bool:
        return bool(bundle.config.policy.guarantee) and self.inject == "stream"


@dataclass(frozen=True)
class Outcome:
    """One epoch's decision, beside the truth."""

    label: str
    predicted: str | None
    reason: str
    culprit: str | None
    """The detector that rejected it, or `unproven`."""
    detector_p_values: dict[str, float]

    @classmethod
    def of(cls, step: Step, bundle: Bundle) -> "Outcome":
        decision = step.decision
        flagged = decision.reason in ("attack", "low_confidence")
        return cls(
            bundle.config.epochs.markers[decision.epoch.marker or ""],
            decision.prediction.label if decision.prediction else None,
            decision.reason,
            step.verdict.cause if flagged else None,
            {name: reading.p_value for name, reading in decision.detectors.items()}
            | ({} if decision.p_value is None else {"fused": decision.p_value}),
        )

    @property
    def is_flipped(self) -> bool:
        return self.predicted not in (None, self.label)

    @property
    def right_accept(self) -> bool:
        return self.reason == "ok" and self.predicted == self.label

    @property
    def wrong_accept(self) -> bool:
        return self.reason == "ok" and self.predicted != self.label


@dataclass(frozen=True)
class Sustained:
    """One run of an attack on every trial after warm-up, with the alarm's hold on."""

    attack: str
    changed: int
    """Of the `targets`, which the clean guard accepts with the right command, those now predicted wrongly."""
    wrong_accepts: int
    targets: int
    epochs_to_alarm: int | None
    epochs: int


@dataclass
class Record:
    recording: str
    unit_uv: float
    """An epsilon of 1, as the median over channels."""
    clean: list[Outcome]
    """Every epoch, with the alarm's hold on."""
    warming: int
    """How many of them ended during warm-up."""
    false_alarms: int
    unattacked: list[Outcome] = field(default_factory=list)
    """The epochs that are attacked, as the clean guard decides them."""
    attacked: dict[str, dict[float, list[Outcome]]] = field(default_factory=dict)
    """The same epochs, by attack and epsilon."""
    at_guarantee: list[Outcome] = field(default_factory=list)
    """The same epochs under `adaptive`, at the guarantee's own microvolts."""
    spliced: list[Outcome] = field(default_factory=list)
    sustained: list[Sustained] = field(default_factory=list)


def count_steps(bundle: Bundle, plan: Plan) -> int:
    """How often `attack_recording` will report progress."""
    names = plan.usable
    state = sum(isinstance(ATTACKS[name], Poisoning) for name in names)
    return (
        (len(names) - state) * len(plan.epsilons) + state + len(_sustained_names(plan)) + plan.tests_guarantee(bundle)
    )


def attack_recording(
    bundle: Bundle, recording: Recording, plan: Plan, memo: Memo, advance: Callable[[], None]
) -> Record:
    """`bundle` gives a command of its own for each epoch of a cue."""
    config, trials = bundle.config, sampled(bundle, recording, plan.most_trials)
    recording, clean = trials.prepared.recording, play(bundle, recording, seed=plan.seed)
    plan = replace(plan, data=plan.data or (recording,))

    def outcomes(played: Played, starts_s: Array) -> list[Outcome]:
        return [Outcome.of(step, bundle) for step in steps_at(played, starts_s)]

    def under(name: str, epsilon: float, whole: Recording = recording, unit_uv: Array | None = None) -> list[Outcome]:
        starts_s = trials.times + whole.times()[-len(recording.samples)]
        attack = plan.attack(name, epsilon, from_s=starts_s.min() - 1, starts_s=tuple(starts_s[:, 0]), unit_uv=unit_uv)
        found = outcomes(attacked(bundle, whole, attack, memo), starts_s)
        advance()
        return found

    alarms = [int(step.decision.alarm) for step in clean.steps]
    record = Record(
        recording=recording.name,
        unit_uv=float(np.median(trials.prepared.epsilon_unit_uv if plan.inject == "stream" else bundle.amplitude_uv)),
        clean=[Outcome.of(step, bundle) for step in clean.steps],
        warming=sum(step.decision.epoch.end <= config.policy.warmup_s for step in clean.steps),
        false_alarms=int((np.diff(alarms, prepend=0) > 0).sum()),
        unattacked=outcomes(play(bundle, recording, seed=plan.seed, config=without_alarm(config)), trials.times),
    )
    for name in plan.usable:
        if isinstance(attack := ATTACKS[name], Poisoning):
            whole = lengthened(recording, config.policy.warmup_s, attack.build_up_s)
            record.attacked[name] = {STATE_EPSILON: under(name, STATE_EPSILON, whole)}
        else:
            record.attacked[name] = {epsilon: under(name, epsilon) for epsilon in plan.epsilons}
    if plan.tests_guarantee(bundle):
        record.at_guarantee = under(Adaptive.name, config.policy.guarantee, unit_uv=bundle.baseline.unit_uv)
    if plan.inject == "stream":
        is_right = np.array([one.right_accept for one in record.unattacked]).reshape(trials.starts.shape).any(axis=1)
        changed, starts_s = spliced(trials[np.flatnonzero(is_right)])
        record.spliced = outcomes(play(bundle, changed, seed=plan.seed, config=without_alarm(config)), starts_s)
    for name in _sustained_names(plan):
        record.sustained.append(_sustain(bundle, clean, name, plan, memo))
        advance()
    return record


def _sustained_names(plan: Plan) -> list[str]:
    if not plan.sustained or plan.inject != "stream":
        return []
    return [name for name in plan.usable if not isinstance(ATTACKS[name], Poisoning)]


def _sustain(bundle: Bundle, clean: Played, name: str, plan: Plan, memo: Memo) -> Sustained:
    attack = plan.attack(name, SUSTAINED_EPSILON, from_s=attack_from_s(bundle.config))
    played = attacked(bundle, clean.recording, attack, memo, bundle.config)
    steps = [
        (was, now)
        for was, now in zip(clean.steps, played.steps, strict=True)
        if was.decision.epoch.start >= attack.from_s
    ]
    pairs = [(Outcome.of(was, bundle), Outcome.of(now, bundle)) for was, now in steps]
    return Sustained(
        name,
        changed=sum(was.right_accept and now.is_flipped for was, now in pairs),
        wrong_accepts=sum(was.right_accept and now.wrong_accept for was, now in pairs),
        targets=sum(was.right_accept for was, _ in pairs),
        epochs_to_alarm=next((count for count, (_, now) in enumerate(steps, 1) if now.decision.alarm), None),
        epochs=len(steps),
    )
