"""A log as a record of what happened: its runs, and the stretches in which something was wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from streamguard_client.decision import REPLAY_PREFIX, Decision

_KINDS = {"attack": "attack", "alarm": "attack"} | {one: one for one in ("error", "stream_gap", "late", "bad_signal")}
"""By reason, the gravest first."""
_LEAST_EPOCHS = 3
_MOST_BETWEEN = 2
"""An incident goes on over so many other epochs."""


@dataclass(frozen=True)
class Run:
    run: str
    guard: str
    bundle: str
    mode: str
    start: str
    end: str
    decisions: int
    accepted: int

    @classmethod
    def of(cls, own: Sequence[Decision]) -> "Run":
        first, accepted = own[0], sum(one.accepted for one in own)
        return cls(first.run, first.guard, first.bundle, first.mode, when(first), when(own[-1]), len(own), accepted)

    def __str__(self) -> str:
        return (
            f"{self.start} to {self.end}: guard {self.guard}, {self.mode}, bundle {self.bundle}; "
            f"{self.accepted} of {self.decisions} accepted"
        )


@dataclass(frozen=True)
class Incident:
    run: str
    what: str
    alarm: bool
    start: str
    end: str
    first_seq: int
    last_seq: int
    epochs: int
    blamed: list[str]
    """The channels, detectors or causes, the commonest first."""
    detail: str

    @classmethod
    def of(cls, own: Sequence[Decision], what: str) -> "Incident":
        first, last = own[0], own[-1]
        blamed = Counter(name for one in own if (name := one.channel or one.cause) and name != "alarm")
        alarm = what == "attack" and any(one.alarm or one.reason == "alarm" for one in own)
        names = [name for name, _ in blamed.most_common(3)]
        return cls(first.run, what, alarm, when(first), when(last), first.seq, last.seq, len(own), names, first.detail)

    @property
    def title(self) -> str:
        return self.what.replace("_", " ") + ", ALARM raised" * self.alarm

    def __str__(self) -> str:
        return (
            f"{self.start} to {self.end}: {self.title}, {self.epochs} epochs ({', '.join(self.blamed) or self.detail})"
        )


def is_replay(decision: Decision) -> bool:
    return decision.run.startswith(REPLAY_PREFIX)


def when(decision: Decision) -> str:
    """By the wall clock, which no source can reset. A replay has only the recording's."""
    if is_replay(decision) or not 0 <= decision.issued_at < 1e11:
        return f"{decision.epoch.end:.1f} s"
    return datetime.fromtimestamp(decision.issued_at, UTC).astimezone().isoformat(" ", "seconds")


def by_run(decisions: Sequence[Decision]) -> list[list[Decision]]:
    runs: dict[tuple[str, ...], list[Decision]] = {}
    for one in decisions:
        runs.setdefault((one.guard, one.run, one.mode), []).append(one)
    return list(runs.values())


def incidents(decisions: Sequence[Decision]) -> list[Incident]:
    """Alarms first, and then the longest."""
    found = [
        Incident.of(stretch, what)
        for run in by_run(decisions)
        for what in dict.fromkeys(_KINDS.values())
        for stretch in _stretches([one for one in run if _KINDS.get(one.reason) == what])
    ]
    lasting = [one for one in found if one.epochs >= _LEAST_EPOCHS or one.alarm or one.what == "error"]
    return sorted(lasting, key=lambda one: (not one.alarm, -one.epochs))


def _stretches(rejects: Sequence[Decision]) -> Iterator[list[Decision]]:
    stretch: list[Decision] = []
    for one in rejects:
        if stretch and one.seq - stretch[-1].seq > _MOST_BETWEEN + 1:
            yield stretch
            stretch = []
        stretch.append(one)
    if stretch:
        yield stretch
