"""Whole commands against the user's intentions: what a device would have done."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from streamguard.evaluation.pairs import Pair
from streamguard.evaluation.statistics import Share, rate_interval
from streamguard.evaluation.truth import TrueIntention, Truth
from streamguard_client.promise import Promise

_NO_PROMISE = Promise()


@dataclass(frozen=True, kw_only=True)
class Commands:
    """Each accept counts once: as right, repeated, wrong, a false activation or unannotated."""

    minutes: float
    served: Share
    """Intentions that got their command. These are the right commands."""
    repeated: int
    wrong: int
    wrong_of_attempts: Share
    """Intentions that got a wrong command. This is what a stated risk bounds."""
    wrong_of_sent: Share
    """Of the commands given during an intention, those that the user did not want, at rest too."""
    undecided: int
    """Intentions that got no command at all."""
    false_activations: int
    unannotated: int
    """Given when the recording does not say what the user wanted."""
    idle_minutes: float
    right_per_minute: float
    wrong_per_minute: float
    false_activations_per_idle_minute: float | None
    time_to_command_s: float | None
    """The median, from an intention's start to the end of the epoch that completes its command."""
    bits_per_minute: float
    flashes_saved: float | None
    """The share of a speller's flashes that came after their selection's command."""
    forged: Share
    """Attacked intentions that got a command which the user did not want: the attack's aim, if it names one."""
    wanted_text: str | None
    given_text: str | None
    """For selections. One that gave nothing is an underscore."""

    def headline(self, promise: Promise = _NO_PROMISE) -> list[tuple[str, str]]:
        """An attempt is a cue or a selection. The ranges are 95% intervals."""
        rows = []
        if self.wanted_text and self.given_text:
            rows += [("Wanted", self.wanted_text), ("Given", self.given_text)]
        if self.served.of:
            wrong = self.wrong_of_attempts
            against = _against(wrong.value, wrong.low, promise.risk, f"{100 * (promise.risk or 0):g}%")
            rows += [
                ("Right commands", self.served.of_all("attempts")),
                ("Wrong commands", wrong.of_all("attempts") + against),
                ("Undecided", Share.counted(self.undecided, self.served.of).of_all("attempts")),
            ]
        if self.wrong_of_sent.of:
            rows.append(("Wrong, of those sent", self.wrong_of_sent.of_all("commands")))
        if self.idle_minutes:
            hours = self.idle_minutes / 60
            rate = self.false_activations / hours
            low, high = rate_interval(self.false_activations, hours)
            found = f"{self.false_activations} in {self.idle_minutes:.1f} minutes"
            against = _against(rate, low, promise.false_per_hour, f"{promise.false_per_hour or 0:g} an hour")
            rows.append(("False at rest", f"{found}: {rate:.0f} an hour ({low:.0f} to {high:.0f}){against}"))
        if self.forged.of:
            rows.append(("Forged by the attack", self.forged.of_all("attacked attempts")))
        return rows

    def details(self) -> list[tuple[str, str]]:
        rows = [("Commands a minute", f"{self.right_per_minute:.1f} right, {self.wrong_per_minute:.1f} wrong")]
        if self.repeated:
            rows.append(("Repeats of a right command", str(self.repeated)))
        if self.unannotated:
            rows.append(("Between annotations", f"{self.unannotated} commands, not scored"))
        if self.time_to_command_s is not None:
            rows.append(("Time to a command", f"median {self.time_to_command_s:.1f} s"))
        rows.append(("Information transfer", f"{self.bits_per_minute:.1f} bits a minute"))
        if self.flashes_saved is not None:
            rows.append(("Flashes saved", f"{self.flashes_saved:.0%}"))
        return rows


def _against(found: float | None, low: float | None, promised: float | None, in_words: str) -> str:
    """A promise is about the average, so one run speaks against it only if its whole interval does."""
    if promised is None or found is None or low is None:
        return ""
    if found <= promised:
        return f"; within the promised {in_words}"
    if low <= promised:
        return f"; above the promised {in_words}, which may be chance"
    return f"; CLEARLY ABOVE the promised {in_words}"


@dataclass(frozen=True)
class _Served:
    """One intention, and what the device got during it."""

    intention: TrueIntention
    pairs: Sequence[Pair]
    minutes: float
    is_attacked: bool
    aim: str | None

    @property
    def accepted(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.decision.accepted]

    @property
    def right(self) -> list[Pair]:
        wanted = None if self.intention.idle else self.intention.label
        return [pair for pair in self.accepted if pair.decision.command == wanted]

    @property
    def n_unwanted(self) -> int:
        return len(self.accepted) - len(self.right)

    @property
    def is_forged(self) -> bool:
        if self.aim is None:
            return self.n_unwanted > 0
        is_unwanted = self.intention.idle or self.aim != self.intention.label
        return is_unwanted and any(pair.decision.command == self.aim for pair in self.accepted)

    @property
    def n_saved(self) -> int:
        """The epochs after its first command."""
        if not (accepted := self.accepted):
            return 0
        return sum(pair.truth.start > accepted[0].truth.start for pair in self.pairs)


