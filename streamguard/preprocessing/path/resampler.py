"""Streaming polyphase resampling."""

from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from streamguard.config import StreamGuardError
from streamguard.recordings import Array

_ZERO_CROSSINGS = 10


class Resampler:
    """Equals `scipy.signal.resample_poly`. An output sample waits for ten periods of the slower rate."""

    def __init__(self, source_hz: float, target_hz: float) -> None:
        ratio = Fraction(target_hz / source_hz).limit_denominator(1024)
        if not Fraction(1, 1000) <= ratio <= 16:
            raise StreamGuardError(f"cannot resample a source at {source_hz:g} Hz to {target_hz:g} Hz")
        self.up, self.down = ratio.numerator, ratio.denominator
        slower = max(self.up, self.down)
        self.half = 0 if slower == 1 else _ZERO_CROSSINGS * slower
        self.reach = -(-self.half // self.up)
        """How many input samples before its own time an output sample is made of."""
        self.taps = np.ones(1)
        if self.half:
            self.taps = self.up * signal.firwin(2 * self.half + 1, 1 / slower, window=("kaiser", 5.0))
        self._width = -(-len(self.taps) // self.up)
        padded = np.pad(self.taps, (0, self._width * self.up - len(self.taps)))
        self._phases = padded.reshape(self._width, self.up).T[:, ::-1].copy()
        self.gain = float(np.abs(self._phases).sum(axis=1).max())
        """The largest output when no input is larger than 1."""
        self._past: Array | None = None
        self._taken = self._given = 0

    def to_output(self, index: int) -> int:
        """The output sample nearest to this input sample."""
        return (2 * index * self.up + self.down) // (2 * self.down)

    def to_input(self, index: int) -> int:
        """The last input sample at or before this output sample."""
        return index * self.down // self.up

    def needed(self, count: int) -> int:
        """How many input samples give `count` output samples."""
        return ((count - 1) * self.down + self.half) // self.up + 1

    def push(self, samples: Array) -> Array:
        if not self.half:
            return samples
        past = np.zeros((self._width - 1, samples.shape[1])) if self._past is None else self._past
        held, first = np.concatenate([past, samples]), self._taken
        self._past, self._taken = held[len(samples) :].copy(), first + len(samples)
        ready = max((self._taken * self.up - 1 - self.half) // self.down + 1, self._given)
        newest, phase = np.divmod(np.arange(self._given, ready) * self.down + self.half, self.up)
        self._given = ready
        output = np.empty((len(newest), samples.shape[1]))
        if len(newest):
            windows = sliding_window_view(held, self._width, axis=0)
            for row in range(min(self.up, len(newest))):
                rows = output[row :: self.up]
                rows[:] = windows[newest[row] - first :: self.down][: len(rows)] @ self._phases[phase[row]]
        return output
