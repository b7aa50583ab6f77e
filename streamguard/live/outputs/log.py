"""The decision log: JSON Lines, only ever appended to."""

import errno
import os
from collections import deque
from io import FileIO
from pathlib import Path

from streamguard.config import StreamGuardError, kinds
from streamguard.config.files import privately

_MOST_WAITING = 50_000


class DecisionLog:
    """It writes to whichever file has its name now, so a log may be rotated, replaced or deleted while the guard runs.

    Lines that cannot be written wait in memory, so a disk that fills and is cleared loses nothing.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: deque[bytes] = deque()
        self._n_written = 0
        """The bytes of the first waiting line that are in the file."""
        self._lost, self._failure = 0, ""
        self.problem: str | None = None
        try:
            self._file = self._opened()
        except OSError as error:
            raise StreamGuardError(f"cannot open the log {path}: {error.strerror}") from error

    def write(self, line: str) -> None:
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(line.encode() + b"\n")
        else:
            self._lost += 1
        self.retry()

    def retry(self) -> None:
        try:
            if self._waiting and self._is_replaced():
                earlier, self._file = self._file, self._opened()
                earlier.close()
            while self._waiting:
                self._n_written += self._file.write(self._waiting[0][self._n_written :])
                if self._n_written == len(self._waiting[0]):
                    self._waiting.popleft()
                    self._n_written = 0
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

    def _is_replaced(self) -> bool:
        return not (self._path.exists() and os.path.samestat(self._path.stat(), os.fstat(self._file.fileno())))

    def _opened(self) -> FileIO:
        """A new file is private, since it will hold all that the user spelt."""
        path = self._path
        if kinds.holds_other_than(kinds.LOGS, path):
            raise OSError(errno.EEXIST, "a file of another kind has that name")
        path.parent.mkdir(parents=True, exist_ok=True)
        file = FileIO(path, "a+", opener=privately)
        self._n_written = 0
        if path.is_file() and path.stat().st_size:
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                self._waiting.appendleft(b"\n")  # A killed run's torn line must not swallow the next.
        return file
