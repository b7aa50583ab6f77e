"""The decision log: JSON Lines, only ever appended to."""

import os
from collections import deque
from pathlib import Path

from streamguard.config import StreamGuardError

_MOST_WAITING = 50_000


class DecisionLog:
    """Lines that cannot be written wait in memory, so a disk that fills and is cleared loses nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: deque[bytes] = deque()
        self._lost, self._failure = 0, ""
        self.problem: str | None = None
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
        except OSError as error:
            raise StreamGuardError(f"cannot open the log {path}: {error.strerror}") from error
        if path.is_file() and path.stat().st_size:
            self._file.seek(-1, os.SEEK_END)
            if self._file.read(1) != b"\n":
                self._waiting.append(b"\n")  # A killed run's torn line must not swallow the next.

    def write(self, line: str) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(line.encode() + b"\n")
        else:
            self._lost += 1
        self.retry()

    def retry(self) -> None:
        try:
            while self._waiting:
                if rest := self._waiting[0][self._file.write(self._waiting[0]) :]:
                    self._waiting[0] = rest
                else:
                    self._waiting.popleft()
            self.problem = f"{self._lost} decisions are missing from {self._path}" if self._lost else None
        except OSError as error:
            self._failure = str(error.strerror)
            self.problem = f"cannot write {self._path}: {error.strerror}; decisions wait in memory"

    def close(self) -> None:
        """Raises if any decision never reached the file."""
        self.retry()
        self._file.close()
        if lost := self._lost + sum(line != b"\n" for line in self._waiting):
            raise StreamGuardError(f"{lost} decisions are missing from {self._path}: {self._failure}")
