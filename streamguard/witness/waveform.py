"""A witness for evoked and slow potentials: a linear function of the raw samples. Its radius is exact."""

from collections.abc import Callable

import numpy as np

from streamguard.recordings import Array
from streamguard.witness.decoder import Bound, Decoder, Sway, Swayer, Values, Weights, contrasts
from streamguard.witness.path import Path

_BINS = 32


class Waveform(Decoder):
    """A few spatial filters, each averaged in 32 stretches of the epoch."""

    name = "waveform"

    def features(self, weights: Weights, projections: Values) -> Values:
        return (weights["spatial"] @ projections).reshape(len(projections), -1)

    def templates(self, weights: Weights) -> Values:
        """(classes, classes, channels, waves): the weights of each lead on the projections."""
        leads = contrasts(weights["head"]).reshape(self.n_classes, self.n_classes, len(weights["spatial"]), -1)
        return weights["spatial"].T @ leads

    def bound(self, path: Path, cast: Callable[[Array], Values]) -> Bound:
        phases = [cast(path.back(self.waves, phase)) for phase in range(path.n_phases)]

        def given(weights: Weights, budgets: Values) -> Swayer:
            templates = self.templates(weights)
            norms = [abs(templates @ back).sum(-1) @ budgets for back in phases]
            return lambda projections, leaders, index: Sway(norms[index % len(norms)][leaders])

        return given

    def _waves(self) -> Array:
        count = min(_BINS, self.n_times)
        inside = np.arange(self.n_times) * count // self.n_times == np.arange(count)[:, None]
        return np.asarray(inside / inside.sum(axis=1, keepdims=True))

    def _spatial_shape(self) -> tuple[int, ...]:
        return min(self.n_classes, 4), self.n_channels
