"""A witness for evoked and slow potentials: a linear function of the raw samples. Its radius is exact."""

import numpy as np

from streamguard.arrays import Array, Values, like
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.witness.decoder import Bound, Decoder, Sway, Weights, contrasts

_STRETCHES = 16


class Waveform(Decoder):
    """A few spatial filters, each averaged in about 16 stretches of the epoch, as in the `slowwave` network."""

    name = "waveform"

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        """(filters, channels)."""
        return min(self.n_classes, 4), self.n_channels

    def features(self, weights: Weights, projections: Values) -> Values:
        return (weights["spatial"] @ projections).reshape(len(projections), -1)

    def pull_back(self, weights: Weights, projections: Array, gradient: Array) -> Array:
        return np.asarray(weights["spatial"].T @ gradient.reshape(len(weights["spatial"]), -1))

    def bound(self, path: SignalPath) -> "WaveformBound":
        return WaveformBound(self, path)

    def _waves(self) -> Array:
        width = max(self.n_times // _STRETCHES, 1)
        stretch_of_sample = np.arange(self.n_times) // width
        return np.asarray((stretch_of_sample == np.arange(self.n_times // width)[:, None]) / width)


class WaveformBound(Bound):
    """docs/proof.md, step 2: L = sum_c u_c |a_c G|_1, and Q = 0."""

    def __init__(self, decoder: Waveform, path: SignalPath) -> None:
        self._backs = [path.back(decoder.waves, phase) for phase in range(path.n_phases)]
        """G for each phase: (waves, inputs)."""

    def on_inputs(self, weights: Weights, budgets: Values, phase: int) -> Values:
        """u_c a_c G: (classes, classes, electrodes, inputs), each lead's weights on a perturbation."""
        n_classes = len(weights["head"])
        on_filters = contrasts(weights["head"]).reshape(n_classes, n_classes, len(weights["spatial"]), -1)
        on_electrodes = (weights["spatial"] @ budgets).T @ on_filters  # (classes, classes, electrodes, waves)
        return on_electrodes @ like(self._backs[phase], on_electrodes)

    def terms(self, weights: Weights, budgets: Values) -> list[Values]:
        """L for each phase: (classes, classes)."""
        return [abs(self.on_inputs(weights, budgets, phase)).sum((2, 3)) for phase in range(len(self._backs))]

    def sway(self, terms: list[Values], projections: Values, leaders: Values, index: int) -> Sway:
        return Sway(terms[index % len(terms)][leaders])
