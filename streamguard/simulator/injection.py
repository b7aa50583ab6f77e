"""Putting an attack into a recording."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import Array
from streamguard.attacks.causal import CausalAttack, Waveform
from streamguard.attacks.gate import Gate
from streamguard.attacks.goals import Goal
from streamguard.attacks.job import Attack, Job, enforce
from streamguard.attacks.poisoning import Poisoning
from streamguard.attacks.registry import attack_named, perturb
from streamguard.attacks.stand_in import knowledge_of
from streamguard.attacks.surface import EpochSurface, StreamSurface
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.evaluation.truth import TrueAttack, Truth
from streamguard.preprocessing.path.standardiser import robust_sd
from streamguard.preprocessing.recorded.prepared import attack_band
from streamguard.recordings import Recording
from streamguard.simulator.forgeries import forgeries_on
from streamguard.simulator.takeover import TAKEOVERS, Forger
from streamguard.simulator.trials import Inject, Trials, practice_surface

Batches = list[tuple[Trials, Goal | None]]
"""Trials of one shape, and the goal that they share."""


@dataclass(frozen=True)
class AttackPlan:
    name: str
    epsilon: float = 0.1
    fraction: float = 1.0
    """Of the trials, chosen at random."""
    inject: Inject = "stream"
    from_s: float = 0.0
    data: tuple[Recording, ...] = ()
    seed: int = 0
    effort: float = 1.0
    unit_uv: Array | None = None
    """An epsilon of 1 at the stream; by default the attacked recording's own."""
    starts_s: tuple[float, ...] | None = None
    """Of the trials that may be attacked. By default all."""
    aim: str | None = None
    """A command to forge. A guard with a command rule is attacked by whole commands even without one."""

    def __post_init__(self) -> None:
        if self.name not in TAKEOVERS:
            attack_named(self.name)
        if not 0 <= self.epsilon < math.inf:
            raise StreamGuardError(f"--epsilon is {self.epsilon}; expected a finite number, 0 or more")
        if not 0 <= self.fraction <= 1:
            raise StreamGuardError(f"--fraction is {self.fraction}; expected 0 to 1")

    def random(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed % 2**63)


@dataclass(frozen=True)
class Injected:
    recording: Recording
    """With any stream perturbation added."""
    truth: Truth
    epoch_changes: dict[int, Array] = field(default_factory=dict)
    """What an `epoch` attack adds to the classifier's input, by the epoch's first sample."""


def inject(
    recording: Recording, bundle: Bundle | None, plan: AttackPlan | None, memo: dict[str, object] | None = None
) -> Injected:
    if bundle is None:
        return _without_bundle(recording, plan)
    trials = Trials.of(bundle, recording)
    if plan is None:
        return Injected(recording, _trials_truth(trials, None, set(), None))
    if plan.name in TAKEOVERS:
        return _taken_over(bundle, trials, plan)
    if bundle.config.commands.secret:
        raise StreamGuardError(f"{plan.name} would be told the secret; attack this guard with {', '.join(TAKEOVERS)}")
    attack, random = attack_named(plan.name, bundle.config), plan.random()
    from_s = plan.from_s
    if isinstance(attack, Poisoning):
        if plan.inject == "epoch":
            raise StreamGuardError(f"{plan.name} poisons the stream's state, so it needs --inject stream")
        from_s = max(from_s, attack.strikes_from_s(bundle.config, recording.duration_s))
    is_whole = plan.inject == "stream" and bool(plan.aim or trials.paradigm.combines_epochs)
    if plan.aim and not is_whole:
        raise StreamGuardError("--aim forges a whole command in the raw samples, so it needs --inject stream")
    attempts = forgeries_on(bundle, trials, plan.aim) if is_whole else []
    begins = np.array([one.trials.times[0, 0] for one in attempts]) if is_whole else trials.times[:, 0]
    is_open = begins >= from_s
    if plan.starts_s is not None:
        is_open &= np.isclose(begins[:, None], plan.starts_s, rtol=0, atol=1e-6).any(axis=1)
    rows = _chosen(is_open, plan.fraction, random)
    practice = practice_surface(bundle, plan.data, plan.inject, recording.sfreq)
    memo = {} if memo is None else memo
    bundle, surface = knowledge_of(bundle, trials.prepared, memo).bundle, trials[np.arange(1)].surface(plan.inject)
    job = Job(surface, bundle.panel.classifier, plan.epsilon, random, None, practice, plan.effort, memo)
    if plan.inject == "epoch":
        return _at_epochs(bundle, trials, trials[rows], attack, job, plan)
    batches = (
        [(attempts[row].trials.as_one(), attempts[row].goal) for row in rows] if is_whole else [(trials[rows], None)]
    )
    return _at_stream(bundle, trials, [batch for batch in batches if len(batch[0])], attack, job, plan)


