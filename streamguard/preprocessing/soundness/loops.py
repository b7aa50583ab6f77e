"""Finding a source that plays its own past again, though noise has been added or some channels are still live."""

from dataclasses import dataclass

import numpy as np
from scipy import signal

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.preprocessing.ring import Ring
from streamguard.preprocessing.soundness.screen import LARGEST_UV

_BLOCK_S = 0.25
_TEMPLATE_S = 0.5
_FILTER_S = 0.2
_HIGHEST_HZ = 30.0
_MOST_PROBES = 8
_PROBES_A_BLOCK = 2
_OVERSAMPLING = 8
_SPOT_CHECKS = 12
_FINALISTS = 8


@dataclass(frozen=True)
class Loop:
    channel: int
    lag_s: float


class LoopFinder:
    """After each block, looks for the last half second of a channel anywhere in its last `quality.loop_s`.

    It works at the source's rate, where a loop is a whole number of samples. Its filter takes out what recurs in
    living EEG too: drift, blinks and mains. The probed channels take turns, and one that loops keeps its turn.
    """

    def __init__(self, n_channels: int, sfreq: float, config: Config, keep_s: float) -> None:
        self._sfreq = sfreq
        self._constants = config.constants
        self._block = max(round(_BLOCK_S * sfreq), 1)
        self._width = max(round(_TEMPLATE_S * sfreq), 2 * _SPOT_CHECKS)
        self._reach = round((config.quality.loop_s + _BLOCK_S) * sfreq) + self._width
        self._probes = np.linspace(0, n_channels - 1, min(n_channels, _MOST_PROBES)).round().astype(int)
        highest_hz = min(_HIGHEST_HZ, 0.4 * sfreq)
        smoothing = signal.firwin(round(_FILTER_S * sfreq) | 1, highest_hz, window=("kaiser", 7), fs=sfreq)
        difference = np.concatenate([[1], np.zeros(max(round(sfreq / highest_hz / 2) - 1, 0)), [-1]])
        self._taps = np.convolve(smoothing, difference)[:, None]
        self._spots = np.linspace(0, self._width - 1, _SPOT_CHECKS).astype(int)
        self._waiting = [np.zeros((len(self._taps) - 1, len(self._probes)))]
        self._n_waiting = self._turn = 0
        self._pasts = [Ring(self._reach + 2 * self._block, dtype=np.float32) for _ in self._probes]
        self._found = Ring(round(keep_s / _BLOCK_S * 2), (2,), np.int64)
        """For each block, the lag in samples (0 for none) and the channel."""

    def push(self, samples: Array) -> None:
        """Raw (n, channels)."""
        self._waiting.append(samples[:, self._probes])
        self._n_waiting += len(samples)
        if whole := self._n_waiting // self._block * self._block:
            raw = np.concatenate(self._waiting)
            self._waiting, self._n_waiting = [raw[whole:]], self._n_waiting - whole
            raw = np.where(np.abs(raw) < LARGEST_UV, raw, 0)[: whole + len(self._taps) - 1]
            filtered = signal.fftconvolve(raw, self._taps, "valid", axes=0).T
            for start in range(0, whole, self._block):
                for past, channel in zip(self._pasts, filtered, strict=True):
                    past.append(channel[start : start + self._block])
                self._found.append(np.array([self._search()]))

    def within(self, first: int, stop: int) -> Loop | None:
        """A loop seen in the blocks that end among these samples, or else in the one before."""
        last = stop // self._block
        found = self._found[max(min(first // self._block, last - 1), 0) : last]
        for lag, channel in found[found[:, 0] > 0]:
            return Loop(int(channel), lag / self._sfreq)
        return None

    def _search(self) -> tuple[int, int]:
        for _ in range(min(_PROBES_A_BLOCK, len(self._probes))):
            past = self._pasts[self._turn]
            if lag := self._lag(past[max(past.count - self._reach, 0) : past.count]):
                return lag, self._probes[self._turn]
            self._turn = (self._turn + 1) % len(self._probes)
        return 0, 0

    def _lag(self, past: Array) -> int:
        """Sifts the places by the template's peak, then by a few spots, and compares only the best in full."""
        template = past[-self._width :]
        n_places = len(past) - 2 * self._width + 1
        if n_places < 1:
            return 0
        sizes = np.abs(template)
        peak = int(sizes.argmax())
        allowed = self._constants.loop_mismatch * np.partition(sizes, self._width // 2)[self._width // 2]
        places = np.flatnonzero(np.abs(past[peak : peak + n_places] - template[peak]) < 2.5 * allowed)
        spots = self._spots[:, None]
        misses = np.square(past.take(spots + places) - template[spots]).mean(axis=0)
        is_close = misses < 2 * allowed**2
        for place in places[is_close][np.argsort(misses[is_close])[:_FINALISTS]]:
            mismatch = np.square(past[place : place + self._width] - template).mean()
            if mismatch >= allowed**2:
                continue
            if mismatch <= self._constants.loop_mismatch_beside_rhythm * self._unforeseen(template):
                return int(len(past) - self._width - place)
        return 0

    def _unforeseen(self, template: Array) -> float:
        """The template's power outside its strongest rhythm, which would recur without any loop."""
        size = _OVERSAMPLING * self._width
        cycles = np.abs(np.fft.rfft(template, size)).argmax() / size
        angles = 2 * np.pi * cycles * np.arange(self._width)
        waves = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        # The rhythm may wax and wane.
        waves = np.hstack([waves * np.linspace(-1, 1, self._width)[:, None] ** power for power in range(3)])
        return float(np.square(template - waves @ np.linalg.lstsq(waves, template)[0]).mean())
