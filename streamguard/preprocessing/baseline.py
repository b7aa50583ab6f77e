"""What calibration has measured of one user's signal, and what the stream judges later signal against."""

from dataclasses import dataclass

from streamguard.preprocessing.head import Shape
from streamguard.recordings import Array


@dataclass(frozen=True, eq=False)
class Baseline:
    amplitude_uv: Array
    """Each channel's robust SD after the filter."""
    head: Shape | None = None
    """None where it cannot be measured, and in a bundle of format 1."""