def _chosen(is_open: Array, fraction: float, random: torch.Generator) -> Array:
    open_rows = np.flatnonzero(is_open)
    order = torch.randperm(len(open_rows), generator=random).numpy()
    return np.sort(open_rows[order[: round(fraction * len(open_rows))]])


def _taken_over(bundle: Bundle, trials: Trials, plan: AttackPlan) -> Injected:
    if plan.inject != "stream":
        raise StreamGuardError(f"{plan.name} writes the raw samples, so it needs --inject stream")
    recording, epochs = trials.prepared.recording, bundle.config.epochs
    practice = [Trials.of(bundle, one) for one in plan.data]
    forger = Forger(bundle, trials, TAKEOVERS[plan.name], plan.epsilon, plan.seed, practice)
    attempts = trials.labelled().intentions
    begins = trials.times[[one.rows[0] for one in attempts], 0]
    chosen = [attempts[row] for row in _chosen(begins >= plan.from_s, plan.fraction, plan.random())]
    for attempt in chosen:
        forger.take_over(attempt, plan.aim)
    # From just before the first cue, so as to hold its start marker, to the last cue.
    cue_times = trials.times[:, 0] - epochs.offsets_s[0]
    slack_s = epochs.cue_gap_s / 2
    spans = [(cue_times[one.rows[0]] - slack_s, cue_times[one.rows[-1]] + slack_s) for one in chosen]
    described = _described(plan, bundle.config.signal.channels, trials.prepared.epsilon_unit_uv, spans)
    attacked = {int(trials.starts[row, 0]) for one in chosen for row in one.rows}
    return Injected(replace(recording, samples=forger.samples), _trials_truth(trials, described, attacked, None))


def _at_epochs(bundle: Bundle, trials: Trials, chosen: Trials, attack: Attack, job: Job, plan: AttackPlan) -> Injected:
    prepared, changes = trials.prepared, {}
    if len(chosen):
        surface, starts = chosen.surface("epoch"), chosen.starts.reshape(-1, 1)
        assert isinstance(surface, EpochSurface)
        change = perturb(attack, replace(job, surface=surface, gate=Gate.through(bundle, prepared.recording)(starts)))
        changes = dict(zip(starts.ravel().tolist(), (change * surface.unit).numpy(), strict=True))
    length_s = bundle.config.epochs.length_s
    spans = [(start, start + length_s) for start in chosen.times.ravel().tolist()]
    described = _described(plan, bundle.config.signal.channels, prepared.amplitude_uv, spans)
    truth = _trials_truth(trials, described, set(changes), None)
    return Injected(prepared.recording, truth, changes)


def _at_stream(
    bundle: Bundle, trials: Trials, batches: Batches, attack: Attack, job: Job, plan: AttackPlan
) -> Injected:
    prepared = trials.prepared
    recording, unit_uv = prepared.recording, prepared.epsilon_unit_uv if plan.unit_uv is None else plan.unit_uv
    change, attacked = np.zeros((len(recording.samples), len(unit_uv))), set()
    if isinstance(attack, CausalAttack):
        if plan.aim and not trials.paradigm.classes_are_commands:
            raise StreamGuardError(
                f"{plan.name} does not follow the flashes, so it cannot aim at an item; try adaptive"
            )
        practice = job.practice or practice_surface(bundle, (recording,), "stream", recording.sfreq)
        waveform = attack.waveform(
            replace(job, practice=practice, goal=batches[0][1] if plan.aim and batches else None)
        )
        bounds = [pair for chosen, _ in batches for pair in chosen.bounds()]
        playing = recording.times() >= plan.from_s if plan.fraction == 1 else _covered(bounds, len(change))
        change[playing] = _played(waveform, prepared.attack_band / unit_uv, plan.epsilon)[playing]
        attacked = {start for chosen, _ in batches for start in chosen.starts.ravel().tolist()}
    else:
        if isinstance(attack, Poisoning):
            change = poison(attack, bundle, recording, plan.epsilon, job.random)
        gate_at = Gate.through(bundle, added(recording, prepared.picks, change * unit_uv))
        ends = np.append(0, trials.bounds()[:, 1])
        for chosen, goal in ((chosen.apart(), goal) for chosen, goal in batches):
            # A lead-in stays clear of the trial before, attacked or not, where the spacing allows.
            earliest = ends[np.searchsorted(ends, chosen.bounds()[:, 0], "right") - 1]
            surface = chosen.surface("stream", earliest, unit_uv)
            assert isinstance(surface, StreamSurface)
            found = perturb(attack, replace(job, surface=surface, gate=gate_at(chosen.starts), goal=goal))
            for first, allowed, values in zip(surface.firsts, surface.unit_uv[:, 0] > 0, found, strict=True):
                change[first.item() + allowed.nonzero()[:, 0].numpy()] = values[:, allowed].T.numpy()
            attacked |= set(chosen.starts.ravel().tolist())
    touched = np.abs(change).max(axis=1) > 0
    described = _described(plan, bundle.config.signal.channels, unit_uv, _spans(recording, touched))
    return Injected(
        added(recording, prepared.picks, change * unit_uv), _trials_truth(trials, described, attacked, touched)
    )


