"""Screen, filter, resample and standardise a stream, in chunks of any size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config, limits
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.path.channels import match_channels
from streamguard.preprocessing.path.signal_path import RunningPath, SignalPath
from streamguard.preprocessing.path.standardiser import MovingStandardiser, fixed_gain
from streamguard.preprocessing.soundness.screen import LARGEST_UV, Flaw, Screen, Screened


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
        settings = config.signal
        self.picks = np.array(match_channels(settings.channels, channels))
        """The source's column for each of the classifier's channels."""
        self.path = SignalPath(settings, sfreq)
        self._running = RunningPath(self.path)
        self._repair = baseline.repair
        self.kept = np.flatnonzero(self._repair.is_kept) if self._repair else np.arange(len(self.picks))
        """The channels that are read. Only they are screened."""
        self._screen = Screen(baseline.amplitude_uv[self.kept], config, sfreq)
        self._random = np.random.default_rng(0)
        self._sfreq = sfreq
        self._gain = fixed_gain(settings, baseline.amplitude_uv).repeat(len(self.path.input_filters))
        own = [RunningPath(self.path, design) for design in self.path.input_filters]
        self._branches = own if settings.has_own_input else []
        references = match_channels(settings.reference_channels, channels) if settings.reference else []
        self._n_references = len(references)
        self._outer_references = [column for column in references if column not in self.picks]
        self._moving = MovingStandardiser(len(self.picks)) if settings.standardise == "moving" else None
        self._is_broken = True

    def restart(self) -> None:
        """The next sample does not follow on from the last."""
        for running in (self._running, *self._branches):
            running.restart()
        self._screen.restart()
        self._is_broken = True

    def push(self, samples_uv: Array) -> Processed:
        """Take (n > 0, source channels)."""
        samples = np.ascontiguousarray(samples_uv[:, self.picks], dtype=np.float64)
        outer = (
            np.ascontiguousarray(samples_uv[:, self._outer_references]).sum(axis=1) if self._outer_references else 0.0
        )
        if self._outer_references:
            samples[~(np.abs(outer) < LARGEST_UV)] = np.nan  # With no reference, no channel has a value.
        raw = np.ascontiguousarray(samples[:, self.kept]) if self._repair else samples
        screened = self._screen.push(raw)
        if self._repair:
            noise = self._random.standard_normal(samples.shape) * self._repair.noise_uv * self._sfreq**0.5
            samples = self._repair(samples) + noise
        filtered = self._running.push(samples, screened.flaws >= Flaw.WILD)
        if self._is_broken:
            screened.flaws[0] = Flaw.BREAK
            self._is_broken = False
        input_uv = self._own_input(samples, outer, screened.flaws) if self._branches else filtered
        standardised = self._moving.push(input_uv).standardised if self._moving else input_uv * self._gain
        return Processed(raw, screened, filtered, standardised)

    def _own_input(self, samples: Array, outer: Array | float, flaws: Array) -> Array:
        """(n, channels x bands). `outer` is the sum of the reference's electrodes that are none of the channels."""
        if self._n_references:
            reference = (samples * self.path.reference_shares).sum(axis=1) + outer / self._n_references
            samples = samples - reference[:, None]
        is_impossible = (flaws == Flaw.WILD) | (flaws == Flaw.NOT_FINITE) | ~np.isfinite(samples).all(axis=1)
        bands = np.stack([branch.push(samples, is_impossible) for branch in self._branches], axis=2)
        return bands.reshape(len(bands), len(self._gain))
