"""The causal band-pass."""

import numpy as np
from scipy import signal, special

from streamguard.config import StreamGuardError
from streamguard.recordings import Array

FORGOTTEN = 1e-24


class BandPass:
    """A Butterworth filter that starts from the first sample's level, so that an offset does not ring."""

    def __init__(self, band_hz: tuple[float, ...], order: int, sfreq: float) -> None:
        if band_hz and band_hz[1] >= sfreq / 2:
            raise StreamGuardError(
                f"the source's rate of {sfreq:g} Hz is too low for a band up to {band_hz[1]:g} Hz; "
                f"it must exceed {2 * band_hz[1]:g} Hz"
            )
        self._sos = signal.butter(order, band_hz, "bandpass", fs=sfreq, output="sos") if band_hz else None
        self._sfreq = sfreq
        self._level: Array | None = None
        self._state = np.empty(0)

    def restart(self) -> None:
        self._level = None

    def push(self, samples: Array) -> Array:
        """(n > 0, channels) to the same shape."""
        if self._sos is None:
            return samples
        if self._level is None:
            self._level = samples[0].copy()
            self._state = np.zeros((len(self._sos), 2, samples.shape[1]))
        filtered, self._state = signal.sosfilt(self._sos, samples - self._level, axis=0, zi=self._state)
        return np.asarray(filtered)

    @property
    def memory(self) -> int:
        """Samples after which what is left of the response sums to less than `FORGOTTEN`.

        With m poles no larger than rho, it lies under that of m poles at rho, whose tail is a negative binomial's.
        """
        if self._sos is None:
            return 1
        poles = np.concatenate([np.roots(section[3:]) for section in self._sos])
        rho, count = np.abs(poles).max(), len(poles)
        if rho < 1:
            total = np.abs(self._sos[:, :3]).sum(axis=1).prod() / (1 - rho) ** count
            lengths = np.unique(np.geomspace(1, 1e9, 400).astype(int))
            for length in lengths[total * special.betainc(lengths, count, rho) < FORGOTTEN]:
                return int(length) + count
        raise StreamGuardError(
            "at this source's rate the band-pass rings for too long to be bounded; widen signal.band_hz, or raise its "
            "low edge"
        )

    def gain_at(self, hz: Array) -> Array:
        return np.ones(len(hz)) if self._sos is None else np.abs(signal.sosfreqz(self._sos, hz, fs=self._sfreq)[1])

    def impulse_response(self, length: int) -> Array:
        impulse = signal.unit_impulse(length)
        return np.asarray(impulse if self._sos is None else signal.sosfilt(self._sos, impulse))
