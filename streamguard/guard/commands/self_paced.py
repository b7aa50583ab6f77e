"""A user who gives commands at will, and rests between them."""

import math

from streamguard.config import Config
from streamguard.guard.commands.rule import NEARLY, Rule, Ruling, accepted_label, unalarming
from streamguard.guard.verdict import IDLE, PENDING, Verdict
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.preprocessing.epoching.history import Window
from streamguard.witness.witness import Prover
from streamguard_client.decision import Leading, Prediction

_SLACK_S = 1e-4
"""Stamps near 1e9 s are not exact, and a dwell of four hops must not take five."""


class SelfPaced(Rule):
    """A command needs an unbroken run of accepted windows that name it. Any other window clears the run."""

    def __init__(self, config: Config) -> None:
        epochs, rate, self._settings = config.epochs, config.signal.rate_hz, config.commands
        self._span_s = math.inf if epochs.hop_s else max(epochs.starts_s) - min(epochs.starts_s)
        self._dwell_s = min(config.commands.dwell_s, self._span_s)
        self._hop_s = max(round(epochs.hop_s * rate), 1) / rate if epochs.hop_s else None
        """Windows are timed in hops, which no jitter or jump of the stamps can stretch."""
        self._spent_s = epochs.length_s if self._dwell_s else 0.0
        self._last_start = -math.inf
        self._last_command, self._commanded_s = "", -math.inf
        self._rate = rate
        self._origin_s = 0.0
        self._newest_s = 0.0
        """The latest epoch so far, in seconds of signal. No late marker and no step of the clock moves it back."""
        self._run: tuple[str, float] | None = None
        """The label, and for how long the windows have named it."""

    def switch_to(self, prover: Prover | None) -> None:
        self._origin_s = self._newest_s

    def before_policy(self, verdict: Verdict) -> Verdict:
        """A user at rest is often unlike any class. That is no attack, and an attack that shows rest moves nothing."""
        if verdict.prediction and (label := verdict.prediction.label) in self._settings.idle:
            if verdict.reason in ("ok", "low_confidence"):
                verdict = verdict.overruled("low_confidence", IDLE, f"the user is idle ({label})")
            return unalarming(verdict)
        return unalarming(verdict) if verdict.reason == "low_confidence" else verdict

    def __call__(self, verdict: Verdict, due: Due, window: Window | None) -> Ruling:
        step_s, self._last_start = due.start - self._last_start, due.start
        since_s = max(self._signal_s(due) - self._commanded_s, 0.0)
        run, self._run = self._run, None
        if verdict.prediction is None or (label := accepted_label(verdict)) is None:
            return Ruling(verdict)
        # Windows that share samples with the one that gave a command are the same intention.
        rest_s = max(self._settings.refractory_s, self._spent_s if label == self._last_command else 0) - since_s
        if rest_s > _SLACK_S:
            return Ruling(verdict.overruled("low_confidence", PENDING, f"too soon after {self._last_command}"))
        goes_on = run is not None and run[0] == label and 0 < step_s <= self._span_s + _SLACK_S
        held_s = run[1] + (self._hop_s or step_s) if run and goes_on else 0.0
        if held_s < self._dwell_s - _SLACK_S:
            detail = f"{label} for {held_s:.2f} of {self._dwell_s:g} s"
        elif idle := self._too_likely(verdict.prediction):
            detail = f"{label} is not {self._settings.odds:g} times as likely as {idle}"
        else:
            self._last_command, self._commanded_s = label, self._newest_s
            return Ruling(verdict, label, Leading(label, 1.0))
        self._run = label, held_s
        nearness = min(held_s / self._dwell_s if self._dwell_s else 0.0, NEARLY)
        return Ruling(verdict.overruled("low_confidence", PENDING, detail), None, Leading(label, nearness))

    def _signal_s(self, due: Due) -> float:
        """Where the epoch lies, by counting hops or samples."""
        if self._hop_s:
            signal_s = self._newest_s + self._hop_s
        elif isinstance(due.place, int):
            signal_s = self._origin_s + due.place / self._rate
        else:
            signal_s = self._newest_s
        self._newest_s = max(self._newest_s, signal_s)
        return signal_s

    def _too_likely(self, prediction: Prediction) -> str | None:
        most = prediction.probabilities[prediction.label] / self._settings.odds
        return next((name for name in self._settings.idle if prediction.probabilities[name] > most), None)
