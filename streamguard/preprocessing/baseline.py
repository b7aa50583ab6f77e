"""What calibration has measured of one user's signal, and what the stream judges later signal against."""

from dataclasses import dataclass

import numpy as np

from streamguard.preprocessing.head import Shape
from streamguard.recordings import Array


@dataclass(frozen=True, eq=False)
class Baseline:
    amplitude_uv: Array
    """Each channel's robust SD after the filter."""
    head: Shape | None = None
    """None where it cannot be measured, and in a bundle of format 1."""
    unit_uv: Array | None = None
    """What an epsilon of 1 is on each channel. None in a bundle of format 1."""

    @property
    def budgets(self) -> Array:
        """An epsilon of 1 on each channel, in its amplitude."""
        assert self.unit_uv is not None
        return np.asarray(self.unit_uv / self.amplitude_uv)
