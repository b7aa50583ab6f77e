"""What calibration has measured of one user's signal, and what the stream judges later signal against."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.preprocessing.path.repair import Repair
from streamguard.preprocessing.soundness.head import Shape


@dataclass(frozen=True, eq=False)
class Baseline:
    """A survey begins with the amplitudes alone. What it has not measured is not checked."""

    amplitude_uv: Array
    """Each channel's robust SD after the filter."""
    head: Shape | None = None
    unit_uv: Array | None = None
    """What an epsilon of 1 is on each channel."""
    covariance: Array | None = None
    """After the filter, in squared microvolts."""
    repair: Repair | None = None
    head_span_s: float = 0.0
    """How much signal it takes to tell this head from an amplifier's noise; 0 if that cannot be done."""
    roughness_uv: Array | None = None
    """Each channel's usual step from one filtered sample to the next."""
    fitted_covariance: Array | None = None
    """`covariance` as it was in `fit`."""

    @property
    def least_unit_uv(self) -> float:
        return (
            math.nan if self.unit_uv is None else float(self.unit_uv[self.repair.is_kept if self.repair else ...].min())
        )

    @property
    def budgets(self) -> Array:
        """(channels, electrodes): what an epsilon of 1 on each electrode adds to each channel, in its amplitude."""
        assert self.unit_uv is not None
        mixing = self.repair.mixing if self.repair else np.eye(len(self.unit_uv))
        return np.asarray(mixing * self.unit_uv / self.amplitude_uv[:, None])

    def arrays(self) -> dict[str, Array]:
        """As a bundle stores it."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        if self.head_span_s:
            arrays["head_span_s"] = np.array(self.head_span_s)
        for name, part in (("head", self.head), ("repair", self.repair)):
            arrays |= {f"{name}/{key}": np.asarray(value) for key, value in vars(part).items()} if part else {}
        return arrays

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> "Baseline":
        head, repair = (
            {key.removeprefix(prefix): value for key, value in arrays.items() if key.startswith(prefix)}
            for prefix in ("head/", "repair/")
        )
        return cls(
            amplitude_uv=arrays["amplitude_uv"],
            head=Shape.of(head) if head else None,
            unit_uv=arrays.get("unit_uv"),
            covariance=arrays.get("covariance"),
            repair=Repair(**repair) if repair else None,
            head_span_s=float(arrays.get("head_span_s", 0.0)),
            roughness_uv=arrays.get("roughness_uv"),
            fitted_covariance=arrays.get("fitted_covariance"),
        )

    def fits(self, n_channels: int) -> bool:
        row, square = (n_channels,), (n_channels, n_channels)
        shapes = {"amplitude_uv": row, "unit_uv": row, "repair/noise_uv": row, "covariance": square}
        shapes |= {"repair/mixing": square, "head/distances": (math.comb(n_channels, 2),)}
        shapes |= {"roughness_uv": row, "fitted_covariance": square}
        is_sized = all(
            one.shape == shapes.get(key, ()) and np.isfinite(one).all() for key, one in self.arrays().items()
        )
        return is_sized and all((one > 0).all() for one in (self.amplitude_uv, self.unit_uv) if one is not None)
