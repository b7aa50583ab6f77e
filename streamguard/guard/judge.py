"""The second stage: from a window to a verdict. It adds to the scoring what needs a stream: drift and warm-up."""

import zlib
from dataclasses import replace

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.causes import Cause
from streamguard.guard.drift import Drift
from streamguard.guard.scoring import Scorer
from streamguard.preprocessing.epoching.history import History, Window
from streamguard.preprocessing.path.standardiser import fixed_gain
from streamguard.preprocessing.soundness.quality import Levels, Problem, muscle_problem
from streamguard.rules.verdict import Demands, Verdict

_STREAM_CHECKS = ("signal_quality", "timing", "drift", "alarm")
_OUT_OF_REACH = 1e9
"""A shift of a detector's threshold that no score can make up."""


class Judge:
    def __init__(self, bundle: Bundle, sfreq: float, seed: int, demands: Demands) -> None:
        self._bundle = bundle
        self._seed = seed
        self._demands = demands
        self._drift = Drift(bundle)
        self._deaf_to_bridges = {
            tail.key: _OUT_OF_REACH
            for tail in bundle.drifting_tails
            if bundle.panel.detectors[tail.detector].trips_on_bridges
        }
        self.switch_to(sfreq)

    @property
    def is_warm(self) -> bool:
        return self._drift.is_warm

    def switch_to(self, sfreq: float) -> None:
        """A source at this rate begins. What drift has learnt stays."""
        self.active = self._bundle.for_source(sfreq)
        self.prover = self._bundle.prover(sfreq)
        self.dropped = [name for name in self._bundle.panel.detectors if name not in self.active.panel.detectors]
        """The detectors that cannot run at the source's rate."""
        self.demand(self._demands)
        # The witness reads microvolts, which the other standardisations do not give back.
        signal = self._bundle.config.signal
        self._proves_alone = signal.standardise in ("robust", "none") and not signal.has_own_input
        self._score_alone = Scorer(self.active, self.prover if self._proves_alone else None, Demands())
        self._drift.renumber()

    def demand(self, demands: Demands) -> None:
        self._demands = demands
        self._score = Scorer(self.active, self.prover, demands)

    def follow(self, history: History) -> None:
        """Call this whenever the history has grown."""
        self._drift.observe(history)

    def __call__(self, window: Window) -> Verdict:
        if window.problem:
            return Verdict.of(window.problem, window)
        shifts = self._drift.shifts(window.index)
        if window.bridged_s and shifts is not None:
            shifts = shifts | self._deaf_to_bridges
        verdict = self._score(window, (self._seed, window.index), shifts or {})
        if verdict.reason == "error":
            return verdict
        if shifts is None:
            detail = f"learning the signal's level over the first {self._bundle.config.policy.warmup_s:g} s"
            return verdict.overruled("warming_up", Cause.WARMUP, detail)
        if verdict.reason == "attack" and (artefact := self._artefact(window)):
            return verdict.overruled(artefact.reason, artefact.cause, f"{artefact.detail}; {verdict.detail}")
        return verdict

    def alone(self, epoch: Array) -> Verdict:
        """An epoch that belongs to no stream. Changes nothing."""
        config = self._bundle.config
        if np.isfinite(epoch).all():
            gain = fixed_gain(config.signal, self._bundle.amplitude_uv)
            filtered = epoch / gain.repeat(len(epoch) // len(gain))[:, None]
            window = Window(0, epoch, filtered, clearance_sd=config.constants.wild_step_sd / 2)
            verdict = self._score_alone(window, (self._seed, zlib.crc32(epoch.data)), {})
        else:
            verdict = Verdict("bad_signal", "the epoch has a NaN or infinite value", cause=Cause.NOT_FINITE)
        unproven = ["witness"] if self.prover and not self._proves_alone else []
        rate = ["stated_rate"] if config.policy.states_a_rate else []
        return replace(verdict, skipped=[*self._bundle.skipped, *self.dropped, *unproven, *rate, *_STREAM_CHECKS])

    def _artefact(self, window: Window) -> Problem | None:
        """What the user's own body may have done to the window."""
        config, baseline = self._bundle.config, self._bundle.baseline
        levels = Levels.of(window.filtered, baseline.amplitude_uv)
        if peak := levels.artefact(config.signal.channels, config.quality.artefact_peak):
            return peak
        return None if baseline.roughness_uv is None else muscle_problem(window.filtered, baseline.roughness_uv, config)
