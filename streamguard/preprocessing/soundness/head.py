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

from streamguard.config import Config
from streamguard.preprocessing.soundness.quality import Problem
from streamguard.recordings import Array

_BAND_HZ = (3.0, 35.0)
"""Above drift and most of a blink, and below mains."""
_ALPHA_HZ = (7.0, 13.5)
_LEAST_BINS = 4
_MOST = 0.7
_TINY = 1e-30
# Shares of the calibration's figure. docs/operations.md has what real EEG and each fault give.
_LEAST_FREEDOM = 0.17
_LEAST_RESIDUE, _FREEDOM_WITH_NO_RESIDUE = 0.2, 0.6
_LEAST_LINKAGE = 0.2
_LEAST_DISTANCE, _DISTANCE_BUDGET = 0.012, 0.3
"""The limit is the budget over the number of channels: on a dense cap, neighbours nearly bridge in ordinary use."""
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
        self._names, (n_channels, n_times) = config.signal.channels, config.epoch_shape
        self._bins, self._taper = living_bins(config, n_times), signal.windows.tukey(n_times, 0.25).astype(np.float32)
        hz = fft.rfftfreq(n_times, 1 / config.signal.rate_hz)[self._bins]
        self._is_alpha = (hz >= _ALPHA_HZ[0]) & (hz <= _ALPHA_HZ[1])
        self._chance = 1 / (2 * max(self._bins.stop - self._bins.start, 1))
        self._least_distance = max(_DISTANCE_BUDGET / n_channels, _LEAST_DISTANCE)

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
        spectrum = fft.rfft(centred * self._taper)[:, self._bins] / amplitude_uv[:, None]
        parts = spectrum.view(float)
        evened = (spectrum / np.sqrt(np.square(np.abs(spectrum)).sum(axis=0) + _TINY)).view(float)
        covariance = parts @ parts.T
        powers, (one, other) = covariance.diagonal() * amplitude_uv**2, _pairs(len(filtered))
        beside_alpha = 0.0
        if np.square(np.abs(spectrum[:, self._is_alpha])).sum() > _MOST * covariance.trace():
            rest = np.ascontiguousarray(spectrum[:, ~self._is_alpha]).view(float)
            beside_alpha = 1 - _mean_squared_correlation(rest @ rest.T) if rest.shape[1] >= 2 * _LEAST_BINS else 0.0
        return Shape(
            freedom_beside_alpha=beside_alpha,
            freedom=1 - _mean_squared_correlation(covariance),
            residue=float(covariance.trace() - np.sqrt(np.vdot(covariance, covariance))),
            linkage=_mean_squared_correlation(evened @ evened.T) - self._chance,
            distances=powers[one]
            + powers[other]
            - 2 * covariance[one, other] * amplitude_uv[one] * amplitude_uv[other],
            power=float(powers.mean()),
        )

    def problem(self, shape: Shape, head: Shape) -> Problem | None:
        return self.common(shape, head) or self.unlinked(shape, head) or self.bridged(shape, head)

    def common(self, shape: Shape, head: Shape) -> Problem | None:
        has_no_residue = shape.residue < _LEAST_RESIDUE * head.residue
        if shape.freedom >= (_FREEDOM_WITH_NO_RESIDUE if has_no_residue else _LEAST_FREEDOM) * head.freedom:
            return None
        # Strong alpha, as with closed eyes, fills every channel but leaves the other frequencies alone.
        if not has_no_residue and shape.freedom_beside_alpha >= _LEAST_FREEDOM * head.freedom:
            return None
        if shape.distances.mean() < _ALL_BRIDGED * shape.power:
            detail = "all channels are equal: look for gel or sweat between the electrodes, or a test signal"
            return Problem("bad_signal", "bridged", detail)
        detail = (
            "all channels carry one signal: look whether the headset is on the head, its reference has contact, "
            "and the amplifier's test signal is off"
        )
        return Problem("bad_signal", "common", detail)

    def is_linked(self, head: Shape) -> bool:
        """Whether its channels share enough for an epoch to be told from noise."""
        return head.linkage > 4 * self._chance

    def unlinked(self, shape: Shape, head: Shape) -> Problem | None:
        if shape.linkage >= _LEAST_LINKAGE * head.linkage or not self.is_linked(head):
            return None
        detail = "the channels share no signal, as electrodes on a head do: look whether the cap is on and plugged in"
        return Problem("bad_signal", "noise", detail)

    def bridged(self, shape: Shape, head: Shape) -> Problem | None:
        # A pair that was already bridged in calibration has nothing to fall from.
        is_apart = head.distances > _ALL_BRIDGED * head.power
        shares = np.where(is_apart, shape.distances / (head.distances + _TINY), 1.0)
        closest = int(shares.argmin())
        if shares[closest] >= self._least_distance * np.minimum(shares, 1).mean():
            return None
        one, other = (self._names[channels[closest]] for channels in _pairs(len(self._names)))
        return Problem("bad_signal", "bridged", f"{one} and {other} are bridged: look for gel or sweat between them")


def living_bins(config: Config, n_times: int) -> slice:
    """The Fourier bins in which a head is judged."""
    rate_hz = config.signal.rate_hz
    low_hz, high_hz = config.signal.band_hz or (0.0, rate_hz / 2)

    def between(low: float, high: float) -> slice:
        return slice(max(int(np.ceil(low * n_times / rate_hz)), 1), int(high * n_times / rate_hz) + 1)

    inner = between(max(low_hz, _BAND_HZ[0]), min(high_hz, _BAND_HZ[1]))
    return inner if inner.stop - inner.start >= _LEAST_BINS else between(low_hz, high_hz)


@cache
def _pairs(n_channels: int) -> tuple[Array, ...]:
    return np.triu_indices(n_channels, 1)


def _mean_squared_correlation(covariance: Array) -> float:
    inverse, count = 1 / (covariance.diagonal() + _TINY), len(covariance)
    return float((inverse @ np.square(covariance) @ inverse - count) / (count * (count - 1)))
