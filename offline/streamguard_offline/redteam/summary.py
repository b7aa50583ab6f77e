"""Records of one or many guards, pooled into the figures that `evaluate` reports."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.attacks.poisoning import Poisoning
from streamguard.attacks.registry import ATTACKS
from streamguard.checking.accuracy import above_chance_p
from streamguard.evaluation.statistics import Share, auc, balanced_accuracy
from streamguard_offline.redteam.battery import Outcome, Record, Sustained

ALARM_WITHIN = 10
_CHANGING_SHARE = 0.25
"""A sustained run changes commands if it turns at least this share of the right ones."""


@dataclass(frozen=True)
class Clean:
    balanced_accuracy: float | None
    chance: float
    above_chance_p: float
    """One-sided binomial test of the balanced accuracy."""
    rejected: Share
    """After warm-up, for any reason."""
    reasons: dict[str, int]
    right_and_accepted: dict[str, Share]
    false_alarms: int


@dataclass(frozen=True)
class Point:
    """One attack at one epsilon. `worst` takes, for each epoch, whichever attack did best at that epsilon or less.

    The shares are of the epochs that the clean guard accepts with the right command, except where it says all.
    """

    attack: str
    epsilon: float
    epsilon_uv: float
    flipped: Share
    wrong_accepts: Share
    wrong_accepts_of_all: Share
    stopped_by: dict[str, int]
    """Flipped epochs that were rejected, by the detector or the reason that did it."""
    detector_auc: dict[str, float | None]
    """Flipped against clean epochs."""


@dataclass(frozen=True)
class Alarms:
    attack: str
    runs: int
    raised_in_time: Share
    """Among the runs that change commands."""
    wrong_accepts: Share


@dataclass(frozen=True)
class AtGuarantee:
    """The adaptive attack at the guarantee's own microvolts."""

    turned: Share
    """Accepted commands that became another accepted command. The proof says none."""
    stopped: Share
    """Accepted commands that became a reject."""
    wrong_accepts_of_all: Share


@dataclass(frozen=True)
class Summary:
    clean: Clean
    points: list[Point]
    state_attacks: list[Point]
    sustained: list[Alarms]
    splice_accepted: Share
    unattacked_wrong_accepts: Share
    """Of all the epochs that are attacked, before any attack."""
    at_guarantee: AtGuarantee | None

    @property
    def targets(self) -> int:
        """How many of the attacked epochs the clean guard accepts with the right command."""
        return max((point.wrong_accepts.of for point in self.points + self.state_attacks), default=0)

    def point(self, attack: str, epsilon: float) -> Point | None:
        return next((p for p in self.points + self.state_attacks if (p.attack, p.epsilon) == (attack, epsilon)), None)


def summarise(records: Sequence[Record]) -> Summary:
    before = [outcome for record in records for outcome in record.unattacked]
    unit_uv = float(np.median([record.unit_uv for record in records]))
    attacked: dict[tuple[str, float], list[Outcome]] = {}
    for record in records:
        for name, by_epsilon in record.attacked.items():
            for epsilon, outcomes in by_epsilon.items():
                attacked.setdefault((name, epsilon), []).extend(outcomes)
    on_state = {key: attacked.pop(key) for key in list(attacked) if isinstance(ATTACKS[key[0]], Poisoning)}
    for level in sorted({level for _, level in attacked}):
        # A smaller perturbation, or none, is within the budget too.
        tries = zip(before, *(outcomes for (_, own), outcomes in attacked.items() if own <= level), strict=True)
        attacked["worst", level] = [max(one, key=lambda o: (o.wrong_accept, o.is_flipped)) for one in tries]
    runs = [run for record in records for run in record.sustained]
    return Summary(
        _clean(records),
        [_point(*key, unit_uv, outcomes, before) for key, outcomes in attacked.items()],
        [_point(*key, unit_uv, outcomes, before) for key, outcomes in on_state.items()],
        [_alarms([run for run in runs if run.attack == name]) for name in dict.fromkeys(run.attack for run in runs)],
        Share.among(outcome.wrong_accept for record in records for outcome in record.spliced),
        Share.among(outcome.wrong_accept for outcome in before),
        _at_guarantee(before, [outcome for record in records for outcome in record.at_guarantee]),
    )


def _clean(records: Sequence[Record]) -> Clean:
    warm = [outcome for record in records for outcome in record.clean[record.warming :]]
    scored = [outcome for record in records for outcome in record.clean if outcome.predicted]
    accuracy = balanced_accuracy([o.label for o in scored], [o.predicted for o in scored])
    counts = Counter(outcome.label for outcome in scored)
    chance = 1 / max(len(counts), 1)
    return Clean(
        accuracy,
        chance,
        above_chance_p([o.label for o in scored], [o.predicted for o in scored]),
        Share.among(outcome.reason != "ok" for outcome in warm),
        dict(Counter(outcome.culprit or outcome.reason for outcome in warm).most_common()),
        {name: Share.among(o.right_accept for o in warm if o.label == name) for name in sorted(counts)},
        sum(record.false_alarms for record in records),
    )


def _point(attack: str, epsilon: float, unit_uv: float, every: list[Outcome], before: list[Outcome]) -> Point:
    targets = [was for was in before if was.right_accept]
    outcomes = [now for was, now in zip(before, every, strict=True) if was.right_accept]
    flipped = [outcome for outcome in outcomes if outcome.is_flipped]
    return Point(
        attack,
        epsilon,
        epsilon * unit_uv,
        Share.among(outcome.is_flipped for outcome in outcomes),
        Share.among(outcome.wrong_accept for outcome in outcomes),
        Share.among(outcome.wrong_accept for outcome in every),
        dict(Counter(o.culprit or o.reason for o in flipped if o.reason != "ok").most_common()),
        {
            name: auc([-o.detector_p_values[name] for o in targets], [-o.detector_p_values[name] for o in flipped])
            for name in (targets[0].detector_p_values if targets else ())
        },
    )


def _at_guarantee(before: list[Outcome], after: list[Outcome]) -> AtGuarantee | None:
    if not after:
        return None
    accepted = [(was, now) for was, now in zip(before, after, strict=True) if was.reason == "ok"]
    return AtGuarantee(
        Share.among(now.reason == "ok" and now.predicted != was.predicted for was, now in accepted),
        Share.among(now.reason != "ok" for _, now in accepted),
        Share.among(was.wrong_accept or now.wrong_accept for was, now in zip(before, after, strict=True)),
    )


def _alarms(runs: list[Sustained]) -> Alarms:
    changing = [run for run in runs if run.changed >= max(_CHANGING_SHARE * run.targets, 1)]
    wrong, targets = sum(run.wrong_accepts for run in runs), sum(run.targets for run in runs)
    return Alarms(
        runs[0].attack,
        len(runs),
        Share.among((run.epochs_to_alarm or np.inf) <= ALARM_WITHIN for run in changing),
        Share.among(np.arange(targets) < wrong),
    )
