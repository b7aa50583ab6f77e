"""Whether an epoch's channels relate to one another as they do on a living head.

Electrodes on a scalp share much of their signal, but never all of it. Off the head, bridged or fed a test signal
they share all of it, and an amplifier's own noise shares none. Each is judged against the user's calibration.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import fft, signal

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.config import Config
from streamguard.preprocessing.soundness.quality import Problem

_ALPHA_HZ = (7.0, 13.5)
_LEAST_BINS = 4
_MOST = 0.7
_TINY = 1e-30
_ALL_BRIDGED = 0.003


@dataclass(frozen=True)
class Shape:
    """The spatial make-up of one epoch, or the typical one of a head."""

    freedom: float
    """One less the mean squared correlation between channels. Near 0, they carry one signal at any size."""
    residue: float
    """About the power outside the first principal component, with channels in calibrated amplitudes."""
    linkage: float
    """The mean squared correlation with every frequency given equal weight, less what chance gives."""
    distances: Array
    """For each pair of channels, the power of their difference, in squared microvolts."""
    power: float
    """The channels' mean, in the same unit."""
    freedom_beside_alpha: float = 0.0
    """The freedom of the other frequencies, if alpha has most of the power."""

    @classmethod
    def median(cls, shapes: Sequence["Shape"]) -> "Shape":
        return cls.of({name: np.median([getattr(one, name) for one in shapes], axis=0) for name in vars(shapes[0])})

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Shape":
        figures = {name: float(value) for name, value in fields.items() if name != "distances"}
        return cls(distances=fields["distances"], **figures)


