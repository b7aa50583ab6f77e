"""The retained message that says how a guard is doing."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pydantic import TypeAdapter, with_config

from streamguard_client.decision import STRICT, Mode
from streamguard_client.promise import Promise

HEARTBEAT_S = 0.25
State = Literal["waiting", "refused", "stalled", "warming_up", "running", "offline"]


@dataclass(frozen=True)
class AlarmState:
    raised: bool = False
    level: float = 0.0
    """The evidence so far, from 0 to 1. The alarm rises at 1."""


@with_config(STRICT)
@dataclass(frozen=True, kw_only=True)
class Status:
    """A heartbeat. A status older than a few `heartbeat_s` means that the guard is gone."""

    schema: Literal[1] = 1
    guard: str
    run: str
    mode: Mode
    state: State
    detail: str
    problems: dict[str, str] = field(default_factory=dict)
    """What is wrong now, by part: `markers`, `clock`, `broker`, `log`, `check` and so on. The list is open."""
    promise: Promise = field(default_factory=Promise)
    """What the guard enforces."""
    alarm: AlarmState = AlarmState()
    counts: dict[str, int] = field(default_factory=dict)
    """The run's decisions by reason."""
    issued_at: float
    """Unix time. In a last will, the time when the guard connected."""
    started_at: float | None = None
    """Unix time. Of two guards with one id, the one that started first goes on."""
    heartbeat_s: float = HEARTBEAT_S
    bundle: str

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self, default=vars, allow_nan=False)

    @staticmethod
    def from_json(text: str | bytes) -> "Status":
        """Unknown fields are ignored. Raises ValueError if the text is no status."""
        return STATUS.validate_json(text)


STATUS = TypeAdapter(Status)