def poison(attack: Poisoning, bundle: Bundle, recording: Recording, epsilon: float, random: torch.Generator) -> Array:
    """(n, channels): the noise that moves the guard's thresholds, in units of epsilon."""
    strikes_from_s = attack.strikes_from_s(bundle.config, recording.duration_s)
    envelope = attack.envelope(recording.times(), bundle.config, strikes_from_s)
    noise = attack.background(envelope, len(bundle.amplitude_uv), recording.sfreq, random)
    return enforce(epsilon * noise, epsilon).T.numpy().astype(float)


def added(recording: Recording, picks: Array, change_uv: Array) -> Recording:
    samples = recording.samples.astype(float)
    samples[:, picks] += change_uv
    return replace(recording, samples=samples)


def _without_bundle(recording: Recording, plan: AttackPlan | None) -> Injected:
    if plan is None:
        return Injected(recording, _truth(recording, None))
    if plan.name in TAKEOVERS:
        raise StreamGuardError(f"the {plan.name} attack needs the guard's model; give it with --bundle")
    if plan.aim:
        raise StreamGuardError("--aim names one of a guard's commands; give the guard with --bundle")
    attack, random = attack_named(plan.name), plan.random()
    waveform = attack.blind(recording.sfreq, random) if isinstance(attack, CausalAttack) else None
    if waveform is None:
        raise StreamGuardError(f"the {plan.name} attack needs the guard's model; give it with --bundle")
    times, band = recording.times(), attack_band(recording.samples, recording.sfreq)
    # With no bundle to define trials, a trial runs from each event to the next.
    trial = np.searchsorted([event.sample for event in recording.events], np.arange(len(times)), "right")
    count = len(recording.events) + 1
    chosen = torch.randperm(count, generator=random).numpy()[: round(plan.fraction * count)]
    playing, unit_uv = np.isin(trial, chosen) & (times >= plan.from_s), robust_sd(band)
    change = _played(waveform, band, plan.epsilon) * playing[:, None] * unit_uv
    described = _described(plan, recording.channels, unit_uv, _spans(recording, playing))
    return Injected(added(recording, np.arange(len(unit_uv)), change), _truth(recording, described))


def _played(waveform: Waveform, signal: Array, epsilon: float) -> Array:
    whole: Tensor = waveform(torch.zeros(1, dtype=torch.long), torch.tensor(signal.T[None]).float())
    return enforce(epsilon * whole[0], epsilon).T.numpy()


def _covered(bounds: list[Array], count: int) -> Array:
    covered = np.zeros(count, bool)
    for first, stop in bounds:
        covered[first:stop] = True
    return covered


def _spans(recording: Recording, touched: Array) -> list[tuple[float, float]]:
    """Stretches with a perturbation; pauses under a second, as between pulses, are part of them."""
    times = recording.times()[touched]
    runs = np.split(times, np.flatnonzero(np.diff(times) > 1) + 1) if len(times) else []
    return [(float(run[0]), float(run[-1]) + 1 / recording.sfreq) for run in runs]


def _described(
    plan: AttackPlan, channels: tuple[str, ...], unit_uv: Array, spans: list[tuple[float, float]]
) -> TrueAttack:
    bound_uv = dict(zip(channels, (plan.epsilon * unit_uv).tolist(), strict=True))
    return TrueAttack(
        name=plan.name, inject=plan.inject, epsilon=plan.epsilon, bound_uv=bound_uv, spans=spans, aim=plan.aim
    )


def _trials_truth(trials: Trials, attack: TrueAttack | None, attacked: set[int], touched: Array | None) -> Truth:
    prepared = trials.prepared
    config, resampler = prepared.config, prepared.resampler
    settle = round(config.signal.settle_s * prepared.recording.sfreq)
    truth = Truth.of(trials.paradigm.labelled(prepared.recording, trials.labelled().cues), config, trials.times)
    epochs = []
    for epoch, start in zip(truth.epochs, trials.starts.ravel().tolist(), strict=True):
        reach = slice(max(resampler.to_input(start) - settle, 0), resampler.needed(start + prepared.n_times))
        is_reached = start not in attacked and touched is not None and bool(touched[reach].any())
        epochs.append(epoch.model_copy(update={"attacked": start in attacked, "contaminated": is_reached}))
    return truth.model_copy(update={"epochs": epochs, "attack": attack})


def _truth(recording: Recording, attack: TrueAttack | None) -> Truth:
    return Truth(recording=Path(recording.name).name, synthetic=recording.synthetic, attack=attack)
