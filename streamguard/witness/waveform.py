"""A witness for evoked and slow potentials: a linear function of the raw samples. Its radius is exact."""

from collections.abc import Callable

import numpy as np

from streamguard.recordings import Array
from streamguard.witness.decoder import Bound, Decoder, Sway, Swayer, Values, Weights, contrasts
from streamguard.witness.path import Path

_BINS = 16


class Waveform(Decoder):
    """A few spatial filters, each averaged in about 16 stretches of the epoch, as in the `slowwave` network."""

    name = "waveform"

    def features(self, weights: Weights, projections: Values) -> Values:
        return (weights["spatial"] @ projections).reshape(len(projections), -1)

    def bound(self, path: Path, cast: Callable[[Array], Values]) -> Bound:
        phases = [cast(path.back(self.waves, phase)) for phase in range(path.n_phases)]

        def given(weights: Weights, budgets: Values) -> Swayer:
            leads = self.leads(weights, budgets)
            norms = [abs(leads @ back).sum((2, 3)) for back in phases]
            return lambda projections, leaders, index: Sway(norms[index % len(norms)][leaders])

        return given

    def leads(self, weights: Weights, budgets: Values) -> Values:
        """(classes, classes, electrodes, waves): each lead's weights on the projections of a perturbation."""
        heads = contrasts(weights["head"]).reshape(self.n_classes, self.n_classes, len(weights["spatial"]), -1)
        return (weights["spatial"] @ budgets).T @ heads

    def _waves(self) -> Array:
        width = max(self.n_times // _BINS, 1)
        return np.asarray((np.arange(self.n_times) // width == np.arange(self.n_times // width)[:, None]) / width)

    def _spatial_shape(self) -> tuple[int, ...]:
        return min(self.n_classes, 4), self.n_channels
