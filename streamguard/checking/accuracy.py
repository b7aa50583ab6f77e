"""From the commands that cues gave, to go, no-go or too few."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from streamguard.bundle.provenance import Check, Tally
from streamguard.config import Config
from streamguard.evaluation.statistics import balanced_accuracy, hits_by_class

CONFIDENCE = 0.95
EARLY_CONFIDENCE = 0.995
"""For stopping a live run, which looks after every cue and so has many chances to be lucky."""
_NEEDED, _HOPED = 0.2, 0.5
"""Of the way from chance to perfect. Go is to be sure of the first, and no-go to be sure of less than the second."""
LEAST_ACCEPTED_SHARE = 0.25
LEAST_CUES, _LEAST_IN_A_CLASS = 10, 3


@dataclass(frozen=True)
class Answer:
    """One epoch of a cue."""

    label: str
    predicted: str | None
    accepted: bool


@dataclass(frozen=True)
class Outcome:
    verdict: Literal["go", "no_go", "too_few"]
    why: str


@dataclass(frozen=True)
class Aims:
    """The accuracies that a verdict is about."""

    chance: float
    needed: float
    hoped: float

    @classmethod
    def of(cls, config: Config, n_choices: int) -> "Aims":
        chance = 1 / max(n_choices, 2)
        needed = config.policy.least_accuracy or chance + _NEEDED * (1 - chance)
        return cls(chance, needed, needed + (1 - needed) * (_HOPED - _NEEDED) / (1 - _NEEDED))

    def judge(self, accuracy: float, low: float, high: float) -> Outcome:
        if low >= self.needed:
            return Outcome("go", f"{accuracy:.0%} of accepted commands are right, and surely over {self.needed:.0%}")
        # Rounded down, or the bound might seem to reach what is needed.
        least = math.floor(100 * low)
        doubt = f"as few as {least}% of accepted commands may be right, and a go must be sure of {self.needed:.0%}"
        if high < self.hoped:
            return Outcome("no_go", f"{doubt}; at best they are {high:.0%}")
        return Outcome("too_few", f"{doubt}; more cues will tell")


def bounds(share: float, trials: float, confidence: float = CONFIDENCE) -> tuple[float, float]:
    """Wilson's one-sided bounds, as if from this many independent trials."""
    count = max(round(trials), 1)
    interval = stats.binomtest(round(share * count), count).proportion_ci(2 * confidence - 1, "wilson")
    return float(interval.low), float(interval.high)


def effective_trials(counts: Sequence[int]) -> float:
    """A mean over classes is as certain as a plain share over the harmonic mean of their sizes, each."""
    return float(len(counts) * stats.hmean(counts)) if len(counts) else 0.0


def above_chance_p(labels: Sequence[object], predicted: Sequence[object]) -> float:
    """A one-sided binomial test of the balanced accuracy."""
    hits = hits_by_class(labels, predicted)
    if len(hits) < 2:
        return 1.0
    trials = int(effective_trials([len(one) for one in hits.values()]))
    accuracy = balanced_accuracy(labels, predicted) or 0.0
    return float(stats.binom.sf(round(accuracy * trials) - 1, trials, 1 / len(hits)))


def decide(config: Config, answers: Sequence[Answer], synthetic: bool, confidence: float = CONFIDENCE) -> Check:
    """On each cue's epochs. Every class counts the same, however rare. The epochs of one cue count as one trial."""
    per_cue = len(config.epochs.starts_s)
    aims = Aims.of(config, len(config.epochs.labels))
    labels = dict.fromkeys(config.epochs.markers.values())
    classes = {label: _tally([one for one in answers if one.label == label], per_cue, confidence) for label in labels}
    accuracy = low = high = None
    if heard := [one for one in classes.values() if one.accuracy is not None]:
        accuracy = float(np.mean([one.accuracy for one in heard if one.accuracy is not None]))
        low, high = bounds(accuracy, effective_trials([one.accepted for one in heard]) / per_cue, confidence)
    cues = len(answers)
    accepted = sum(one.accepted for one in answers)

    outcome = _by_counts(classes, per_cue, aims.chance, confidence)
    if outcome is None:
        assert accuracy is not None and low is not None and high is not None  # noqa: PT018
        outcome = aims.judge(accuracy, low, high)
        weakest = min(classes, key=lambda label: classes[label].accuracy or 0)
        is_uneven = (classes[weakest].accuracy or 0) < 0.8 * aims.chance or accepted < LEAST_ACCEPTED_SHARE * cues
        if outcome.verdict == "go" and is_uneven:
            outcome = Outcome("too_few", f"{outcome.why}, but {weakest} seldom gives its command; more cues will tell")
    return Check(
        verdict=outcome.verdict,
        why=outcome.why,
        date=datetime.date.today(),
        data="synthetic" if synthetic else "real",
        cues=cues,
        accepted=accepted,
        accuracy=accuracy,
        low=low,
        high=high,
        needed=aims.needed,
        classes=classes,
    )


def _by_counts(classes: dict[str, Tally], per_cue: int, chance: float, confidence: float) -> Outcome | None:
    """What is clear before the overall accuracy is looked at."""

    def is_muted(got: int, asked: int) -> bool:
        return asked > 0 and bounds(got / asked, asked / per_cue, confidence)[1] < LEAST_ACCEPTED_SHARE

    cues = sum(one.cues for one in classes.values())
    accepted = sum(one.accepted for one in classes.values())
    if cues < LEAST_CUES * per_cue:
        return Outcome("too_few", f"only {cues // per_cue} cues came after warm-up; give about 60")
    if is_muted(accepted, cues):
        return Outcome("no_go", f"only {accepted} of {cues} epochs are accepted")
    for label, one in classes.items():
        if one.high is not None and one.high < chance:
            return Outcome("no_go", f"only {one.right} of {one.accepted} accepted commands for {label} are right")
        if is_muted(one.accepted, one.cues) and not one.right:
            return Outcome("no_go", f"none of {one.cues} epochs for {label} gives that command")
    for label, one in classes.items():
        if one.accepted < _LEAST_IN_A_CLASS * per_cue:
            return Outcome("too_few", f"{label} has only {one.accepted} accepted commands")
    return None


def _tally(answers: Sequence[Answer], per_cue: int, confidence: float) -> Tally:
    rights = [one.predicted == one.label for one in answers if one.accepted]
    accuracy = float(np.mean(rights)) if rights else None
    low, high = (None, None) if accuracy is None else bounds(accuracy, len(rights) / per_cue, confidence)
    return Tally(cues=len(answers), accepted=len(rights), right=sum(rights), accuracy=accuracy, low=low, high=high)
