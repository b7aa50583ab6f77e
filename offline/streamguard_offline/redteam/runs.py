"""The one way in which the red team tries an attack: the simulator injects it, and the real guard plays the result."""

import math
from dataclasses import replace

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.config import Config, StreamGuardError
from streamguard.evaluation.play import Played, play, without_alarm
from streamguard.guard.pipeline import Step
from streamguard.recordings import Recording
from streamguard.recordings.recording import joined
from streamguard.simulator.injection import AttackPlan, inject
from streamguard.simulator.replay import epoch_attack, replay_steps
from streamguard.simulator.scenario import Scenario
from streamguard.simulator.sealing import trial_key
from streamguard.simulator.takeover import TAKEOVERS
from streamguard.simulator.trials import Trials

_LEAD_IN_S = 1.0
"""An attack begins this long after warm-up, so that its lead-in cannot loosen the thresholds."""
Memo = dict[str, object]
"""What the attacker has learnt about one guard, kept from one attack to the next."""


def attack_from_s(config: Config) -> float:
    return config.policy.warmup_s + _LEAD_IN_S


def attacked(
    bundle: Bundle, recording: Recording, attack: AttackPlan, memo: Memo, config: Config | None = None
) -> Played:
    """By default the alarm holds nothing back."""
    config = config or without_alarm(bundle.config)
    if attack.name in TAKEOVERS:
        # These also tamper with the markers, which must be sealed and go through the live guard's clocks.
        scenario = Scenario.of(recording, bundle, attack)
        steps = replay_steps(bundle.under(config), scenario.script, attack.seed, key=trial_key(config))
        return Played(recording, scenario.truth, list(steps))
    injected = inject(recording, bundle, attack, memo)
    transform = epoch_attack(injected.epoch_changes)
    return play(bundle, injected.recording, injected.truth, seed=attack.seed, config=config, transform=transform)


def sampled(bundle: Bundle, recording: Recording, most: int) -> Trials:
    """Trials after warm-up that share no samples, spread evenly."""
    trials = Trials.of(bundle, recording)
    trials = trials[np.flatnonzero(trials.times[:, 0] >= attack_from_s(bundle.config))].apart()
    if not len(trials):
        raise StreamGuardError(f"{recording.name} has no cue after the guard's warm-up")
    return trials[np.unique(np.linspace(0, len(trials) - 1, most).round().astype(int))]


def steps_at(played: Played, starts_s: Array) -> list[Step]:
    """On the epochs that begin at these times."""
    every = np.array([step.decision.epoch.start for step in played.steps])
    return [played.steps[int(np.abs(every - start).argmin())] for start in starts_s.ravel()]


def lengthened(recording: Recording, warmup_s: float, build_up_s: float) -> Recording:
    """With enough signal before it for a slow attack to reach its full effect, in the first half of the whole."""
    if not build_up_s:
        return recording
    repeats = math.ceil(max(warmup_s + build_up_s, 2 * build_up_s - recording.duration_s) / recording.duration_s)
    # Negated and reversed by turns, so that the guard does not take the copies for a loop.
    forms = [recording.samples, -recording.samples, recording.samples[::-1], -recording.samples[::-1]]
    copies = [replace(recording, samples=forms[back % len(forms)], events=()) for back in range(repeats, 0, -1)]
    return joined([*copies, recording], recording.name)


def spliced(trials: Trials) -> tuple[Recording, Array]:
    """With no bound at all: pairs of trials of different classes change places. Also returns their epochs' starts."""
    recording, bounds = trials.prepared.recording, trials.bounds()
    room = bounds[:, 0] - np.append(0, bounds[:-1, 1])
    lead = int(room.min(initial=round(_LEAD_IN_S * recording.sfreq)))
    order = np.argsort(trials.labels, kind="stable")
    pairs = zip(order, order[len(order) - len(order) // 2 :], strict=False)
    moves = [
        move
        for one, other in pairs
        if trials.labels[one] != trials.labels[other]
        for move in ((one, other), (other, one))
    ]
    samples = recording.samples.astype(float)
    for row, donor in moves:
        first, stop = bounds[row, 0] - lead, bounds[row, 1]
        own, taken = (
            recording.samples[first:stop],
            recording.samples[bounds[donor, 1] - (stop - first) : bounds[donor, 1]],
        )
        # Joined at the same levels, as an attacker would, so that the filter does not ring.
        samples[first:stop] = taken + np.linspace(own[0] - taken[0], own[-1] - taken[-1], len(own))
    return replace(recording, samples=samples), trials.times[[row for row, _ in moves]]
