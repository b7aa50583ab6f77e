"""The `scaling_factor` of an LSL or XDF channel."""

import numpy as np
from numpy.typing import ArrayLike


def scaling_factor(text: str) -> float:
    """What turns a channel's stored numbers into its unit. One that says nothing usable is 1."""
    try:
        factor = float(text.replace(",", "."))
    except ValueError:
        return 1.0
    return factor if 0 < abs(factor) < float("inf") else 1.0


def are_counts(values: ArrayLike, tolerance: float = 0.0) -> bool:
    """A `scaling_factor` is for a converter's whole counts. Some programs give it for what they have scaled, too."""
    values = np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0)
    return bool((np.abs(values - values.round()) <= tolerance).all())