class Gauge:
    """Measures shapes, and compares them with a head's."""

    def __init__(self, config: Config) -> None:
        n_channels, n_times = config.epoch_shape
        self._names = config.signal.channels
        self._constants = constants = config.constants
        self._bins = living_bins(config, n_times)
        self._taper = signal.windows.tukey(n_times, 0.25).astype(np.float32)
        hz = fft.rfftfreq(n_times, 1 / config.signal.rate_hz)[self._bins]
        self._is_alpha = (hz >= _ALPHA_HZ[0]) & (hz <= _ALPHA_HZ[1])
        self._chance = 1 / (2 * max(len(hz), 1))
        # On a dense cap, neighbours nearly bridge in ordinary use.
        self._least_distance = max(constants.distance_budget / n_channels, constants.least_distance)

    @staticmethod
    def obstacle(config: Config) -> str | None:
        """Why a head cannot be told under these settings, if it cannot."""
        bins = living_bins(config, config.epoch_shape[1])
        if not config.quality.check_head:
            return "quality.check_head is off"
        if len(config.signal.channels) < 3:
            return "it needs at least three channels"
        return "an epoch holds too few frequencies of the pass band" if bins.stop - bins.start < _LEAST_BINS else None

    def shape(self, filtered: Array, amplitude_uv: Array) -> Shape:
        """From (channels, times) in microvolts."""
        centred = filtered - filtered.mean(axis=1, keepdims=True)
        spectrum = fft.rfft(centred * self._taper)[:, self._bins] / amplitude_uv[:, None]  # (channels, bins)
        bin_powers = (np.square(spectrum.real) + np.square(spectrum.imag)).sum(axis=0)
        covariance = _covariance(spectrum)
        powers = covariance.diagonal() * amplitude_uv**2
        one, other = _pairs(len(filtered))
        shared = covariance[one, other] * amplitude_uv[one] * amplitude_uv[other]
        return Shape(
            freedom=1 - _mean_squared_correlation(covariance),
            residue=float(covariance.trace() - np.sqrt(np.vdot(covariance, covariance))),
            linkage=_mean_squared_correlation(_covariance(spectrum / np.sqrt(bin_powers + _TINY))) - self._chance,
            distances=powers[one] + powers[other] - 2 * shared,
            power=float(powers.sum()) / len(powers),
            freedom_beside_alpha=self._freedom_beside_alpha(spectrum, bin_powers),
        )

    def _freedom_beside_alpha(self, spectrum: Array, bin_powers: Array) -> float:
        if bin_powers @ self._is_alpha <= _MOST * bin_powers.sum() or (~self._is_alpha).sum() < _LEAST_BINS:
            return 0.0
        return 1 - _mean_squared_correlation(_covariance(spectrum[:, ~self._is_alpha]))

    def problem(self, shape: Shape, head: Shape) -> Problem | None:
        return self.common(shape, head) or self.unlinked(shape, head) or self.bridged(shape, head)

    def common(self, shape: Shape, head: Shape) -> Problem | None:
        constants = self._constants
        has_no_residue = shape.residue < constants.least_residue * head.residue
        least_freedom = head.freedom * (
            constants.freedom_with_no_residue if has_no_residue else constants.least_freedom
        )
        if shape.freedom >= least_freedom:
            return None
        # Strong alpha, as with closed eyes, fills every channel but leaves the other frequencies alone.
        if not has_no_residue and shape.freedom_beside_alpha >= least_freedom:
            return None
        if shape.distances.mean() < _ALL_BRIDGED * shape.power:
            detail = "all channels are equal: look for gel or sweat between the electrodes, or a test signal"
            return Problem("bad_signal", Cause.BRIDGED, detail)
        detail = (
            "all channels carry one signal: look whether the headset is on the head, its reference has contact, "
            "and the amplifier's test signal is off"
        )
        return Problem("bad_signal", Cause.COMMON, detail)

    def is_linked(self, head: Shape) -> bool:
        """Whether its channels share enough for an epoch to be told from noise."""
        return head.linkage > 4 * self._chance

    def unlinked(self, shape: Shape, head: Shape) -> Problem | None:
        if shape.linkage >= self._constants.least_linkage * head.linkage or not self.is_linked(head):
            return None
        detail = "the channels share no signal, as electrodes on a head do: look whether the cap is on and plugged in"
        return Problem("bad_signal", Cause.NOISE, detail)

    def bridged(self, shape: Shape, head: Shape) -> Problem | None:
        # A pair that was already bridged in calibration has nothing to fall from.
        is_apart = head.distances > _ALL_BRIDGED * head.power
        shares = np.where(is_apart, shape.distances / (head.distances + _TINY), 1.0)
        closest = int(shares.argmin())
        if shares[closest] >= self._least_distance * np.minimum(shares, 1).mean():
            return None
        one, other = (self._names[channels[closest]] for channels in _pairs(len(self._names)))
        return Problem(
            "bad_signal", Cause.BRIDGED, f"{one} and {other} are bridged: look for gel or sweat between them"
        )


def living_bins(config: Config, n_times: int) -> slice:
    """The Fourier bins in which a head is judged."""
    rate_hz = config.signal.rate_hz
    low_hz, high_hz = config.signal.band_hz or (0.0, rate_hz / 2)

    def between(low: float, high: float) -> slice:
        return slice(max(int(np.ceil(low * n_times / rate_hz)), 1), int(high * n_times / rate_hz) + 1)

    lowest_hz, highest_hz = config.constants.head_band_hz
    inner = between(max(low_hz, lowest_hz), min(high_hz, highest_hz))
    return inner if inner.stop - inner.start >= _LEAST_BINS else between(low_hz, high_hz)


@cache
def _pairs(n_channels: int) -> tuple[Array, ...]:
    return np.triu_indices(n_channels, 1)


def _covariance(spectrum: Array) -> Array:
    """Complex (channels, bins) to real (channels, channels)."""
    parts = np.ascontiguousarray(spectrum).view(float)
    return np.asarray(parts @ parts.T)


def _mean_squared_correlation(covariance: Array) -> float:
    """Over the pairs of different channels."""
    inverse = 1 / (covariance.diagonal() + _TINY)
    count = len(covariance)
    return float((inverse @ np.square(covariance) @ inverse - count) / (count * (count - 1)))
