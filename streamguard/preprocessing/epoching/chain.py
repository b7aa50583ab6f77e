"""Screen, filter, resample and standardise a stream, in chunks of any size."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streamguard.config import Config, limits
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.path.bandpass import BandPass
from streamguard.preprocessing.path.channels import match_channels
from streamguard.preprocessing.path.resampler import Resampler
from streamguard.preprocessing.path.standardiser import MovingStandardiser, fixed_gain
from streamguard.preprocessing.soundness.screen import Flaw, Screen, Screened
from streamguard.recordings import Array


@dataclass(frozen=True)
class Processed:
    raw: Array
    """(n, channels): the kept channels as the source sent them."""
    screened: Screened
    """At the source's rate."""
    filtered: Array
    """(n, channels) in microvolts, at the classifier's rate."""
    standardised: Array
    """The same in the classifier's units. A per-epoch z-score is left to the epoch's cutter."""


class Chain:
    def __init__(self, config: Config, channels: Sequence[str], sfreq: float, baseline: Baseline) -> None:
        limits.check_format(len(channels), sfreq)
        settings, amplitude_uv, self._repair = config.signal, baseline.amplitude_uv, baseline.repair
        self.kept = np.flatnonzero(self._repair.is_kept) if self._repair else np.arange(len(amplitude_uv))
        """The channels that are read. Only they are screened."""
        self._random, self._sfreq = np.random.default_rng(0), sfreq
        self.picks = np.array(match_channels(settings.channels, channels))
        self.resampler = Resampler(sfreq, settings.rate_hz)
        self._band = BandPass(settings.band_hz, settings.filter_order, sfreq)
        self.memory = self._band.memory
        self._screen = Screen(amplitude_uv[self.kept], config.quality.flat_s, sfreq)
        self._gain = fixed_gain(settings, amplitude_uv)
        self._moving = MovingStandardiser(len(self.picks)) if settings.standardise == "moving" else None
        self._broken = True

    def restart(self) -> None:
        """The next sample does not follow on from the last."""
        self._band.restart()
        self._screen.restart()
        self._broken = True

    def push(self, samples_uv: Array) -> Processed:
        """Take (n > 0, source channels)."""
        samples = np.ascontiguousarray(samples_uv[:, self.picks], dtype=np.float64)
        raw = np.ascontiguousarray(samples[:, self.kept]) if self._repair else samples
        screened = self._screen.push(raw)
        if self._repair:
            noise = self._random.standard_normal(samples.shape) * self._repair.noise_uv * self._sfreq**0.5
            samples = self._repair(samples) + noise
        filtered = self.resampler.push(self._filter(samples, screened.flaws >= Flaw.WILD))
        if self._broken:
            screened.flaws[0], self._broken = Flaw.BREAK, False
        standardised = self._moving.push(filtered).standardised if self._moving else filtered * self._gain
        return Processed(raw, screened, filtered, standardised)

    def _filter(self, samples: Array, poisonous: Array) -> Array:
        if not poisonous.any():
            return self._band.push(samples)
        filtered = np.zeros_like(samples)
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(poisonous)) + 1), len(samples)]):
            if poisonous[start]:
                self._band.restart()
            else:
                filtered[start:stop] = self._band.push(samples[start:stop])
        return filtered
