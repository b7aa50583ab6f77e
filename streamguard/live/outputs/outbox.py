"""Decisions between their publishing and their record, which says whether the broker passed a command on."""

import time
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from streamguard.preprocessing.epoching.history import Window
from streamguard_client import Decision


@dataclass(frozen=True)
class Issued:
    decision: Decision
    json: str
    window: Window | None
    attempt: Hashable | None = None


class Outbox:
    """A command waits here until the broker has passed it back to the guard, or it has expired. The order is kept."""

    def __init__(self) -> None:
        self._waiting: deque[Issued] = deque()
        self._unheard: dict[bytes, float] = {}
        """Each command's message, and its expiry."""

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, issued: Issued) -> None:
        if issued.decision.accepted:
            self._unheard[issued.json.encode()] = issued.decision.expires_at
        self._waiting.append(issued)

    def hear(self, message: bytes) -> bool:
        """From the publisher's thread. Tells whether that settles a command."""
        return time.time() <= self._unheard.get(message, 0.0) and self._unheard.pop(message, None) is not None

    def give_up(self) -> None:
        """Every command that is still unheard counts as expired."""
        self._unheard = dict.fromkeys(self._unheard, 0.0)

    def settled(self) -> Iterator[Issued]:
        while self._waiting:
            issued = self._waiting[0]
            if issued.decision.accepted and (message := issued.json.encode()) in self._unheard:
                if time.time() <= self._unheard.get(message, 0.0):
                    return
                if self._unheard.pop(message, None) is not None:
                    decision = replace(issued.decision, undelivered=True)
                    issued = replace(issued, decision=decision, json=decision.to_json())
            self._waiting.popleft()
            yield issued
