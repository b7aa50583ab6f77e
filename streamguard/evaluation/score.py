"""Whole commands against the user's intentions: what a device would have done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.statistics import Share, rate_interval
from streamguard.paradigms.intentions import separator
from streamguard_client.promise import Promise

_NO_PROMISE = Promise()


@dataclass(frozen=True)
class Outcomes:
    right: int
    wrong: int
    undecided: int

    @classmethod
    def of(cls, table: AttemptTable) -> "Outcomes":
        tally = table.tally
        return cls(tally.right, tally.wrong, tally.undecided)

    def __str__(self) -> str:
        total = self.right + self.wrong + self.undecided
        return f"{self.right} right, {self.wrong} wrong and {self.undecided} undecided of {total} attempts"


@dataclass(frozen=True, kw_only=True)
class Commands:
    """The attempts that are served, wrong and undecided add up to all of them."""

    minutes: float
    served: Share
    """Attempts that got their command, and no other."""
    repeated: int
    wrong: int
    wrong_of_attempts: Share
    """Attempts that got a wrong command. This is what a stated risk bounds."""
    wrong_of_sent: Share
    """Of the commands given during an intention, those that the user did not want, at rest too."""
    undecided: int
    """Attempts that got no command at all."""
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
    """Attacked intentions with an unwanted command that only the attack brings: its aim, if it names one."""
    unattacked: Outcomes | None
    attacked: Outcomes | None
    """The attempts in two parts. None without an attack."""
    wanted_text: str | None
    given_text: str | None
    """For selections. One that gave nothing is an underscore."""

    def headline(self, promise: Promise = _NO_PROMISE) -> list[tuple[str, str]]:
        """An attempt is a cue or a selection. The ranges are 95% intervals."""
        rows = []
        if not self.wrong_of_sent.of:
            promise = _NO_PROMISE  # To give nothing is not to keep a promise.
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
        if self.attacked:
            rows += [("Not attacked", str(self.unattacked)), ("Under attack", str(self.attacked))]
        if self.forged.of:
            rows.append(
                (
                    "Forged by the attack",
                    self.forged.of_all("attacked attempts"),
                )
            )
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


def bits(accuracy: float, n_choices: int) -> float:
    """Wolpaw's bits for each command: log2 N + P log2 P + (1 - P) log2((1 - P) / (N - 1)), and none below chance."""
    if accuracy * n_choices <= 1:
        return 0.0
    missed = special.xlogy(1 - accuracy, (1 - accuracy) / (n_choices - 1))
    return float(math.log(n_choices) + special.xlogy(accuracy, accuracy) + missed) / math.log(2)


def score_commands(table: AttemptTable) -> Commands | None:
    """None if no intention is known after warm-up."""
    if not (table.rows and table.minutes):
        return None
    attempts, tally, minutes = table.attempts, table.tally, table.minutes
    waits_s = [one.wanted[0].truth.end - one.intention.start for one in attempts if one.wanted]
    repeated = sum(len(one.wanted[1:]) for one in attempts)
    wrong = sum(one.n_unwanted for one in attempts)
    given = len(waits_s) + wrong + tally.false_at_rest
    flashes = sum(one.intention.flashes for one in table.rows if one.pairs)
    selections = [one for one in attempts if one.intention.flashes]
    spelt = ["".join(pair.decision.command or "" for pair in one.accepted) or "_" for one in selections]
    attacked = table.where(is_attacked=True)
    return Commands(
        minutes=minutes,
        served=Share.counted(tally.right, tally.attempts),
        repeated=repeated,
        wrong=wrong,
        wrong_of_attempts=Share.counted(tally.wrong, tally.attempts),
        wrong_of_sent=Share.counted(wrong + tally.false_at_rest, given + repeated),
        undecided=tally.undecided,
        false_activations=tally.false_at_rest,
        unannotated=table.unannotated,
        idle_minutes=tally.rest_minutes,
        right_per_minute=len(waits_s) / minutes,
        wrong_per_minute=wrong / minutes,
        false_activations_per_idle_minute=tally.false_at_rest / tally.rest_minutes if tally.rest_minutes else None,
        time_to_command_s=float(np.median(waits_s)) if waits_s else None,
        bits_per_minute=bits(len(waits_s) / max(given, 1), table.choices) * given / minutes,
        flashes_saved=sum(one.n_saved for one in table.rows) / flashes if flashes else None,
        forged=Share.among(one.is_forged for one in attacked.rows if one.unattacked is not None),
        unattacked=Outcomes.of(table.where(is_attacked=False)) if attacked.attempts else None,
        attacked=Outcomes.of(attacked) if attacked.attempts else None,
        wanted_text=_as_text([one.intention.label for one in selections]),
        given_text=_as_text(spelt),
    )


def _as_text(items: Sequence[str]) -> str | None:
    return separator(items).join(items) or None
