"""MQTT topic names."""

import re
from dataclasses import dataclass

from streamguard_client.decision import Mode
from streamguard_client.errors import StreamGuardError

ROOT = "streamguard"


@dataclass(frozen=True)
class Topics:
    guard_id: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,63}", self.guard_id):
            raise StreamGuardError(
                f"the guard id {self.guard_id!r:.80} cannot be part of a topic; use up to 64 letters, digits, "
                "'.', '_' and '-', starting with a letter or digit"
            )

    @property
    def status(self) -> str:
        return f"{ROOT}/{self.guard_id}/status"

    def decisions(self, mode: Mode = "enforce") -> str:
        return f"{ROOT}/{self.guard_id}/{'decisions' if mode == 'enforce' else 'shadow'}"
