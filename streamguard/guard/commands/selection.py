"""A choice among items, by flashes that each light some of them. docs/intentions.md has the rule and what it proves."""

import math
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from streamguard.config import Config
from streamguard.guard.commands.borders import LONGEST_S, Borders, Flashes
from streamguard.guard.commands.rule import NEARLY, Rule, Ruling, unalarming
from streamguard.guard.odds import Odds
from streamguard.guard.verdict import PENDING, UNPROVEN, Verdict
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.preprocessing.epoching.history import Window
from streamguard.recordings import Array
from streamguard.witness.summed import Summed, early_lead
from streamguard.witness.witness import Prover
from streamguard_client.decision import Leading, Prediction

STRONGEST = 2.0
"""The most that one flash can say, in log odds."""
_MOST_REMEMBERED = 8


def lit_by(config: Config) -> Array:
    """(flash markers, items): 1 where the flash lights the item."""
    commands = config.commands
    return np.array([[item in lit for item in commands.items] for lit in commands.flashes.values()], float)


class Evidence:
    """Log odds for each item. The last place is for no item at all: a user who looks away."""

    def __init__(self, n_items: int, odds: float) -> None:
        self._sums, self._least = np.zeros(n_items + 1), math.log(odds)
        self._apart, self._missed = np.zeros((2, n_items + 1, n_items + 1))
        """For each two, how many flashes told them apart, and how many of those were rejected."""

    def add(self, lit: Array, log_odds: float | None) -> None:
        """None is a rejected flash."""
        lit = np.append(lit, 0)
        self._apart += (apart := lit[:, None] != lit)
        if log_odds is None:
            self._missed += apart
        else:
            self._sums += lit * min(max(log_odds, -STRONGEST), STRONGEST)

    @property
    def leader(self) -> int:
        return int(self._sums[:-1].argmax())

    def nearness(self, is_last: bool = False) -> Array:
        """Each item's least share of the lead that it needs, whatever the rejected flashes would have said."""
        leads = self._sums[:, None] - self._sums - STRONGEST * self._missed
        shares = leads / (self._least + early_lead(self._apart, is_last) + 1e-9)
        np.fill_diagonal(shares, np.inf)
        return np.asarray(shares[:-1].min(axis=1))


@dataclass
class _Selection:
    evidence: Evidence
    summed: Summed | None
    count: int = 0
    ended: str | None = None
    """Why it gives nothing more."""
    may_repeat: str | None = None
    """The item of an earlier selection, while these flashes may be the rest of that one."""


@dataclass(frozen=True)
class _Given:
    item: str
    flashes: Flashes
    time: float


class Selecting(Rule):
    def __init__(self, config: Config, odds: Odds, prover: Prover | None) -> None:
        self._config, self._settings, self._lit = config, config.commands, lit_by(config)
        self._rows = {marker: row for row, marker in enumerate(config.commands.flashes)}
        self._target = config.epochs.labels.index(config.commands.target)
        self._neutral, self._temperature = odds.neutral(self._target, 1 - self._target), odds.temperature
        self._borders = Borders(config)
        self._selections: dict[Flashes, _Selection] = {}
        self._given: deque[_Given] = deque(maxlen=_MOST_REMEMBERED)
        self.switch_to(prover)

    def switch_to(self, prover: Prover | None) -> None:
        self._prover = prover
        for selection in self._selections.values():
            self._end(selection, "the source changed")

    def mark(self, marker: str, time: float) -> None:
        if marker in self._settings.start_markers:
            self._borders.start(time)

    def before_policy(self, verdict: Verdict) -> Verdict:
        """One flash is seldom clear, and need not be: its probability says how little it counts."""
        if verdict.reason != "low_confidence":
            return verdict
        return replace(verdict if verdict.cause == UNPROVEN else unalarming(verdict), reason="ok", cause=None)

    def __call__(self, verdict: Verdict, due: Due, window: Window | None) -> Ruling:
        time = due.start - self._config.epochs.starts_s[0]
        flashes = self._borders.place(time)
        selection, row = self._selection(flashes), self._rows[due.marker or ""]
        prediction, verdict = verdict.prediction if verdict.reason == "ok" else None, replace(verdict, proof=None)
        selection.count += 1
        is_last = selection.count == self._settings.last_flash
        if selection.ended:
            return Ruling(_unless_rejected(verdict, PENDING, f"{selection.ended}; waiting for the next selection"))
        self._review_doubt(selection, time)
        selection.evidence.add(self._lit[row], self._log_odds(prediction) if prediction else None)
        nearness = selection.evidence.nearness(is_last)
        leader, summed = int(nearness.argmax()), selection.summed
        item, obstacle = self._settings.items[leader], None
        if summed:
            summed.add(row, window, is_last)
            verdict, obstacle = replace(verdict, proof=summed.proof(self._settings.items)), summed.obstacle(leader)
        is_clear = nearness[leader] > 1
        if is_clear and prediction and not obstacle and not selection.may_repeat:
            self._given.append(_Given(item, flashes, time))
            self._end(selection, f"{item} was given")
            return Ruling(replace(verdict, detail=f"{item} is clear"), item, Leading(item, 1.0))
        leading = Leading(item, min(float(nearness[leader]), NEARLY)) if nearness[leader] > 0 else None
        if selection.may_repeat:
            detail = f"these flashes may be the rest of the selection that gave {selection.may_repeat}"
            return Ruling(_unless_rejected(verdict, PENDING, detail), None, leading)
        if is_clear:
            return Ruling(_unless_rejected(verdict, UNPROVEN, f"{item} is clear, but {obstacle}"), None, leading)
        detail = f"{item} leads, but is not clear yet" if leading else "no item leads yet"
        return Ruling(_unless_rejected(verdict, PENDING, detail), None, leading)

    def _log_odds(self, prediction: Prediction) -> float:
        lit, unlit = (
            prediction.probabilities[self._config.epochs.labels[at]] for at in (self._target, 1 - self._target)
        )
        return math.log((lit + 1e-300) / (unlit + 1e-300)) - self._neutral

    def _selection(self, flashes: Flashes) -> _Selection:
        if flashes not in self._selections:
            guarantee, prover = self._config.policy.guarantee, self._prover
            summed = Summed(prover, self._lit, self._target, guarantee, self._temperature) if prover else None
            self._selections[flashes] = _Selection(self._no_evidence(), summed)
            self._selections = {one: self._selections[one] for one in self._borders.recent}
        if flashes.last - flashes.first > LONGEST_S:
            self._end(self._selections[flashes], f"no item was clear within {LONGEST_S:g} s")
        return self._selections[flashes]

    def _no_evidence(self) -> Evidence:
        return Evidence(self._lit.shape[1], self._settings.odds)

    def _review_doubt(self, selection: _Selection, time: float) -> None:
        """Once the flashes are surely a new selection, the earlier item must not win by its own selection's rest."""
        doubted = selection.may_repeat
        earlier = (one.item for one in self._given if self._borders.may_be_rest_of(one.flashes, one.time, time))
        selection.may_repeat = next(earlier, None)
        if doubted and not selection.may_repeat and self._settings.items[selection.evidence.leader] == doubted:
            selection.evidence = self._no_evidence()

    def _end(self, selection: _Selection, why: str) -> None:
        selection.ended, selection.summed = selection.ended or why, None


def _unless_rejected(verdict: Verdict, cause: str, detail: str) -> Verdict:
    return verdict.overruled("low_confidence", cause, detail) if verdict.reason == "ok" else verdict
