"""The linear path from raw samples to an epoch, walked backwards: docs/proof.md, step 1."""

import numpy as np
from scipy import signal

from streamguard.config import Config
from streamguard.preprocessing.path.bandpass import BandPass
from streamguard.preprocessing.path.resampler import Resampler
from streamguard.recordings import Array

_CUT = 5e-4
"""The filter's response is followed until this much of its L1 norm is left. The rest is bounded, not dropped."""


class Path:
    """The real band-pass at a source's rate, then the real resampler."""

    def __init__(self, config: Config, sfreq: float) -> None:
        settings = config.signal
        self._resampler, band = (
            Resampler(sfreq, settings.rate_hz),
            BandPass(settings.band_hz, settings.filter_order, sfreq),
        )
        response = band.impulse_response(band.memory)
        tails = np.append(np.cumsum(np.abs(response[::-1]))[::-1], 0.0)
        length = int((tails > _CUT).sum())
        self._response, self._leak = response[:length], tails[length] * self._resampler.gain

    @property
    def n_phases(self) -> int:
        """How many ways an epoch can lie on the source's samples. Its first sample modulo this says which."""
        return self._resampler.up

    def back(self, waves: Array, phase: int) -> Array:
        """(n, times) weights on an epoch to (n, inputs) weights on what an attacker controls, each within one budget.

        The inputs are the raw samples, and then one for each wave, which stands for all that came before the cut.
        """
        resampler = self._resampler
        padded = np.pad(waves, ((0, 0), (phase, 0)))
        # The resampler's transpose. Its taps are symmetric, and `half` is their delay.
        taps = np.pad(resampler.taps, (-resampler.half % resampler.up, 0))
        filtered = signal.upfirdn(taps, padded, resampler.down, resampler.up)[:, resampler.to_input(phase) :]
        raw = signal.fftconvolve(filtered, self._response[None, ::-1], axes=1)
        return np.hstack([raw, np.diag(self._leak * np.abs(waves).sum(axis=1))])


def reach(rows: Array) -> float:
    """An upper bound on the L2 norm of `rows @ d`, over all d with entries in [-1, 1]: docs/proof.md, step 3."""
    weights = np.sqrt(np.square(rows).sum(axis=0)) + 1e-300
    return float(np.sqrt(weights.sum() * np.linalg.eigvalsh(rows / weights @ rows.T)[-1]))
