"""How a guard did on trials that it was not trained on, kept so that any guarantee can be priced later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.provenance import CommandTally

GUARANTEES = (0.0, 0.01, 0.03, 0.1, 0.3)


@dataclass(frozen=True)
class Price:
    """One point of the frontier. The three shares are of all attempts, and add up to 1."""

    guarantee: float
    guarantee_uv: float
    """On the channel where it is least."""
    right_accepted: float
    wrong_accepted: float
    rejected: float
    attempts: int = 0
    wrong_under_attack: float | None = None
    """A proven upper bound on `wrong_accepted`, under any perturbation within the guarantee. None if unknown."""
    false_per_rest_minute: float | None = None

    @classmethod
    def of(cls, tally: CommandTally, guarantee: float, unit_uv: float, n_exposed: int | None = None) -> "Price":
        return cls(
            guarantee=guarantee,
            guarantee_uv=guarantee * unit_uv,
            right_accepted=tally.right / tally.attempts,
            wrong_accepted=tally.wrong / tally.attempts,
            rejected=tally.undecided / tally.attempts,
            attempts=tally.attempts,
            wrong_under_attack=None if n_exposed is None else n_exposed / tally.attempts,
            false_per_rest_minute=tally.false_at_rest / tally.rest_minutes if tally.rest_minutes else None,
        )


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
        return Price.of(CommandTally.of(accepted & right, accepted & ~right), guarantee, unit_uv)

    def frontier(self, own: float, unit_uv: float) -> list[Price]:
        return [self.price(guarantee, unit_uv) for guarantee in sorted({*GUARANTEES, own})] if len(self) else []


def frontier_lines(frontier: Sequence[Price], own: float) -> list[str]:
    is_bounded = any(one.wrong_under_attack is not None for one in frontier)
    has_rest = any(one.false_per_rest_minute is not None for one in frontier)
    titles = ["guarantee", "uV", "right, accepted", "wrong, accepted", "rejected"]
    rows = [titles + is_bounded * ["wrong under attack"] + has_rest * ["false a minute of rest"]]
    for one in frontier:
        row = [f"{one.guarantee:g}", f"{one.guarantee_uv:.3g}"]
        row += [_counted(share, one.attempts) for share in (one.right_accepted, one.wrong_accepted, one.rejected)]
        if is_bounded:
            bound = one.wrong_under_attack
            row.append("no bound" if bound is None else f"at most {_counted(bound, one.attempts)}")
        if has_rest:
            row.append(f"{one.false_per_rest_minute or 0:.2f}")
        rows.append(row)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    marks = ["", *("  <- this guard" if one.guarantee == own else "" for one in frontier)]
    return ["  ".join(map(str.rjust, row, widths)) + mark for row, mark in zip(rows, marks, strict=True)]


def _counted(share: float, total: int) -> str:
    return f"{round(share * total)} ({share:.0%})"
