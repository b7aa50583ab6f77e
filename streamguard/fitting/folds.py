"""Cross-validation over epochs that may overlap."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.fitting.examples import Example


@dataclass(frozen=True)
class Fold:
    """Places among the examples."""

    held_out: Array
    training: Array
    """None of these shares a sample with a held-out one."""


def cut_folds(examples: Sequence[Example], count: int, groups: Sequence[Hashable] | None = None) -> list[Fold]:
    """Cuts each group of examples, in their order, into `count` stretches. By default all are one group."""
    groups = groups or [None] * len(examples)
    parts = np.zeros(len(examples), int)
    for group in dict.fromkeys(groups):
        rows = np.flatnonzero([one == group for one in groups])
        parts[rows] = np.arange(len(rows)) * count // len(rows)
    held_outs = [np.flatnonzero(parts == part) for part in range(count)]
    return [Fold(rows, apart(examples, picked(examples, rows))) for rows in held_outs if len(rows)]


def apart(examples: Sequence[Example], others: Sequence[Example]) -> Array:
    """The places of the examples that share no sample with any of the others."""
    is_taken = {one: np.zeros(one.history.produced, bool) for one in {example.prepared for example in others}}
    for one in others:
        is_taken[one.prepared][one.samples] = True
    return np.flatnonzero(
        [one.prepared not in is_taken or not is_taken[one.prepared][one.samples].any() for one in examples]
    )


def picked(examples: Sequence[Example], rows: Array) -> list[Example]:
    return [examples[row] for row in rows]
