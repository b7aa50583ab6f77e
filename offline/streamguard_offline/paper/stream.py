"""Table VII, which the paper lacks: each detector against a stream attacker who knows it, beside the proof."""

import hashlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import torch
from pydantic import TypeAdapter

from streamguard.attacks.adaptive import Adaptive
from streamguard.bundle import Bundle
from streamguard.config import Config, StreamGuardError, StreamGuardWarning, revised
from streamguard.config.files import write_atomically
from streamguard.evaluation.play import Played, play, without_alarm
from streamguard.fitting.calibration import calibrate
from streamguard.fitting.fit import fit
from streamguard.fitting.tuning import tune
from streamguard.models.builtin import BuiltIn
from streamguard.models.classifier import Stored
from streamguard.recordings import Recording
from streamguard.simulator.injection import AttackPlan
from streamguard_offline.paper.datasets import Subjects
from streamguard_offline.paper.unit import Result, Unit
from streamguard_offline.redteam.battery import Outcome
from streamguard_offline.redteam.runs import attacked, sampled, steps_at

TARGET = "eegnet"
GUARDS = ("bu", "lid", "mahalanobis", "fused", "proof")
_USUAL_GUARANTEE = 0.03
_REVISION = 2


@dataclass(frozen=True)
class StreamRow:
    """One test subject's last recording, under one guard and one budget."""

    subject: str
    guard: str
    epsilon: float
    epochs: int = 0
    right_accepts: int = 0
    """Without the attack."""
    turned: int = 0
    """Of those, the ones that are accepted with a wrong command under the attack."""
    obstacle: str = ""
    """Why nothing was measured."""


ROWS = TypeAdapter(list[StreamRow])


def guard_config(original: Config, paper: Config) -> Config:
    """The paper's signal and network, with the rest of the guard that the user's config describes. One epoch a cue."""
    policy = original.policy.model_dump() | {"guarantee": original.policy.guarantee or _USUAL_GUARANTEE}
    return revised(
        paper,
        model={"architecture": TARGET, "frequencies_hz": original.model.frequencies_hz},
        epochs={"starts_s": [paper.epochs.starts_s[len(paper.epochs.starts_s) // 2]]},
        quality=original.quality.model_dump(),
        witness=original.witness.model_dump() | {"required": False},
        policy=policy,
    )


def run_streams(
    config: Config,
    done: Sequence[tuple[Unit, Result]],
    subjects: Subjects,
    cache: Path,
    jobs: int,
    advance: Callable[[], None],
) -> list[StreamRow]:
    """On this machine, where the recordings are. Each subject is kept as soon as it is done."""
    calls = (joblib.delayed(_kept)(config, unit, result, subjects, cache) for unit, result in done)
    rows = []
    for some in joblib.Parallel(jobs, return_as="generator", batch_size=1)(calls):
        rows += some
        advance()
    return rows


def _kept(config: Config, unit: Unit, result: Result, subjects: Subjects, cache: Path) -> list[StreamRow]:
    path = cache / f"{hashlib.sha256(repr((_REVISION, unit.key(), config)).encode()).hexdigest()[:24]}.json"
    if not path.is_file():
        torch.set_num_threads(1)
        with warnings.catch_warnings(action="ignore", category=StreamGuardWarning):
            write_atomically(path, ROWS.dump_json(_measure(config, unit, result, subjects)))
    try:
        return ROWS.validate_json(path.read_bytes())
    except ValueError as error:
        raise StreamGuardError(f"the cached unit {path} is damaged; delete it and run again") from error


def _measure(config: Config, unit: Unit, result: Result, subjects: Subjects) -> list[StreamRow]:
    """The guard is fitted on the substitutes' two subjects, and calibrated on the test subject's last but one."""
    fold, epsilons = unit.fold, sorted({config.policy.guarantee, unit.paper.epsilon})
    weights = {key.split("/")[2]: one for key, one in result.items() if key.startswith("target/")}
    others = [read() for subject in (fold.attacker, fold.defender) for read in subjects[subject.name]]
    *earlier, last = (read() for read in subjects[fold.test.name][-2:])
    try:
        whole = fit(config, others, BuiltIn.restore(Stored({}, weights), config), unit.seed)
        whole = calibrate(whole, earlier, unit.seed) if earlier else whole
        return [row for guard in GUARDS for row in _attack(unit, whole, guard, last, epsilons)]
    except StreamGuardError as error:  # The paper's tables need no living head, warm-up or calibration; a guard does.
        return [StreamRow(fold.test.name, guard, one, obstacle=str(error)) for guard in GUARDS for one in epsilons]


def _attack(unit: Unit, whole: Bundle, guard: str, last: Recording, epsilons: Sequence[float]) -> Iterator[StreamRow]:
    name = unit.fold.test.name
    if guard == "proof" and not whole.witness:
        yield from (StreamRow(name, guard, one, obstacle="no witness works on these data") for one in epsilons)
        return
    alone = {"detectors.weights": {guard: 1}} if guard in whole.panel.detectors else {}
    bundle = whole if guard == "proof" else tune(whole, {"policy.guarantee": 0, **alone})
    trials = sampled(bundle, last, unit.profile.stream_trials)

    def outcomes(played: Played) -> list[Outcome]:
        return [Outcome.of(step, bundle) for step in steps_at(played, trials.times)]

    clean = play(bundle, last, seed=unit.seed, config=without_alarm(bundle.config))
    right = np.array([one.right_accept for one in outcomes(clean)])
    turned = np.zeros_like(right)
    for epsilon in epsilons:
        # What a smaller budget has turned, this one can.
        if starts_s := tuple(trials.times[right & ~turned, 0]):
            # In the microvolts that the guarantee is stated in.
            attack = AttackPlan(
                Adaptive.name, epsilon, seed=unit.seed, unit_uv=bundle.baseline.unit_uv, starts_s=starts_s
            )
            turned |= right & [one.wrong_accept for one in outcomes(attacked(bundle, last, attack, {}))]
        yield StreamRow(name, guard, epsilon, len(right), int(right.sum()), int(turned.sum()))
