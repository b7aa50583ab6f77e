"""A witness for SSVEP: the amplitude at each stimulus frequency, through a complex spatial filter of its own."""

import numpy as np

from streamguard.arrays import Array, Values, like
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.witness.decoder import SMALL, Bound, Decoder, Sway, Weights, contrasts, reach

BINS = 2
"""Neighbouring frequencies that are read together: a response does not keep its phase for a whole long epoch."""


class Flicker(Decoder):
    name = "flicker"

    def obstacle(self) -> str | None:
        if not self.frequencies_hz or max(self.frequencies_hz) >= self.config.signal.rate_hz / 2:
            return f"{self.name} needs model.frequencies_hz, each below half of signal.rate_hz"
        return None

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        """For each frequency, the filter's real and imaginary part."""
        return len(self.frequencies_hz), 2, self.n_channels

    def features(self, weights: Weights, projections: Values) -> Values:
        """|sum_c s_fc z_cf|, for each frequency f."""
        real, imaginary = self._filtered(weights, projections)
        return ((real**2 + imaginary**2).sum(-1) + SMALL) ** 0.5

    def pull_back(self, weights: Weights, projections: Array, gradient: Array) -> Array:
        real, imaginary = self._filtered(weights, projections[None])
        scale = gradient / self.features(weights, projections[None])[0]
        at_filtered = (real[0] + 1j * imaginary[0]) * scale[:, None]  # (frequencies, bins)
        conjugate_filters = weights["spatial"][:, 0] - 1j * weights["spatial"][:, 1]  # (frequencies, channels)
        at_projections = conjugate_filters.T[..., None] * at_filtered  # (channels, frequencies, bins)
        return np.concatenate([at_projections.real, at_projections.imag], axis=2).reshape(self.n_channels, -1)

    def bound(self, path: SignalPath) -> Bound:
        return FlickerBound(self, path)

    def _filtered(self, weights: Weights, projections: Values) -> tuple[Values, Values]:
        """The real and the imaginary part of sum_c s_fc z_cf, each (n, frequencies, bins)."""
        count = len(self.frequencies_hz)
        by_frequency = projections.reshape(len(projections), self.n_channels, count, -1).swapaxes(1, 2)
        # (n, frequencies, the filter's part, cosine or sine, bins)
        products = (weights["spatial"] @ by_frequency).reshape(len(projections), count, 2, 2, BINS)
        return products[:, :, 0, 0] - products[:, :, 1, 1], products[:, :, 0, 1] + products[:, :, 1, 0]

    def _waves(self) -> Array:
        """For each frequency, its bins' cosines and then their sines."""
        offsets = np.arange(BINS) - (BINS - 1) / 2
        cycles = np.array(self.frequencies_hz)[:, None] * self.config.epochs.length_s + offsets
        angles = 2 * np.pi * cycles[..., None] * np.arange(self.n_times) / self.n_times
        return np.asarray(np.hstack([np.cos(angles), np.sin(angles)]).reshape(-1, self.n_times) * 2 / self.n_times)


class FlickerBound(Bound):
    """docs/proof.md, step 3: L = reach(H) sum_c u_c sqrt(sum_f (v_f |s_fc| n_f)^2), and Q = 0."""

    def __init__(self, decoder: Decoder, path: SignalPath) -> None:
        by_phase = []
        for phase in range(path.n_phases):
            blocks = path.back(decoder.waves, phase).reshape(len(decoder.frequencies_hz), 2 * BINS, -1)  # G_f
            block_norms = np.sqrt(np.square(blocks).sum(axis=(1, 2)))  # n_f
            stacked = (blocks / block_norms[:, None, None]).reshape(len(decoder.waves), -1)  # H
            by_phase.append(block_norms * reach(stacked))
        self._reaches = np.max(by_phase, axis=0)
        """reach(H) n_f, in the worst phase: (frequencies,)."""

    def terms(self, weights: Weights, budgets: Values) -> Values:
        """L: (classes, classes)."""
        lead_weights = contrasts(weights["head"]) * like(self._reaches, budgets)  # (classes, classes, frequencies)
        filter_powers = ((weights["spatial"] @ budgets) ** 2).sum(1)  # (u_c |s_fc|)^2: (frequencies, electrodes)
        return ((lead_weights**2 @ filter_powers + SMALL) ** 0.5).sum(-1)

    def sway(self, terms: Values, projections: Values, leaders: Values, index: int) -> Sway:
        return Sway(terms[leaders])
