"""A choice among items, by adding up their flashes. docs/proof.md has the rule and what it proves."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.leads import Leads
from streamguard.bundle.odds import Odds
from streamguard.causes import Cause
from streamguard.config import Config
from streamguard.guard.scoring import Judgement, unsure_detail
from streamguard.markers.reader import Marker
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.rules.borders import Borders, Flashes
from streamguard.rules.flashes import Flashing
from streamguard.rules.rule import NEARLY, Ruling, held
from streamguard.witness.summed import Summed, early_lead
from streamguard.witness.witness import Prover
from streamguard_client.decision import Leading, needed_radius

_MOST_REMEMBERED = 8


class ItemOdds:
    """Log odds for each item. The last place is for no item at all: a user who looks away."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._strongest = config.constants.strongest_flash
        size = len(config.commands.selectable) + 1
        self._sums = np.zeros(size)
        self._apart = np.zeros((size, size))
        """For each two, how many flashes have told them apart."""
        self._missed = np.zeros((size, size))
        """How many of those were rejected."""

    def add(self, lit: Array, log_odds: float | None) -> None:
        """None is a rejected flash."""
        lit = np.append(lit, 0)
        apart = lit[:, None] != lit
        self._apart += apart
        if log_odds is None:
            self._missed += apart
        else:
            self._sums += lit * min(max(log_odds, -self._strongest), self._strongest)

    @property
    def leader(self) -> int:
        return int(self._sums[:-1].argmax())

    def nearness(self, is_last: bool = False) -> Array:
        """Each item's least share of the lead that it needs."""
        needed = math.log(self._config.commands.odds) + early_lead(self._config, self._apart, is_last)
        return _least_of_each(self._sure_leads() / (needed + 1e-9))

    def leads(self, is_last: bool) -> Array:
        """Each item's least lead, less what is asked of it so early."""
        return _least_of_each(self._sure_leads() - early_lead(self._config, self._apart, is_last))

    def _sure_leads(self) -> Array:
        """Of each over each, whatever the rejected flashes would have said."""
        return np.asarray(self._sums[:, None] - self._sums - self._strongest * self._missed)


def _least_of_each(pairs: Array) -> Array:
    """(items + 1, items + 1) to (items,): the least over the others, and over no item at all."""
    np.fill_diagonal(pairs, np.inf)
    return np.asarray(pairs[:-1].min(axis=1))


@dataclass
class _Selection:
    odds: ItemOdds
    whole: ItemOdds
    """The same, but never begun anew, which is how a check has it."""
    summed: Summed | None
    count: int = 0
    ended: str | None = None
    """Why it gives nothing more."""
    may_repeat: str | None = None
    """The item of an earlier selection, while these flashes may be the rest of that one."""

    def end(self, why: str) -> None:
        self.ended = self.ended or why
        self.summed = None


@dataclass(frozen=True)
class _Given:
    item: str
    flashes: Flashes
    time: float


