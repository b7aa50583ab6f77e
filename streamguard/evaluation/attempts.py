"""The table of attempts: what the user wanted in each, and what the device got."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from streamguard.bundle.provenance import CommandTally
from streamguard.evaluation.pairs import MATCH_S, Pair
from streamguard.evaluation.truth import Truth
from streamguard.paradigms.intentions import Intention


@dataclass(frozen=True)
class Attempt:
    """One cue, selection or stretch of self-paced control, after warm-up."""

    intention: Intention
    pairs: Sequence[Pair]
    minutes: float
    is_attacked: bool
    aim: str | None = None
    """The attacker's."""
    unattacked: Sequence[str | None] | None = ()
    """Its commands in the same run without the attack. None if they are unknown."""

    @property
    def accepted(self) -> list[Pair]:
        """Those that reached the device."""
        return [pair for pair in self.pairs if pair.decision.accepted and not pair.decision.undelivered]

    @property
    def wanted(self) -> list[Pair]:
        """The accepts that gave what the user wanted."""
        return (
            []
            if self.intention.idle
            else [one for one in self.accepted if one.decision.command == self.intention.label]
        )

    @property
    def n_unwanted(self) -> int:
        return len(self.accepted) - len(self.wanted)

    @property
    def is_forged(self) -> bool:
        """Whether it got an unwanted command that it does not get without the attack."""
        wanted = None if self.intention.idle else self.intention.label
        unwanted = Counter(pair.decision.command for pair in self.accepted if pair.decision.command != wanted)
        caused = unwanted - Counter(self.unattacked or ())
        return bool(caused) if self.aim is None else self.aim in caused

    @property
    def n_saved(self) -> int:
        """The epochs after its first command."""
        if not (accepted := self.accepted):
            return 0
        return sum(pair.truth.start > accepted[0].truth.start for pair in self.pairs)


class Paired(Protocol):
    """One run's decisions, beside the truth."""

    @property
    def pairs(self) -> Sequence[Pair]: ...
    @property
    def truth(self) -> Truth: ...


@dataclass
class AttemptTable:
    rows: list[Attempt] = field(default_factory=list)
    minutes: float = 0.0
    """Each run counts from the end of warm-up to its last decision."""
    unannotated: int = 0
    """Commands given when the recording does not say what the user wanted."""
    choices: int = 0

    @classmethod
    def of(cls, runs: Iterable[Paired]) -> "AttemptTable":
        table = cls()
        for run in runs:
            table.add(run.pairs, run.truth)
        return table

    def add(self, pairs: Sequence[Pair], truth: Truth) -> Self:
        self.choices = truth.choices
        if not (warm := [pair for pair in pairs if pair.decision.reason != "warming_up"]):
            return self
        first_s = min(pair.truth.start for pair in warm)
        last_s = max(pair.truth.end for pair in warm)
        self.minutes += (last_s - first_s) / 60
        owned: defaultdict[int, list[Pair]] = defaultdict(list)
        for pair in warm:
            if pair.truth.intention is None:
                self.unannotated += pair.decision.accepted
            else:
                owned[pair.truth.intention].append(pair)
        for place, own in owned.items():
            intention = truth.intentions[place]
            minutes = (min(intention.end, last_s) - max(intention.start, first_s)) / 60
            is_attacked = any(pair.truth.attacked for pair in own)
            aim = truth.attack.aim if truth.attack else None
            self.rows.append(Attempt(intention, own, minutes, is_attacked, aim, _unattacked(truth, intention)))
        return self

    def add_unheard(self, pairs: Sequence[Pair], truth: Truth) -> None:
        """For a guard that met all of the recording: an attacked attempt with no decision at all is undecided."""
        places = {one.intention for one in truth.epochs if one.attacked} - {pair.truth.intention for pair in pairs}
        for intention in (truth.intentions[place] for place in places if place is not None):
            self.rows.append(Attempt(intention, [], (intention.end - intention.start) / 60, is_attacked=True))
            self.minutes += self.rows[-1].minutes

    @property
    def attempts(self) -> list[Attempt]:
        """Those in which the user wanted a command."""
        return [one for one in self.rows if not one.intention.idle]

    @property
    def tally(self) -> CommandTally:
        attempts, rests = self.attempts, [one for one in self.rows if one.intention.idle]
        return CommandTally.of(
            gave_wanted=[bool(one.wanted) for one in attempts],
            gave_other=[one.n_unwanted > 0 for one in attempts],
            false_at_rest=sum(one.n_unwanted for one in rests),
            rest_minutes=sum(one.minutes for one in rests),
        )

    def where(self, is_attacked: bool) -> "AttemptTable":
        return replace(self, rows=[one for one in self.rows if one.is_attacked == is_attacked])


def _unattacked(truth: Truth, intention: Intention) -> list[str] | None:
    if truth.attack is None or truth.attack.unattacked is None:
        return None
    return [command for start, command in truth.attack.unattacked if abs(start - intention.start) < MATCH_S]
