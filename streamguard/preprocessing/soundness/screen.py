"""Sample-by-sample screening of the raw signal, before it can reach the filter."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config

LARGEST_UV = 1e12
_RUN = 8
_MIXES = np.array([pow(0x9E3779B97F4A7C15, lag, 1 << 64) for lag in range(_RUN)], np.uint64)


class Flaw(IntEnum):
    NONE = 0
    FLAT = 1
    WILD = 2
    NOT_FINITE = 3
    BREAK = 4
    """The first sample after a start or a gap."""


@dataclass(frozen=True)
class Screened:
    """One entry a sample."""

    flaws: Array
    culprits: Array
    """The first channel that shows the flaw, or its complement (~) if most do."""
    digests: Array
    """A hash of the sample and the seven before it; equal digests mean a repeated block."""
    clearances: Array
    """In robust SDs, at least how far every channel's step is from the limit at which it restarts the filter."""


class Screen:
    def __init__(self, amplitude_uv: Array, config: Config, sfreq: float) -> None:
        self._amplitude = amplitude_uv
        self._wild_sd = config.constants.wild_step_sd
        self._wild_step = self._wild_sd * amplitude_uv
        # Not zero, so that volts sent for microvolts are flat too.
        self._flat_step = config.constants.flat_step_sd * min(1, 256 / sfreq) * amplitude_uv
        self._flat_samples = max(round(config.quality.flat_s * sfreq), 4)
        self._previous: Array | None = None
        self._held = np.zeros(len(amplitude_uv), dtype=np.int64)
        self._salts = np.random.default_rng(0).integers(1 << 62, size=len(amplitude_uv), dtype=np.uint64) * 2 + 1
        self._hashes = np.zeros(_RUN - 1, dtype=np.uint64)

    def restart(self) -> None:
        self._previous = None

    def push(self, samples: Array) -> Screened:
        """Raw (n, channels), in microvolts."""
        flaws = np.zeros(len(samples), np.int8)
        culprits = np.zeros(len(samples), np.int16)
        is_invalid = ~(np.abs(samples) < LARGEST_UV)
        samples = np.where(is_invalid, np.nan, samples)
        before = np.concatenate([samples[:1] if self._previous is None else self._previous, samples[:-1]])
        steps = np.abs(samples - before)
        self._previous = samples[-1:].copy()
        # A worse flaw is written over a lesser one.
        for flaw, is_found in (
            (Flaw.FLAT, self._flat(steps <= self._flat_step)),
            (Flaw.WILD, steps > self._wild_step),
            (Flaw.NOT_FINITE, is_invalid),
        ):
            if is_found.any():
                rows = is_found.any(axis=1)
                first = is_found[rows].argmax(axis=1)
                flaws[rows] = flaw
                culprits[rows] = np.where(is_found[rows].mean(axis=1) > 0.5, ~first, first)
        return Screened(flaws, culprits, self._digests(samples), self._clearances(steps))

    def _clearances(self, steps: Array) -> Array:
        most = self._wild_sd / 2
        if not (steps > self._wild_step / 2).any():
            return np.full(len(steps), most, np.float32)
        return np.asarray(np.fmin.reduce(np.abs(steps / self._amplitude - self._wild_sd), axis=1, initial=most))

    def _flat(self, unchanged: Array) -> Array:
        if not unchanged.any():
            self._held[:] = 0
            return unchanged
        position = np.arange(1, len(unchanged) + 1)[:, None]
        held = position - np.maximum.accumulate(np.where(unchanged, -self._held, position), axis=0)
        self._held = held[-1].copy()
        return np.asarray(held >= self._flat_samples)

    def _digests(self, samples: Array) -> Array:
        bits = samples.view(np.uint64)
        hashes = np.concatenate([self._hashes, ((bits ^ (bits >> 32)) * self._salts).sum(axis=1)])
        self._hashes = hashes[len(samples) :].copy()
        return np.convolve(hashes, _MIXES, "valid")
