"""A choice among items, by adding up their flashes. docs/proof.md has the rule and what it proves."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.leads import Leads
from streamguard.causes import Cause
from streamguard.config import Config
from streamguard.markers.flashes import FlashMatrix
from streamguard.markers.reader import Marker
from streamguard.preprocessing.epoching.cues import CueName
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.rules.borders import Borders, Flashes
from streamguard.rules.rule import NEARLY, ItemRule
from streamguard.rules.verdict import Verdict, unsure_detail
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


@dataclass(eq=False)
class Selecting(ItemRule):
    def __post_init__(self) -> None:
        config = self.config
        self._settings = config.commands
        self._items = config.commands.selectable
        self._flashes = FlashMatrix(config.commands)
        self._borders = Borders(config)
        self._selections: dict[Flashes, _Selection] = {}
        self._given: deque[_Given] = deque(maxlen=_MOST_REMEMBERED)

    def switch_to(self, prover: Prover | None) -> None:
        super().switch_to(prover)
        for selection in self._selections.values():
            selection.end("the source changed")

    def mark(self, marker: Marker, is_cue: bool) -> CueName | None:
        if marker.text in self._settings.start_markers:
            self._borders.start(marker.time)
        return super().mark(marker, is_cue)

    def __call__(self, verdict: Verdict, due: Due) -> Verdict:
        time = due.start - self.config.epochs.offsets_s[0]
        self._attempt = flashes = self._borders.place(time, due.text or "")
        selection = self._selection(flashes)
        selection.count += 1
        if selection.ended:
            return verdict.held(Cause.PENDING, f"{selection.ended}; waiting for the next selection")

        self._review_doubt(selection, time)
        is_last = selection.count == self._settings.last_flash
        self._add(selection, verdict, due.text, is_last)
        nearness = selection.odds.nearness(is_last)
        leader = int(nearness.argmax())
        item = self._items[leader]
        if selection.summed:
            verdict = replace(verdict, proof=selection.summed.proof(self._items))

        leading = Leading(item, min(float(nearness[leader]), NEARLY)) if nearness[leader] > 0 else None
        if selection.may_repeat:
            detail = f"these flashes may be the rest of the selection that gave {selection.may_repeat}"
            return verdict.held(Cause.PENDING, detail, leading)
        if nearness[leader] <= 1:
            detail = f"{item} leads, but is not clear yet" if leading else "no item leads yet"
            return verdict.held(Cause.PENDING, detail, leading)
        if self._given and self._given[-1].item == item and not self._borders.is_new(flashes, self._given[-1].flashes):
            detail = f"{item} was just given, and markers may have been lost since; send start markers"
            return verdict.held(Cause.PENDING, detail, leading)
        if selection.summed and (obstacle := selection.summed.obstacle(leader)):
            return verdict.held(Cause.UNPROVEN, f"{item} is clear, but {obstacle}", leading)
        if self.least_lead is not None:
            lead = self._stated_leads(selection, is_last)[leader]
            if not lead > self.least_lead:
                return verdict.held(Cause.UNSURE, unsure_detail(item, lead, self.least_lead), leading)
        if verdict.reason != "ok":
            return replace(verdict, leading=leading)
        self._given.append(_Given(item, flashes, time))
        selection.end(f"{item} was given")
        return verdict.giving(item, f"{item} is clear")

    def leads(self, verdicts: Sequence[Verdict], markers: Sequence[str | None], guarantee: float) -> Leads:
        leads = Leads.unscored(len(verdicts), len(self._items))
        unrejected, selection = ItemOdds(self.config), self._new_selection()
        summed = selection.summed
        for place, (verdict, marker) in enumerate(zip(verdicts, markers, strict=True)):
            is_last = place + 1 == self._settings.last_flash
            prediction = verdict.prediction
            unrejected.add(self._flashes.lit(marker), self.flash_log_odds(prediction) if prediction else None)
            leads.own[place] = unrejected.leads(is_last)
            self._add(selection, verdict, marker, is_last)
            if summed:
                leads.witness[place] = summed.leads()
                leads.set_reach(place, summed.reach(guarantee), summed.reach(needed_radius(guarantee)))
            nearness = selection.odds.nearness(is_last)
            leader = int(nearness.argmax())
            if verdict.reason == "ok" and nearness[leader] > 1 and not (summed and summed.obstacle(leader)):
                leads.sendable[place, leader] = self._stated_leads(selection, is_last)[leader]
        return leads

    def _add(self, selection: _Selection, verdict: Verdict, marker: str | None, is_last: bool) -> None:
        prediction = verdict.prediction if verdict.reason == "ok" else None
        for odds in (selection.odds, selection.whole):
            odds.add(self._flashes.lit(marker), self.flash_log_odds(prediction) if prediction else None)
        if selection.summed:
            selection.summed.add(self._flashes.rows(marker), verdict.window, verdict.outputs.witness, is_last)

    def _stated_leads(self, selection: _Selection, is_last: bool) -> Array:
        """(items,): what a stated rate's threshold is compared with."""
        if selection.summed and self.config.policy.guarantee:
            return selection.summed.leads()
        return selection.whole.leads(is_last)

    def _new_selection(self) -> _Selection:
        summed = Summed(self.prover, self.config, self._flashes.matrix, self.odds.temperature) if self.prover else None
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
