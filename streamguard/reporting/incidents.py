"""A log's incidents, as a report gives them."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamguard.evaluation.incidents import TITLES, Incidents, Kind, Stretch
from streamguard.evaluation.pairs import Pair
from streamguard.reporting.runs import by_run, when
from streamguard_client.decision import Decision


@dataclass(frozen=True, kw_only=True)
class Incident:
    run: str
    what: Kind
    alarm: bool
    start: str
    end: str
    first_seq: int
    last_seq: int
    epochs: int
    blamed: list[str]
    """The channels, detectors or causes, the commonest first."""
    detail: str
    alarm_start: str | None
    alarm_end: str | None
    attacked: bool | None
    """For `attack`: whether the truth file has one there. Without a truth file, nobody knows."""

    @property
    def title(self) -> str:
        title = TITLES[self.what]
        if self.attacked is not None:
            title += " during the attack" if self.attacked else ", falsely: it was not attacked"
        return f"{title}; ALARM raised" if self.alarm else title

    @property
    def account(self) -> str:
        alarm = f"The alarm stood from {self.alarm_start} to {self.alarm_end}" if self.alarm else ""
        return ". ".join(filter(None, (self.detail, alarm)))

    @property
    def is_grave(self) -> bool:
        """The device got nothing, or nothing that can be trusted."""
        return self.alarm or self.what in (Kind.CHECK, Kind.BROKER, Kind.STIMULUS, Kind.NO_RESPONSE)

    def __str__(self) -> str:
        return f"{self.start} to {self.end}, run {self.run}: {self.title}. {self.account}"


def incidents(decisions: Sequence[Decision], pairs: Sequence[Pair] = ()) -> list[Incident]:
    """Run by run, in order of time. `pairs` say which epochs were really attacked."""
    found = []
    for run in by_run(decisions):
        attacked = {
            one.decision.seq: one.truth.attacked or one.truth.contaminated
            for one in pairs
            if one.decision.run == run[0].run
        }
        found += [_described(one, attacked) for one in sorted(Incidents.of(run).found, key=lambda one: one.start)]
    return found


def gravest(found: Sequence[Incident], count: int) -> list[Incident]:
    """The grave ones, silences and then the longest, still in order."""
    ranked = sorted(range(len(found)), key=lambda at: (not found[at].is_grave, found[at].epochs > 0, -found[at].epochs))
    return [found[at] for at in sorted(ranked[:count])]


def _described(stretch: Stretch, attacked: dict[int, bool]) -> Incident:
    first, last, alarm = stretch.first, stretch.last, stretch.alarm
    assert first is not None
    assert last is not None
    truths = [attacked[seq] for seq in range(first.seq, last.seq + 1) if seq in attacked] if attacked else []
    return Incident(
        run=first.run,
        what=stretch.kind,
        alarm=alarm is not None,
        start=when(first),
        end=when(last),
        first_seq=first.seq,
        last_seq=last.seq,
        epochs=stretch.epochs,
        blamed=[name for name, _ in stretch.blamed.most_common(3)],
        detail=stretch.account,
        alarm_start=when(alarm[0]) if alarm else None,
        alarm_end=when(alarm[1]) if alarm else None,
        attacked=any(truths) if stretch.kind == Kind.ATTACK and truths else None,
    )
