"""A witness for motor imagery: the RMS of spatially filtered bands."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from streamguard.arrays import Array, Values, like
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.witness.decoder import Bound, Decoder, Sway, Weights, contrasts, norms, reach

_KEPT_PHASES = 64


class Rhythm(Decoder):
    name = "rhythm"

    def obstacle(self) -> str | None:
        return None if self.n_bands else "rhythm needs a pass band that takes in some of 8 to 26 Hz"

    @property
    def n_bands(self) -> int:
        return len(self._orders)

    @property
    def spatial_shape(self) -> tuple[int, ...]:
        """(bands, filters, channels)."""
        return self.n_bands, min(max(self.n_classes, 3), 6), self.n_channels

    def filtered(self, weights: Weights, projections: Values) -> Values:
        """y_f = sum_c s_fc z_c: (n, bands, filters, waves of a band)."""
        by_band = projections.reshape(len(projections), self.n_channels, self.n_bands, -1).swapaxes(1, 2)
        return weights["spatial"] @ by_band

    def features(self, weights: Weights, projections: Values) -> Values:
        return norms(self.filtered(weights, projections)).reshape(len(projections), -1)

    def pull_back(self, weights: Weights, projections: Array, gradient: Array) -> Array:
        filtered = self.filtered(weights, projections[None])[0]
        at_filtered = filtered * (gradient.reshape(self.n_bands, -1) / norms(filtered))[..., None]
        by_band = weights["spatial"].swapaxes(1, 2) @ at_filtered  # (bands, channels, waves of a band)
        return np.asarray(by_band.swapaxes(0, 1).reshape(self.n_channels, -1))

    def bound(self, path: SignalPath) -> Bound:
        return RhythmBound(self, path)

    @cached_property
    def _orders(self) -> list[Array]:
        """For each band, its half-cycles in an epoch."""
        low, high = self.config.signal.band_hz or (0.0, self.config.signal.rate_hz / 2)
        hz = np.arange(self.n_times) * self.config.signal.rate_hz / (2 * self.n_times)
        bands_hz = self.config.constants.rhythm_bands_hz
        bands = [np.flatnonzero((hz >= max(start, low)) & (hz < min(stop, high))) for start, stop in bands_hz]
        return [band for band in bands if len(band)]

    def _waves(self) -> Array:
        """Each band's cosine transform, padded with zeros to one length, and scaled so that a norm is an RMS."""
        waves = np.zeros((self.n_bands, max(map(len, self._orders)), self.n_times))
        for band, orders in zip(waves, self._orders, strict=True):
            band[: len(orders)] = np.cos(np.pi * orders[:, None] * (np.arange(self.n_times) + 0.5) / self.n_times)
        return waves.reshape(-1, self.n_times) * 2**0.5 / self.n_times


@dataclass(frozen=True)
class _Terms:
    weights: Weights
    mixes: Values
    """u_c v_f s_fc: (classes, rivals x electrodes, features)."""
    curvatures: Values
    """|v_f| m_f^2 / 2 where v_f < 0, and else 0: (classes, classes, features)."""


class RhythmBound(Bound):
    """docs/proof.md, step 4. The lead's gradient is carried back exactly, and only its curvature is bounded."""

    def __init__(self, decoder: Rhythm, path: SignalPath) -> None:
        self._decoder = decoder
        self._path = path
        self._back = lru_cache(_KEPT_PHASES)(self._back_by_band)
        by_phase = [[reach(band) for band in self._back_by_band(phase)] for phase in range(path.n_phases)]
        self._reaches = np.max(by_phase, axis=0)
        """reach(G_f), in the worst phase: (bands,)."""
        classes = np.arange(decoder.n_classes)
        self._rivals = np.array([np.delete(classes, own) for own in classes])
        """(classes, rivals). A class's lead over itself is left out, which halves the work for two classes."""
        self._rival_places = np.eye(decoder.n_classes)[self._rivals]

    def terms(self, weights: Weights, budgets: Values) -> _Terms:
        n_classes = self._decoder.n_classes
        leads = contrasts(weights["head"])  # v_f: (classes, classes, features)
        over_rivals = leads[np.arange(n_classes)[:, None], self._rivals]
        filters = weights["spatial"] @ budgets  # u_c s_fc: (bands, filters, electrodes)
        mixes = over_rivals[:, :, None] * filters.reshape(leads.shape[2], -1).T
        moves = (abs(filters).sum(-1) * like(self._reaches, filters)[:, None]).reshape(-1)  # m_f
        curvatures = (abs(leads) - leads) / 4 * moves**2
        return _Terms(weights, mixes.reshape(n_classes, -1, leads.shape[2]), curvatures)

    def sway(self, terms: _Terms, projections: Values, leaders: Values, index: int) -> Sway:
        """L = sum_c u_c |sum_f v_f s_fc n_f G_f|_1, and Q = sum over v_f < 0 of |v_f| m_f^2 / (2 |y_f|)."""
        filtered = self._decoder.filtered(terms.weights, projections)  # y_f
        sizes = norms(filtered)
        count = len(projections)
        gradients = self._carried_back(filtered / sizes[..., None], index % self._path.n_phases)  # n_f G_f
        on_inputs = terms.mixes[leaders] @ gradients  # (n, rivals x electrodes, inputs)
        by_rival = abs(on_inputs).reshape(count, 1, self._decoder.n_classes - 1, -1).sum(-1)
        linear = (by_rival @ like(self._rival_places, by_rival)[leaders])[:, 0]
        quadratic = (terms.curvatures[leaders] / sizes.reshape(count, 1, -1)).sum(-1)
        return Sway(linear, quadratic)

    def _carried_back(self, directions: Values, phase: int) -> Values:
        """(n, bands, filters, waves of a band) to (n, features, inputs)."""
        count, n_bands, n_filters, n_waves = directions.shape
        by_band = directions.swapaxes(0, 1).reshape(n_bands, count * n_filters, n_waves)
        carried = by_band @ like(self._back(phase), by_band)
        return carried.reshape(n_bands, count, n_filters, -1).swapaxes(0, 1).reshape(count, n_bands * n_filters, -1)

    def _back_by_band(self, phase: int) -> Array:
        """G: (bands, waves of a band, inputs)."""
        back = self._path.back(self._decoder.waves, phase)
        return back.reshape(self._decoder.n_bands, -1, back.shape[1])
