"""A causal filter in second-order sections, and a bound on how long it remembers."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import signal, special

from streamguard.arrays import Array
from streamguard.config import StreamGuardError

FORGOTTEN = 1e-24


class Filter:
    """The design alone. `RunningFilter` has the state."""

    def __init__(self, sections: Array, sfreq: float) -> None:
        """`sections` is (n, 6), in SciPy's `sos` form. With none, the filter changes nothing."""
        self.sections = sections
        self._sfreq = sfreq

    @classmethod
    def band_pass(cls, band_hz: tuple[float, ...], order: int, sfreq: float) -> Self:
        """A Butterworth filter, or none for an empty band."""
        if not band_hz:
            return cls(np.empty((0, 6)), sfreq)
        if band_hz[1] >= sfreq / 2:
            raise StreamGuardError(
                f"the source's rate of {sfreq:g} Hz is too low for a band up to {band_hz[1]:g} Hz; "
                f"it must exceed {2 * band_hz[1]:g} Hz"
            )
        return cls(signal.butter(order, band_hz, "bandpass", fs=sfreq, output="sos"), sfreq)

    def after_notches(self, notch_hz: tuple[float, ...], quality: float) -> Self:
        """A notch at or above half of the rate has nothing to remove, and is left out."""
        notches = [np.concatenate(signal.iirnotch(hz, quality, self._sfreq)) for hz in notch_hz if hz < self._sfreq / 2]
        return type(self)(np.vstack([*notches, self.sections]), self._sfreq)

    @property
    def keeps_offset(self) -> bool:
        """Notches alone do. A band-pass does not."""
        return bool(self.gain_at(np.zeros(1))[0] > 0.5)

    def __call__(self, samples: Array) -> Array:
        """A whole stretch of (n > 0, channels), from a fresh start."""
        return RunningFilter(self).push(samples)

    @cached_property
    def memory(self) -> int:
        """Samples after which what is left of the response sums to less than `FORGOTTEN`.

        With m poles no larger than rho, it lies under that of m poles at rho, whose tail is a negative binomial's.
        """
        if not len(self.sections):
            return 1
        poles = np.concatenate([np.roots(section[3:]) for section in self.sections])
        rho = np.abs(poles).max()
        if rho < 1:
            whole_sum = np.abs(self.sections[:, :3]).sum(axis=1).prod() / (1 - rho) ** len(poles)
            lengths = np.unique(np.geomspace(1, 1e9, 400).astype(int))
            is_enough = whole_sum * special.betainc(lengths, len(poles), rho) < FORGOTTEN
            if is_enough.any():
                return int(lengths[is_enough][0]) + 2 * len(self.sections)
        raise StreamGuardError(
            "at this source's rate the band-pass rings for too long to be bounded; widen signal.band_hz, or raise its "
            "low edge"
        )

    def gain_at(self, hz: Array) -> Array:
        if not len(self.sections):
            return np.ones(len(hz))
        return np.asarray(np.abs(signal.sosfreqz(self.sections, hz, fs=self._sfreq)[1]))

    def impulse_response(self, length: int) -> Array:
        impulse = signal.unit_impulse(length)
        return np.asarray(signal.sosfilt(self.sections, impulse) if len(self.sections) else impulse)


class RunningFilter:
    """It starts from the first sample's level, so that an offset does not ring."""

    def __init__(self, design: Filter) -> None:
        self._sections = design.sections
        self._keeps_offset = design.keeps_offset
        self._level: Array | None = None
        self._state = np.empty(0)

    def restart(self) -> None:
        self._level = None

    def push(self, samples: Array) -> Array:
        """(n > 0, channels) to the same shape."""
        if not len(self._sections):
            return samples
        if self._level is None:
            self._level = samples[0].copy()
            self._state = np.zeros((len(self._sections), 2, samples.shape[1]))
        filtered, self._state = signal.sosfilt(self._sections, samples - self._level, axis=0, zi=self._state)
        return np.asarray(filtered + self._level if self._keeps_offset else filtered)