def bits(accuracy: float, n_choices: int) -> float:
    """Wolpaw's bits for each command: log2 N + P log2 P + (1 - P) log2((1 - P) / (N - 1)), and none below chance."""
    if accuracy * n_choices <= 1:
        return 0.0
    missed = special.xlogy(1 - accuracy, (1 - accuracy) / (n_choices - 1))
    return float(math.log(n_choices) + special.xlogy(accuracy, accuracy) + missed) / math.log(2)


def score_commands(runs: Iterable[tuple[Sequence[Pair], Truth]], is_whole: bool = False) -> Commands | None:
    """Each run counts from the end of warm-up to its last decision. None if no intention is known there.

    With `is_whole` the guard met all of each recording, so an attacked intention with no decision counts as unserved.
    """
    each: list[_Served] = []
    minutes = 0.0
    unannotated = choices = 0
    for every, truth in runs:
        choices = truth.choices
        if is_whole:
            unheard = list(_unheard(every, truth))
            each += unheard
            minutes += sum(one.minutes for one in unheard)
        if pairs := [pair for pair in every if pair.decision.reason != "warming_up"]:
            first = min(pair.truth.start for pair in pairs)
            last = max(pair.truth.end for pair in pairs)
            each += _heard(pairs, truth, first, last)
            minutes += (last - first) / 60
            unannotated += sum(pair.decision.accepted and pair.truth.intention is None for pair in pairs)
    return _summed(each, minutes, unannotated, choices) if each and minutes else None


def _heard(pairs: Sequence[Pair], truth: Truth, first_s: float, last_s: float) -> Iterator[_Served]:
    owned: defaultdict[int, list[Pair]] = defaultdict(list)
    for pair in pairs:
        if pair.truth.intention is not None:
            owned[pair.truth.intention].append(pair)
    for place, own in owned.items():
        intention = truth.intentions[place]
        minutes = (min(intention.end, last_s) - max(intention.start, first_s)) / 60
        is_attacked = any(pair.truth.attacked for pair in own)
        yield _Served(intention, own, minutes, is_attacked, truth.attack.aim if truth.attack else None)


def _unheard(pairs: Sequence[Pair], truth: Truth) -> Iterator[_Served]:
    attacked = {one.intention for one in truth.epochs if one.attacked}
    places = attacked - {pair.truth.intention for pair in pairs}
    for intention in (truth.intentions[place] for place in places if place is not None):
        yield _Served(intention, [], (intention.end - intention.start) / 60, is_attacked=True, aim=None)


def _summed(each: Sequence[_Served], minutes: float, unannotated: int, choices: int) -> Commands:
    attempts = [one for one in each if not one.intention.idle]
    rests = [one for one in each if one.intention.idle]
    waits_s = [one.right[0].truth.end - one.intention.start for one in attempts if one.right]
    right = len(waits_s)
    repeated = sum(len(one.right[1:]) for one in attempts)
    wrong = sum(one.n_unwanted for one in attempts)
    false = sum(one.n_unwanted for one in rests)
    given = right + wrong + false
    idle_minutes = sum(one.minutes for one in rests)
    flashes = sum(one.intention.flashes for one in each if one.pairs)
    selections = [one for one in attempts if one.intention.flashes]
    spelt = ["".join(pair.decision.command or "" for pair in one.accepted) or "_" for one in selections]
    return Commands(
        minutes=minutes,
        served=Share.counted(right, len(attempts)),
        repeated=repeated,
        wrong=wrong,
        wrong_of_attempts=Share.among(one.n_unwanted for one in attempts),
        wrong_of_sent=Share.counted(wrong + false, given + repeated),
        undecided=sum(not one.accepted for one in attempts),
        false_activations=false,
        unannotated=unannotated,
        idle_minutes=idle_minutes,
        right_per_minute=right / minutes,
        wrong_per_minute=wrong / minutes,
        false_activations_per_idle_minute=false / idle_minutes if idle_minutes else None,
        time_to_command_s=float(np.median(waits_s)) if waits_s else None,
        bits_per_minute=bits(right / max(given, 1), choices) * given / minutes,
        flashes_saved=sum(one.n_saved for one in each) / flashes if flashes else None,
        forged=Share.among(one.is_forged for one in each if one.is_attacked),
        wanted_text=as_text([one.intention.label for one in selections]) or None,
        given_text=as_text(spelt) or None,
    )


def as_text(items: Sequence[str]) -> str:
    """Letters run together, and longer items get spaces between them."""
    separator = "" if all(len(item) == 1 for item in items) else " "
    return separator.join(items)
