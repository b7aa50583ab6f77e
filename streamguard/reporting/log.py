"""Reading a log of decisions."""

import json
from dataclasses import dataclass
from pathlib import Path

from streamguard.config import StreamGuardError
from streamguard.migration import migrated_decision
from streamguard_client import Decision

_OPENING = '{"schema": 1,'


@dataclass(frozen=True)
class Log:
    decisions: list[Decision]
    torn_lines: list[int]

    @classmethod
    def read(cls, path: Path) -> "Log":
        """A kill while writing leaves a torn line, and a power cut one of NUL bytes. Both are passed over."""
        decisions, torn = [], []
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, written in enumerate(file, 1):
                line = written.replace("\0", " ").strip()
                try:
                    decisions += [migrated_decision(Decision.from_json(line))] if line else []
                except ValueError as error:
                    is_cut = line.startswith(_OPENING) or _OPENING.startswith(line) or written.startswith("\0" * 8)
                    if not is_cut or _is_json(line):
                        raise StreamGuardError(f"{path}, line {number}, is not a decision of schema 1") from error
                    torn.append(number)
                else:
                    torn += [number] if "\0" in written and not line else []
        return cls(decisions, torn)


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
