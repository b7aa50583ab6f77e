"""Streaming polyphase resampling."""

from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal

from streamguard.arrays import Array
from streamguard.config import StreamGuardError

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
        self.width = -(-len(self.taps) // self.up)
        padded = np.pad(self.taps, (0, self.width * self.up - len(self.taps)))
        self.phases = padded.reshape(self.width, self.up).T[:, ::-1].copy()
        """(up, width): for each way in which an output sample can lie, its weights on the latest input samples."""
        self.gain = float(np.abs(self.phases).sum(axis=1).max())
        """The largest output when no input is larger than 1."""

    def to_output(self, index: int) -> int:
        """The output sample nearest to this input sample."""
        return (2 * index * self.up + self.down) // (2 * self.down)

    def to_input(self, index: int) -> int:
        """The last input sample at or before this output sample."""
        return index * self.down // self.up

    def needed(self, count: int) -> int:
        """How many input samples give `count` output samples."""
        return ((count - 1) * self.down + self.half) // self.up + 1


class RunningResampler:
    def __init__(self, design: Resampler) -> None:
        self._design = design
        self._past: Array | None = None
        self._n_taken = 0
        self._n_given = 0

    def push(self, samples: Array) -> Array:
        """(n, channels) to the output samples that they complete."""
        design = self._design
        if not design.half:
            return samples
        past = np.zeros((design.width - 1, samples.shape[1])) if self._past is None else self._past
        held = np.concatenate([past, samples])
        self._past = held[len(samples) :].copy()
        first = self._n_taken
        self._n_taken += len(samples)
        n_ready = max((self._n_taken * design.up - 1 - design.half) // design.down + 1, self._n_given)
        # For each new output sample: the newest input that it needs, and its phase.
        newest, phase = np.divmod(np.arange(self._n_given, n_ready) * design.down + design.half, design.up)
        self._n_given = n_ready
        output = np.empty((len(newest), samples.shape[1]))
        if len(newest):
            windows = sliding_window_view(held, design.width, axis=0)
            for row in range(min(design.up, len(newest))):
                rows = output[row :: design.up]
                rows[:] = windows[newest[row] - first :: design.down][: len(rows)] @ design.phases[phase[row]]
        return output
