"""The runs of a log, and their clocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from streamguard_client.decision import REPLAY_PREFIX, Decision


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
    undelivered: int

    @classmethod
    def of(cls, own: Sequence[Decision]) -> "Run":
        first = own[0]
        accepted = sum(one.accepted for one in own)
        counts = len(own), accepted, sum(one.undelivered for one in own)
        return cls(first.run, first.guard, first.bundle, first.mode, when(first), when(own[-1]), *counts)

    @property
    def kind(self) -> str:
        return "replay" if self.run.startswith(REPLAY_PREFIX) else self.mode

    def __str__(self) -> str:
        return (
            f"{self.run}, {self.start} to {self.end}: guard {self.guard}, {self.kind}, bundle {self.bundle}; "
            f"{self.accepted} commands in {self.decisions} epochs"
        )


def is_replay(decision: Decision) -> bool:
    return decision.run.startswith(REPLAY_PREFIX)


def when(decision: Decision) -> str:
    if is_replay(decision) or not 0 <= decision.issued_at < 1e11:
        return f"{decision.epoch.end:.1f} s"
    return datetime.fromtimestamp(decision.issued_at, UTC).astimezone().isoformat(" ", "seconds")


def by_run(decisions: Sequence[Decision]) -> list[list[Decision]]:
    runs: dict[tuple[str, ...], list[Decision]] = {}
    for one in decisions:
        runs.setdefault((one.guard, one.run, one.mode), []).append(one)
    return list(runs.values())