class Selecting(Flashing):
    def __init__(self, config: Config, odds: Odds | None = None, least_lead: float | None = None) -> None:
        super().__init__(config, odds, least_lead)
        self._borders = Borders(config)
        self._selections: dict[Flashes, _Selection] = {}
        self._given: deque[_Given] = deque(maxlen=_MOST_REMEMBERED)

    @classmethod
    def is_asked_for(cls, config: Config) -> bool:
        return bool(config.commands.flashes)

    def switch_to(self, prover: Prover | None) -> None:
        super().switch_to(prover)
        for selection in self._selections.values():
            selection.end("the source changed")

    def mark(self, heard: Marker) -> str | None:
        if heard.text in self._settings.start_markers:
            self._borders.start(heard.time)
        return super().mark(heard)

    def __call__(self, judgement: Judgement, due: Due) -> Ruling:
        verdict = judgement.verdict
        time = due.start - self.config.epochs.offsets_s[0]
        flashes = self._borders.place(time, due.marker or "")
        selection = self._selection(flashes)
        selection.count += 1
        if selection.ended:
            return Ruling(held(verdict, Cause.PENDING, f"{selection.ended}; waiting for the next selection"))

        self._review_doubt(selection, time)
        is_last = selection.count == self._settings.last_flash
        self._add(selection, judgement, due.marker, is_last)
        nearness = selection.odds.nearness(is_last)
        leader = int(nearness.argmax())
        item = self._items[leader]
        if selection.summed:
            verdict = replace(verdict, proof=selection.summed.proof(self._items))

        leading = Leading(item, min(float(nearness[leader]), NEARLY)) if nearness[leader] > 0 else None
        if selection.may_repeat:
            detail = f"these flashes may be the rest of the selection that gave {selection.may_repeat}"
            return Ruling(held(verdict, Cause.PENDING, detail), None, leading)
        if nearness[leader] <= 1:
            detail = f"{item} leads, but is not clear yet" if leading else "no item leads yet"
            return Ruling(held(verdict, Cause.PENDING, detail), None, leading)
        if self._given and self._given[-1].item == item and not self._borders.is_new(flashes, self._given[-1].flashes):
            detail = f"{item} was just given, and markers may have been lost since; send start markers"
            return Ruling(held(verdict, Cause.PENDING, detail), None, leading)
        if selection.summed and (obstacle := selection.summed.obstacle(leader)):
            return Ruling(held(verdict, Cause.UNPROVEN, f"{item} is clear, but {obstacle}"), None, leading)
        if self._least_lead is not None:
            lead = self._stated_leads(selection, is_last)[leader]
            if not lead > self._least_lead:
                return Ruling(held(verdict, Cause.UNSURE, unsure_detail(item, lead, self._least_lead)), None, leading)
        if verdict.reason != "ok":
            return Ruling(verdict, None, leading)
        self._given.append(_Given(item, flashes, time))
        selection.end(f"{item} was given")
        return Ruling(replace(verdict, detail=f"{item} is clear"), item, Leading(item, 1.0))

    def leads(self, judgements: Sequence[Judgement], markers: Sequence[str | None], guarantee: float) -> Leads:
        leads = Leads.unscored(len(judgements), len(self._items))
        unrejected, selection = ItemOdds(self.config), self._new_selection()
        summed = selection.summed
        for place, (judgement, marker) in enumerate(zip(judgements, markers, strict=True)):
            is_last = place + 1 == self._settings.last_flash
            prediction = judgement.verdict.prediction
            unrejected.add(self._lit[self._rows_of(marker)].sum(0), self._log_odds(prediction) if prediction else None)
            leads.own[place] = unrejected.leads(is_last)
            self._add(selection, judgement, marker, is_last)
            if summed:
                leads.witness[place] = summed.leads()
                leads.set_reach(place, summed.reach(guarantee), summed.reach(needed_radius(guarantee)))
            nearness = selection.odds.nearness(is_last)
            leader = int(nearness.argmax())
            if judgement.verdict.reason == "ok" and nearness[leader] > 1 and not (summed and summed.obstacle(leader)):
                leads.sendable[place, leader] = self._stated_leads(selection, is_last)[leader]
        return leads

    def _add(self, selection: _Selection, judgement: Judgement, marker: str | None, is_last: bool) -> None:
        rows = self._rows_of(marker)
        prediction = judgement.verdict.prediction if judgement.verdict.reason == "ok" else None
        for odds in (selection.odds, selection.whole):
            odds.add(self._lit[rows].sum(0), self._log_odds(prediction) if prediction else None)
        if selection.summed:
            selection.summed.add(rows, judgement.window, judgement.witnessed, is_last)

    def _stated_leads(self, selection: _Selection, is_last: bool) -> Array:
        """(items,): what a stated rate's threshold is compared with."""
        if selection.summed and self.config.policy.guarantee:
            return selection.summed.leads()
        return selection.whole.leads(is_last)

    def _new_selection(self) -> _Selection:
        summed = Summed(self._prover, self.config, self._lit, self._odds.temperature) if self._prover else None
        return _Selection(ItemOdds(self.config), ItemOdds(self.config), summed)

    def _selection(self, flashes: Flashes) -> _Selection:
        if flashes not in self._selections:
            self._selections[flashes] = self._new_selection()
            self._selections = {one: self._selections[one] for one in self._borders.recent}
        longest_s = self.config.constants.longest_selection_s
        if flashes.last - flashes.first > longest_s:
            self._selections[flashes].end(f"no item was clear within {longest_s:g} s")
        return self._selections[flashes]

    def _review_doubt(self, selection: _Selection, time: float) -> None:
        """Once the flashes are surely a new selection, the earlier item must not win by its own selection's rest."""
        doubted = selection.may_repeat
        earlier = (one.item for one in self._given if self._borders.may_be_rest_of(one.flashes, one.time, time))
        selection.may_repeat = next(earlier, None)
        if doubted and not selection.may_repeat and self._items[selection.odds.leader] == doubted:
            selection.odds = ItemOdds(self.config)
