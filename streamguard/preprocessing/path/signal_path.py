"""The linear path from a source's samples to the classifier's rate: notches and band-pass, then the resampler.

It is built here and nowhere else. The stream runs it forwards, the proof walks it backwards (docs/proof.md, step 1),
and the attacks' twin is made of its responses. So all three describe the same path.

A reference or a filter bank is a branch of it that only the classifier reads. The checks of the signal and the witness
read the trunk, so no choice of reference can hide a fault or change a proof.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import signal

from streamguard.arrays import Array
from streamguard.config.settings import SignalSettings
from streamguard.preprocessing.path.filters import Filter, RunningFilter
from streamguard.preprocessing.path.resampler import Resampler, RunningResampler
from streamguard.recordings.names import canonical

_CUT = 5e-4
"""The filter's response is followed until this much of its L1 norm is left. The rest is bounded, not dropped."""


@dataclass(frozen=True)
class _CutResponse:
    head: Array
    tail_norm: float
    """The L1 norm of all that follows the head."""


class SignalPath:
    """For a source at one rate. It never changes."""

    def __init__(self, settings: SignalSettings, sfreq: float) -> None:
        def design(band_hz: tuple[float, ...]) -> Filter:
            band_pass = Filter.band_pass(band_hz, settings.filter_order, sfreq)
            return band_pass.after_notches(settings.notch_hz, settings.notch_q)

        self.filter = design(settings.band_hz)
        self.input_filters = [design(band_hz) for band_hz in settings.bank_hz] or [self.filter]
        """Those that the classifier's input goes through, after its reference."""
        references = [canonical(name) for name in settings.reference_channels]
        shares = [references.count(canonical(name)) / max(len(references), 1) for name in settings.channels]
        self.reference_shares = np.array(shares)
        """(channels,): each one's part in the reference. Any rest comes from electrodes that nothing else reads."""
        self.resampler = Resampler(sfreq, settings.rate_hz)

    @property
    def n_phases(self) -> int:
        """How many ways an epoch can lie on the source's samples. Its first sample modulo this says which."""
        return self.resampler.up

    def back(self, waves: Array, phase: int) -> Array:
        """The transpose: (n, times) weights on an epoch to (n, inputs) weights on what an attacker controls.

        The inputs are the raw samples, and then one for each wave, which stands for all that came before the cut.
        Each input lies within one budget.
        """
        resampler = self.resampler
        response = self._cut_response
        padded = np.pad(waves, ((0, 0), (phase, 0)))
        # The resampler's taps are symmetric, and `half` is their delay.
        taps = np.pad(resampler.taps, (-resampler.half % resampler.up, 0))
        on_filtered = signal.upfirdn(taps, padded, resampler.down, resampler.up)[:, resampler.to_input(phase) :]
        on_raw = signal.fftconvolve(on_filtered, response.head[None, ::-1], axes=1)
        on_far_past = response.tail_norm * resampler.gain * np.abs(waves).sum(axis=1)
        return np.hstack([on_raw, np.diag(on_far_past)])

    @cached_property
    def _cut_response(self) -> _CutResponse:
        response = self.filter.impulse_response(self.filter.memory)
        tail_norms = np.append(np.cumsum(np.abs(response[::-1]))[::-1], 0.0)
        length = max(int((tail_norms > _CUT).sum()), 1)
        return _CutResponse(response[:length].copy(), float(tail_norms[length]))


class RunningPath:
    """The path with the state of one stream."""

    def __init__(self, path: SignalPath, design: Filter | None = None) -> None:
        self._filter = RunningFilter(design or path.filter)
        self._resampler = RunningResampler(path.resampler)

    def restart(self) -> None:
        """The next sample does not follow on from the last."""
        self._filter.restart()

    def push(self, samples: Array, is_impossible: Array) -> Array:
        """(n > 0, channels) at the source's rate to (m, channels) at the classifier's.

        An impossible sample gives zeros and restarts the filter, so that it cannot ring.
        """
        if not is_impossible.any():
            return self._resampler.push(self._filter.push(samples))
        filtered = np.zeros_like(samples)
        edges = [0, *(np.flatnonzero(np.diff(is_impossible)) + 1), len(samples)]
        for start, stop in pairwise(edges):
            if is_impossible[start]:
                self._filter.restart()
            else:
                filtered[start:stop] = self._filter.push(samples[start:stop])
        return self._resampler.push(filtered)
