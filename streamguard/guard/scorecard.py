"""How a guard did on trials that it was not trained on, kept so that any guarantee can be priced later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.guard.verdict import Verdict
from streamguard_client.decision import needed_radius

GUARANTEES = (0.0, 0.01, 0.03, 0.1, 0.3)


@dataclass(frozen=True)
class Price:
    """One point of the frontier. The three shares are of all trials, and add up to 1."""

    guarantee: float
    guarantee_uv: float
    """On the channel where it is least."""
    right_accepted: float
    wrong_accepted: float
    rejected: float


@dataclass(frozen=True, eq=False)
class Scorecard:
    labels: Array
    predicted: Array
    affords: Array
    """The guarantee below which each trial is accepted: 0 if the witness disagrees, -1 if a check rejects."""

    @classmethod
    def of(cls, classes: Sequence[str], trials: Sequence[tuple[str, str | None, float]]) -> "Scorecard":
        """From each trial's class, its prediction if it has one, and what it affords."""
        labels = [classes.index(label) for label, _, _ in trials]
        guesses = [-1 if guess is None else classes.index(guess) for _, guess, _ in trials]
        return cls(np.array(labels, int), np.array(guesses, int), np.array([most for _, _, most in trials], float))

    def __len__(self) -> int:
        return len(self.labels)

    def price(self, guarantee: float, unit_uv: float) -> Price:
        accepted, right = self.affords > guarantee if guarantee else self.affords >= 0, self.labels == self.predicted
        shares = (float(flags.mean()) for flags in (accepted & right, accepted & ~right, ~accepted))
        return Price(guarantee, guarantee * unit_uv, *shares)

    def frontier(self, own: float, unit_uv: float) -> list[Price]:
        return [self.price(guarantee, unit_uv) for guarantee in sorted({*GUARANTEES, own})] if len(self) else []


def affords(verdict: Verdict) -> float:
    if not (verdict.is_clean and verdict.prediction):
        return -1.0
    proof = verdict.proof
    return proof.radius / needed_radius(1.0) if proof and proof.label == verdict.prediction.label else 0.0


def frontier_lines(frontier: Sequence[Price], own: float) -> list[str]:
    return [
        f"{'guarantee':>9} {'uV':>9} {'right, accepted':>16} {'wrong, accepted':>16} {'rejected':>9}",
        *(
            f"{one.guarantee:>9g} {one.guarantee_uv:>9.3g} {one.right_accepted:>16.0%} {one.wrong_accepted:>16.0%} "
            f"{one.rejected:>9.0%}{'  <- this guard' if one.guarantee == own else ''}"
            for one in frontier
        ),
    ]
