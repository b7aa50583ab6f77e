"""The second stage: from a window to a verdict, by the model, the detectors with their drift, and the witness."""

import zlib
from dataclasses import replace

import numpy as np

from streamguard.guard.bundle import Bundle
from streamguard.guard.drift import Drift
from streamguard.guard.scoring import verdict_on
from streamguard.guard.verdict import Verdict
from streamguard.preprocessing.epoching.history import History, Window
from streamguard.preprocessing.path.standardiser import fixed_gain
from streamguard.preprocessing.soundness.quality import Problem, muscle_problem
from streamguard.preprocessing.soundness.screen import WILD_STEP_SD
from streamguard.recordings import Array

_STREAM_CHECKS = ("signal_quality", "timing", "drift", "alarm")


class Judge:
    def __init__(self, bundle: Bundle, sfreq: float, seed: int) -> None:
        self._bundle, self._seed = bundle, seed
        self._drift = Drift(bundle)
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
        self._drift.renumber()

    def follow(self, history: History) -> None:
        """Call this whenever the history has grown."""
        self._drift.observe(history)

    def __call__(self, window: Window) -> Verdict:
        if window.problem:
            return Verdict.of(window.problem)
        config, shifts = self._bundle.config, self._drift.shifts(window.index)
        proof = self.prover(window.filtered, window.index, window.clearance_sd) if self.prover else None
        verdict = verdict_on(self.active, window.epoch, (self._seed, window.index), shifts or {}, proof)
        if verdict.surprise is None:
            return verdict
        if shifts is None:
            detail = f"learning the signal's level over the first {config.policy.warmup_s:g} s"
            return verdict.overruled("warming_up", "warmup", detail)
        if verdict.reason == "attack" and (artefact := self._artefact(window)):
            return verdict.overruled(artefact.reason, artefact.cause, f"{artefact.detail}; {verdict.detail}")
        return verdict

    def _artefact(self, window: Window) -> Problem | None:
        """What the user's own body may have done to the window."""
        config, roughness_uv = self._bundle.config, self._bundle.baseline.roughness_uv
        if peak := window.levels.artefact(config.signal.channels, config.quality.artefact_peak):
            return peak
        return None if roughness_uv is None else muscle_problem(window.filtered, roughness_uv, config.signal.channels)

    def alone(self, epoch: Array) -> Verdict:
        """An epoch that belongs to no stream. Changes nothing."""
        settings, proof = self._bundle.config.signal, None
        # The witness reads microvolts, which the other standardisations do not give back.
        prover = self.prover if settings.standardise in ("robust", "none") else None
        if np.isfinite(epoch).all():
            if prover:
                proof = prover(epoch / fixed_gain(settings, self._bundle.amplitude_uv)[:, None], 0, WILD_STEP_SD / 2)
            verdict = verdict_on(self.active, epoch, (self._seed, zlib.crc32(epoch.data)), {}, proof)
        else:
            verdict = Verdict("bad_signal", "the epoch has a NaN or infinite value", cause="not_finite")
        unproven = ["witness"] if self.prover and not prover else []
        return replace(verdict, skipped=[*self._bundle.skipped, *self.dropped, *unproven, *_STREAM_CHECKS])
