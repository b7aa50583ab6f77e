"""The betting rule. Each round multiplies each candidate's wealth by a factor whose mean is at most 1, unless the user
looks at it. docs/secret.md has the derivation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import ClassVar

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.markers.reader import Marker
from streamguard.markers.repeats import Repeats
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.rules.rule import NEARLY, ItemRule
from streamguard.rules.secret.allowance import allowed, assumed_snr
from streamguard.rules.secret.responses import NO_RESPONSE, Responses
from streamguard.rules.secret.rounds import Round, Rounds
from streamguard.rules.secret.wealth import Wealth
from streamguard.rules.verdict import Verdict
from streamguard_client.decision import Leading

_LONGEST_CREDIT_S = 2.0
"""Of a pause, this much counts towards the next stake."""


@dataclass(frozen=True)
class _Given:
    candidates: list[int]
    time: float


@dataclass(eq=False)
class Betting(ItemRule):
    """A command is one candidate from each axis: a row and a column, or just a light."""

    order_for_share: ClassVar[float] = 1.0
    """The allowance's order, over the leak's share. Any keeps the bound, and 1 costs least if bets gain all of R."""

    def __post_init__(self) -> None:
        config = self.config
        self._rounds = Rounds(config, self.round_size)
        self._repeats = Repeats(self.known_rounds)
        self._responses = Responses()
        self._staked_at = -math.inf
        self._last: _Given | None = None

    # What each kind of stimulus supplies.

    @property
    def axes(self) -> Sequence[int]:
        """How many candidates each has."""
        raise NotImplementedError

    @property
    def round_size(self) -> int:
        """How many cues are drawn together."""
        raise NotImplementedError

    def _round_nats(self, snr: float) -> float:
        """R: what one round's response to a watched candidate tells, against no response."""
        raise NotImplementedError

    def _score(self, verdict: Verdict) -> Array:
        """Of an accepted epoch, from the EEG alone."""
        raise NotImplementedError

    def _factors(self, texts: Sequence[str], scores: Sequence[Array | None]) -> Array | None:
        """(candidates,), axis after axis. None if the round is not as the bound assumes."""
        raise NotImplementedError

    def _item(self, places: Sequence[int]) -> str | None:
        """The one at these places on the axes."""
        raise NotImplementedError

    # The rule.

    @property
    def n_wrong(self) -> int:
        """How many candidates could make a wrong command: all but one on each axis, or a whole axis at rest."""
        return max(sum(size - 1 for size in self.axes), min(self.axes))

    @property
    def has_repeated(self) -> bool:
        return self._repeats.problem is not None

    @property
    def problems(self) -> dict[str, str]:
        found = {"stimulus": self._repeats.problem, "response": NO_RESPONSE if self._responses.are_lacking else None}
        return {part: problem for part, problem in found.items() if problem}

    def mark(self, marker: Marker, is_cue: bool) -> int | None:
        """The rest of the guard knows a cue only by its number, so no decision can give its text away."""
        return self._rounds.hear(marker, is_cue)

    def __call__(self, verdict: Verdict, due: Due) -> Verdict:
        assert isinstance(due.marker, int)
        cue = self._rounds.take(due.marker)
        if self.config.policy.false_per_hour is None:  # A self-paced user may rest for as long as they like.
            self._responses.observe(cue.round.selection if cue.round else None, cue.time)
            self._attempt = cue.round.selection.began if cue.round else None
        if cue.round is None:
            return self._waiting(verdict, f"{cue.why_not}; waiting for the next selection")
        selection = cue.round.selection
        cue.round.scores[cue.place] = self._score(verdict) if verdict.reason == "ok" else None
        if len(cue.round.scores) == self.round_size:
            self._settle(cue.round)
        if selection.given:
            return self._waiting(verdict, f"{selection.given} was given; waiting for the next selection")

        now = cue.time + self.config.epochs.offsets_s[0] + self.config.epochs.length_s
        if self.config.policy.false_per_hour is not None:
            selection.wealth.expire(now - self.config.constants.evidence_s)
        item, least = self._leader(selection.wealth)
        if item and least >= 1 and verdict.reason == "ok":
            self._last = _Given(self._richest(selection.wealth), now)
            selection.wealth.clear()
            if self.config.policy.false_per_hour is None:
                selection.given = item
            self._responses.reach(1.0)
            return verdict.giving(item, f"{item} is clear")
        nearness = min(selection.wealth.nearness(least), NEARLY)
        self._responses.reach(nearness)
        if item and nearness > 0:
            return self._waiting(verdict, f"{item} leads, but is not clear yet", Leading(item, nearness))
        return self._waiting(verdict, "no item leads yet")

    def _waiting(self, verdict: Verdict, detail: str, leading: Leading | None = None) -> Verdict:
        if self._responses.are_lacking:
            return verdict.held(Cause.NO_RESPONSE, NO_RESPONSE, leading)
        return verdict.held(Cause.PENDING, detail, leading)

    def _settle(self, closed: Round) -> None:
        """Every sample that is bet on has come, so from here on the round's order may show."""
        self._repeats.add(closed.texts)
        self._stake(closed)
        factors = self._factors(closed.texts, [closed.scores[place] for place in range(self.round_size)])
        if factors is None:
            return
        share = self.config.constants.leak_share
        leak_nats = share**2 * self._round_nats(assumed_snr(self.odds.growth))
        factors = allowed(factors, leak_nats, self.order_for_share * share)
        factors[self._lingering(closed)] = 1
        closed.selection.wealth.bet(factors)

    def _lingering(self, closed: Round) -> list[int]:
        """The candidates of the last command, while the user's eyes may still be on its item."""
        if self._last is None:
            return []
        since_s = closed.began - max(closed.selection.began, self._last.time)
        return self._last.candidates if since_s < self.config.constants.linger_s else []

    def _stake(self, closed: Round) -> None:
        """All stakes on wrong candidates add up to the risk in a selection, or to the rate in an hour."""
        policy, wealth = self.config.policy, closed.selection.wealth
        if policy.false_per_hour is not None:
            credit_s = min(max(closed.began - self._staked_at, 0.0), _LONGEST_CREDIT_S)
            self._staked_at = max(self._staked_at, closed.began)
            wealth.stake(policy.false_per_hour * credit_s / 3600 / self.n_wrong, sum(self.axes), closed.began)
        elif policy.risk and wealth.totals is None and not closed.selection.given:
            wealth.stake(policy.risk / self.n_wrong, sum(self.axes), closed.began)

    def _richest(self, wealth: Wealth) -> list[int]:
        """Each axis's richest candidate."""
        totals = wealth.totals
        assert totals is not None
        return [first + int(totals[first:stop].argmax()) for first, stop in pairwise(self._edges)]

    def _leader(self, wealth: Wealth) -> tuple[str | None, float]:
        """The item of the richest candidates, and the least of their wealths."""
        if (totals := wealth.totals) is None:
            return None, 0.0
        richest = self._richest(wealth)
        places = [candidate - first for candidate, first in zip(richest, self._edges, strict=False)]
        return self._item(places), float(totals[richest].min())

    @property
    def _edges(self) -> list[int]:
        """Where each axis begins among the candidates, and where the last ends."""
        return [0, *accumulate(self.axes)]
