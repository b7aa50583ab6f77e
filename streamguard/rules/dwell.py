"""A user who gives commands at will, and rests between them."""

import math
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.preprocessing.epoching.epocher import Due, hop_samples
from streamguard.rules.rule import NEARLY, Pace, Rule
from streamguard.rules.verdict import Demands, Verdict
from streamguard.witness.witness import Prover
from streamguard_client.decision import Leading, Prediction

_SLACK_S = 1e-4
"""Stamps near 1e9 s are not exact, and a dwell of four hops must not take five."""


@dataclass(frozen=True)
class _Run:
    """Accepted windows in a row that name one label."""

    label: str
    held_s: float


@dataclass(eq=False)
class Dwell(Rule):
    """A command needs an unbroken run of accepted windows that name it. Any other window clears the run."""

    def __post_init__(self) -> None:
        config = self.config
        epochs = config.epochs
        self._settings = config.commands
        self._rate = config.signal.rate_hz
        self._hop_s = hop_samples(config) / self._rate if epochs.hop_s else None
        """Windows are timed in hops, which no jitter or jump of the stamps can stretch."""
        self._span_s = math.inf if epochs.hop_s else max(epochs.starts_s) - min(epochs.starts_s)
        """The longest that a run can be."""
        self._dwell_s = min(config.commands.dwell_s, self._span_s)
        self._run: _Run | None = None
        self._last_start = -math.inf
        self._last_command = ""
        # In seconds of signal, which no late marker and no step of the clock can move back.
        self._commanded_s = -math.inf
        self._newest_s = 0.0
        self._origin_s = 0.0

    @property
    def demands(self) -> Demands:
        return Demands(doubt_is_suspicious=False, idle=self._settings.idle, least_lead=self.least_lead)

    def switch_to(self, prover: Prover | None) -> None:
        super().switch_to(prover)
        self._origin_s = self._newest_s

    def __call__(self, verdict: Verdict, due: Due) -> Verdict:
        since_command_s = max(self._signal_s(due) - self._commanded_s, 0.0)
        step_s = due.start - self._last_start
        self._last_start = due.start
        run = self._run
        self._run = None

        label = verdict.accepted_label
        if label is None or verdict.prediction is None:
            return verdict
        if since_command_s < self._rest_s(label) - _SLACK_S:
            return verdict.held(Cause.PENDING, f"too soon after {self._last_command}")

        held_s = 0.0
        if run and run.label == label and 0 < step_s <= self._span_s + _SLACK_S:
            held_s = run.held_s + (self._hop_s or step_s)
        if held_s < self._dwell_s - _SLACK_S:
            detail = f"{label} for {held_s:.2f} of {self._dwell_s:g} s"
        elif idle := self._too_likely(verdict.prediction):
            detail = f"{label} is not {self._settings.odds:g} times as likely as {idle}"
        else:
            self._last_command = label
            self._commanded_s = self._newest_s
            return verdict.giving(label, verdict.detail)
        self._run = _Run(label, held_s)
        nearness = min(held_s / self._dwell_s, NEARLY) if self._dwell_s else 0.0
        return verdict.held(Cause.PENDING, detail, Leading(label, nearness))

    def completing(self, leads: Array, starts: Array) -> Array:
        """The least lead over the dwell that ends at each epoch."""
        steps_s = np.diff(starts)
        is_linked = (steps_s > 0) & (steps_s <= self._span_s + _SLACK_S)
        completing = np.full_like(leads, -np.inf)
        for last in range(len(leads)):
            first = last
            held_s = 0.0
            while held_s < self._dwell_s - _SLACK_S and first and is_linked[first - 1]:
                first -= 1
                held_s += self._hop_s or steps_s[first]
            if held_s >= self._dwell_s - _SLACK_S:
                completing[last] = leads[first : last + 1].min(axis=0)
        return completing

    @property
    def pace(self) -> Pace:
        """A dwell begins only once the refractory time is over."""
        assert self._hop_s
        dwell, refractory = (
            math.ceil((one - _SLACK_S) / self._hop_s) for one in (self._dwell_s, self._settings.refractory_s)
        )
        return Pace(apart=max(refractory, 1) + dwell, before=dwell)

    def _rest_s(self, label: str) -> float:
        """Under a dwell, windows that share samples with the one that gave a command are the same intention."""
        is_repeat = self._dwell_s and label == self._last_command
        return max(self._settings.refractory_s, self.config.epochs.length_s if is_repeat else 0.0)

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
