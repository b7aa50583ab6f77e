"""A witness for motor imagery: the RMS of spatially filtered bands."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np

from streamguard.recordings import Array
from streamguard.witness.decoder import SMALL, Bound, Decoder, Sway, Swayer, Values, Weights, contrasts
from streamguard.witness.path import Path, reach

_BANDS_HZ = ((8.0, 14.0), (17.0, 26.0))
_KEPT_PHASES = 64


class Rhythm(Decoder):
    name = "rhythm"

    def obstacle(self) -> str | None:
        return None if self._orders else "rhythm needs a pass band that takes in some of 8 to 26 Hz"

    def features(self, weights: Weights, projections: Values) -> Values:
        return self._sizes(self._filtered(weights, projections)).reshape(len(projections), -1)

    def bound(self, path: Path, cast: Callable[[Array], Values]) -> Bound:
        """The lead's gradient is carried back exactly, and only its curvature is bounded: docs/proof.md, step 4."""
        n_bands = len(self._orders)

        def back(phase: int) -> Array:
            return path.back(self.waves, phase).reshape(n_bands, len(self.waves) // n_bands, -1)

        reaches = cast(np.max([[reach(band) for band in back(phase)] for phase in range(path.n_phases)], axis=0))
        backs = lru_cache(_KEPT_PHASES)(lambda phase: cast(back(phase)))

        def given(weights: Weights, budgets: Values) -> Swayer:
            leads, filters = contrasts(weights["head"]), weights["spatial"].reshape(-1, self.n_channels)
            others = np.array([np.delete(np.arange(self.n_classes), own) for own in range(self.n_classes)])
            spread = cast(np.eye(self.n_classes)[others])
            rivals = leads[np.arange(self.n_classes)[:, None], others]
            mixes = (rivals[:, :, None] * (filters @ budgets).T).reshape(self.n_classes, -1, len(filters))
            moves = (abs(weights["spatial"] @ budgets).sum(-1) * reaches[:, None]).reshape(-1)
            curvatures = (abs(leads) - leads) / 4 * moves**2

            def sway(projections: Values, leaders: Values, index: int) -> Sway:
                count, filtered = len(projections), self._filtered(weights, projections)
                sizes = self._sizes(filtered)
                directions = (filtered / sizes[..., None]).swapaxes(0, 1).reshape(n_bands, -1, filtered.shape[3])
                gradients = (directions @ backs(index % path.n_phases)).reshape(n_bands, count, filtered.shape[2], -1)
                gradients = gradients.swapaxes(0, 1).reshape(count, len(filters), -1)
                norms = abs(mixes[leaders] @ gradients).reshape(count, 1, self.n_classes - 1, -1).sum(-1)
                return Sway(
                    (norms @ spread[leaders])[:, 0], (curvatures[leaders] / sizes.reshape(count, 1, -1)).sum(-1)
                )

            return sway

        return given

    def _filtered(self, weights: Weights, projections: Values) -> Values:
        """(n, bands, filters, waves of a band)."""
        by_band = projections.reshape(len(projections), self.n_channels, len(self._orders), -1).swapaxes(1, 2)
        return weights["spatial"] @ by_band

    @staticmethod
    def _sizes(filtered: Values) -> Values:
        return ((filtered**2).sum(-1) + SMALL) ** 0.5

    @cached_property
    def _orders(self) -> list[Array]:
        """For each band, its half-cycles in an epoch."""
        low, high = self.config.signal.band_hz or (0.0, self.config.signal.rate_hz / 2)
        hz = np.arange(self.n_times) * self.config.signal.rate_hz / (2 * self.n_times)
        bands = [np.flatnonzero((hz >= max(start, low)) & (hz < min(stop, high))) for start, stop in _BANDS_HZ]
        return [band for band in bands if len(band)]

    def _waves(self) -> Array:
        """Each band's cosine transform, padded with zeros to one length, and scaled so that a norm is an RMS."""
        waves = np.zeros((len(self._orders), max(map(len, self._orders)), self.n_times))
        for band, orders in zip(waves, self._orders, strict=True):
            band[: len(orders)] = np.cos(np.pi * orders[:, None] * (np.arange(self.n_times) + 0.5) / self.n_times)
        return waves.reshape(-1, self.n_times) * 2**0.5 / self.n_times

    def _spatial_shape(self) -> tuple[int, ...]:
        return len(self._orders), min(max(self.n_classes, 3), 6), self.n_channels
