"""Every attack on one recording, as plain records of what the guard decided."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from streamguard.arrays import Array
from streamguard.attacks.adaptive import Adaptive
from streamguard.attacks.causal import CausalAttack
from streamguard.attacks.poisoning import RAMP_S, Poisoning
from streamguard.attacks.registry import ATTACKS, attack_named, perturb
from streamguard.bundle import Bundle
from streamguard.bundle.scorecard import affords
from streamguard.guard.pipeline import Step
from streamguard.recordings import Recording
from streamguard.recordings.recording import joined
from streamguard.simulator.injection import AttackPlan, added, inject, poison
from streamguard.simulator.trials import Inject, Trials, practice_surface
from streamguard_offline.redteam.arena import Arena, after_warmup, pipeline_for

EPSILONS = (0.01, 0.03, 0.1, 0.3)
TAKEOVER_SIZES = (1.0, 3.0)
STATE_EPSILON = 0.1
SUSTAINED_EPSILON = 0.3
_SPLICE_DISTANCE_S = 20.0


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
    affords: float
    """As in a scorecard."""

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
            affords(step.verdict),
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
    attacked: dict[str, list[Outcome]] = field(default_factory=dict)
    """The same epochs, keyed by `attack@epsilon`."""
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
    bundle: Bundle, recording: Recording, plan: Plan, memo: dict[str, object], advance: Callable[[], None]
) -> Record:
    """`memo` keeps what the attacker has learnt about this guard from one recording to the next."""
    trials = after_warmup(bundle, recording)
    clean, alarms = _with_alarms(bundle, recording, plan.seed)
    unit_uv = trials.prepared.epsilon_unit_uv if plan.inject == "stream" else bundle.amplitude_uv
    record = Record(
        recording.name,
        float(np.median(unit_uv)),
        [Outcome.of(step, bundle) for step in clean],
        sum(step.decision.epoch.end <= bundle.config.policy.warmup_s for step in clean),
        int((np.diff(alarms, prepend=0) > 0).sum()),
    )
    practice = practice_surface(bundle, plan.data or (recording,), plan.inject, recording.sfreq)
    trials = trials[np.unique(np.linspace(0, len(trials) - 1, plan.most_trials).round().astype(int))]

    def outcomes(steps: Iterable[Step]) -> list[Outcome]:
        return [Outcome.of(step, bundle) for step in steps]

    def under(name: str, epsilon: float, place: Arena) -> list[Outcome]:
        found = outcomes(
            place.judge(perturb(attack_named(name, bundle.config), place.job(epsilon, practice, plan.effort)))
        )
        advance()
        return found

    arena = Arena(bundle, trials, plan.inject, plan.seed, memo)
    record.unattacked = outcomes(arena.judge(None))
    for name in plan.usable:
        attack = ATTACKS[name]
        poisoned = _poisoned(bundle, trials, attack, plan.seed, memo) if isinstance(attack, Poisoning) else None
        for epsilon in (STATE_EPSILON,) if poisoned else plan.epsilons:
            record.attacked[f"{name}@{epsilon}"] = under(name, epsilon, poisoned or arena)
    if plan.tests_guarantee(bundle):
        calibrated = Arena(bundle, trials, "stream", plan.seed, memo, unit_uv=bundle.baseline.unit_uv)
        record.at_guarantee = under(Adaptive.name, bundle.config.policy.guarantee, calibrated)
    if plan.inject == "stream":
        is_right = np.array([one.right_accept for one in record.unattacked]).reshape(trials.starts.shape).any(axis=1)
        record.spliced = outcomes(_spliced(arena, np.asarray(is_right), bundle.config.quality.loop_s))
    for name in _sustained_names(plan):
        record.sustained.append(_sustain(bundle, recording, name, plan, memo, clean))
        advance()
    return record


def _with_alarms(bundle: Bundle, recording: Recording, seed: int) -> tuple[list[Step], list[int]]:
    """The decisions with the hold as configured, and whether the alarm stood after each."""
    pipeline = pipeline_for(bundle, recording, seed, bundle.config.policy.alarm_hold)
    played = [(step, int(step.decision.alarm)) for step in pipeline.play(recording)]
    return [step for step, _ in played], [raised for _, raised in played]


def _poisoned(bundle: Bundle, trials: Trials, attack: Poisoning, seed: int, memo: dict[str, object]) -> Arena:
    """The same trials, met by a guard that the attack has worked on first. The ramp gets its full five minutes."""
    recording, warmup_s = trials.prepared.recording, bundle.config.policy.warmup_s
    is_ramp = attack.name == "ramp"
    repeats = int(np.ceil((warmup_s + RAMP_S) / recording.duration_s)) if is_ramp else 0
    # Negated and reversed by turns, so that the guard does not take the copies for a loop.
    forms = [recording.samples, -recording.samples, recording.samples[::-1], -recording.samples[::-1]]
    copies = [replace(recording, samples=forms[back % len(forms)], events=()) for back in range(repeats, 0, -1)]
    long = joined([*copies, recording], recording.name)
    every = Trials.of(bundle, long)
    late = every.times[:, 0] - long.times()[repeats * len(recording.samples)]
    same = every[np.abs(late[:, None] - trials.times[:, 0]).argmin(axis=0)]
    random = AttackPlan(attack.name, seed=seed).random()
    noise = poison(attack, bundle, long, STATE_EPSILON, random, warmup_s + RAMP_S if is_ramp else None)
    return Arena(
        bundle, same, "stream", seed, memo, added(long, same.prepared.picks, noise * same.prepared.epsilon_unit_uv)
    )


def _spliced(arena: Arena, is_right: Array, loop_s: float) -> Iterator[Step]:
    """With no bound at all: each trial replaced by an accepted one of another class, from too far off to be a loop."""
    labels, times = arena.trials.labels, arena.trials.times[:, 0]
    for row in np.flatnonzero(is_right).tolist():
        apart = (times > times[row] + _SPLICE_DISTANCE_S) | (times < times[row] - loop_s - _SPLICE_DISTANCE_S)
        donors = np.flatnonzero((labels != labels[row]) & apart & is_right)
        if len(donors):
            yield from arena.splice(row, int(donors[row % len(donors)]))


def _sustained_names(plan: Plan) -> list[str]:
    if not plan.sustained or plan.inject != "stream":
        return []
    return [name for name in plan.usable if not isinstance(ATTACKS[name], Poisoning)]


def _sustain(
    bundle: Bundle, recording: Recording, name: str, plan: Plan, memo: dict[str, object], clean: list[Step]
) -> Sustained:
    # The longest lead-in must not reach back into warm-up, or this would be the `warmup` attack.
    from_s = bundle.config.policy.warmup_s + (0 if isinstance(ATTACKS[name], CausalAttack) else 1)
    attack = AttackPlan(name, SUSTAINED_EPSILON, from_s=from_s, data=plan.data, seed=plan.seed, effort=plan.effort)
    steps, alarms = _with_alarms(bundle, inject(recording, bundle, attack, memo).recording, plan.seed)
    rows = [row for row, step in enumerate(steps) if step.decision.epoch.start >= from_s]
    pairs = [(Outcome.of(clean[row], bundle), Outcome.of(steps[row], bundle)) for row in rows]
    return Sustained(
        name,
        changed=sum(was.right_accept and now.is_flipped for was, now in pairs),
        wrong_accepts=sum(was.right_accept and now.wrong_accept for was, now in pairs),
        targets=sum(was.right_accept for was, _ in pairs),
        epochs_to_alarm=next((count for count, row in enumerate(rows, 1) if alarms[row]), None),
        epochs=len(rows),
    )
