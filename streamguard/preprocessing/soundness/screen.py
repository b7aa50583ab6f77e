"""Sample-by-sample screening of the raw signal, before it can reach the filter."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from streamguard.recordings import Array

LARGEST_UV = 1e12
WILD_STEP_SD = 200.0
_FLAT_STEP_SD = 0.005
"""Not zero, so that volts sent for microvolts are flat too. It shrinks for rates above 256 Hz, as real steps do."""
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
    def __init__(self, amplitude_uv: Array, flat_s: float, sfreq: float) -> None:
        self._amplitude, self._wild_step = amplitude_uv, WILD_STEP_SD * amplitude_uv
        self._flat_step = _FLAT_STEP_SD * min(1, 256 / sfreq) * amplitude_uv
        self._flat_samples = max(round(flat_s * sfreq), 4)
        self._previous: Array | None = None
        self._held = np.zeros(len(amplitude_uv), dtype=np.int64)
        self._salts = np.random.default_rng(0).integers(1 << 62, size=len(amplitude_uv), dtype=np.uint64) * 2 + 1
        self._hashes = np.zeros(_RUN - 1, dtype=np.uint64)

    def restart(self) -> None:
        self._previous = None

    def push(self, samples: Array) -> Screened:
        invalid = ~(np.abs(samples) < LARGEST_UV)
        samples = np.where(invalid, np.nan, samples)
        steps = np.diff(samples, axis=0, prepend=samples[:1] if self._previous is None else self._previous)
        steps, self._previous = np.abs(steps), samples[-1:].copy()
        flaws, culprits = np.zeros(len(samples), np.int8), np.zeros(len(samples), np.int16)
        for flaw, found in (
            (Flaw.FLAT, self._flat(steps <= self._flat_step)),
            (Flaw.WILD, steps > self._wild_step),
            (Flaw.NOT_FINITE, invalid),
        ):
            if found.any():
                rows = found.any(axis=1)
                first = found[rows].argmax(axis=1)
                flaws[rows], culprits[rows] = flaw, np.where(found[rows].mean(axis=1) > 0.5, ~first, first)
        clearances = np.full(len(samples), WILD_STEP_SD / 2, np.float32)
        if (steps > self._wild_step / 2).any():
            clearances = np.fmin.reduce(
                np.abs(steps / self._amplitude - WILD_STEP_SD), axis=1, initial=WILD_STEP_SD / 2
            )
        return Screened(flaws, culprits, self._digests(samples), clearances)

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
