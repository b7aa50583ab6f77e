"""The second stage: from a window to a verdict, by the model, the detectors and their drift."""

import zlib
from dataclasses import replace

import numpy as np

from streamguard.guard.bundle import Bundle
from streamguard.guard.drift import Drift
from streamguard.guard.verdict import Verdict, verdict_on
from streamguard.preprocessing.history import History, Window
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
        verdict = verdict_on(self.active, window.epoch, (self._seed, window.index), shifts or {})
        if verdict.surprise is None:
            return verdict
        if shifts is None:
            detail = f"learning the signal's level over the first {config.policy.warmup_s:g} s"
            return verdict.overruled("warming_up", "warmup", detail)
        if verdict.reason == "attack" and (
            artefact := window.levels.artefact(config.signal.channels, config.quality.artefact_peak)
        ):
            return verdict.overruled(artefact.reason, artefact.cause, f"{artefact.detail}; {verdict.detail}")
        return verdict

    def alone(self, epoch: Array) -> Verdict:
        """An epoch that belongs to no stream. Changes nothing."""
        if np.isfinite(epoch).all():
            verdict = verdict_on(self.active, epoch, (self._seed, zlib.crc32(epoch.data)), {})
        else:
            verdict = Verdict("bad_signal", "the epoch has a NaN or infinite value", cause="not_finite")
        return replace(verdict, skipped=[*self._bundle.skipped, *self.dropped, *_STREAM_CHECKS])
