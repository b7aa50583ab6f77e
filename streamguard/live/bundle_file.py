"""A running guard's bundle on disk, in which `verify` may store a new check at any time."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.config.loading import differences

_LOOK_EVERY_S = 0.2
_MENDED = {"name", "epochs.delay_s"}
_RATES = {"policy.risk", "policy.false_per_hour"}


class BundleFile:
    def __init__(self, path: Path, hop_s: float | None = None) -> None:
        """`hop_s` overrides that of each bundle that is read from it."""
        self._path, self._hop_s = path, hop_s
        self._seen = self._signature()
        self.bundle = self._load()
        """The one that the guard runs on."""
        self.problem: str | None = None

    def watch(self, take_up: Callable[[Bundle], None], stopping: threading.Event) -> None:
        while not stopping.wait(_LOOK_EVERY_S):
            if successor := self.successor():
                take_up(successor)

    def successor(self) -> Bundle | None:
        """The bundle to run on from now, if the file holds a new check."""
        if (signature := self._signature()) == self._seen:
            return None
        self._seen = signature
        try:
            found = self._load()
        except StreamGuardError as error:
            self.problem = f"{error}. The guard goes on as it was, and cannot see a new check"
            return None
        self.problem = None
        if _check_of(found) == _check_of(self.bundle):
            return None
        if not _can_follow(found, self.bundle):
            self.problem = f"{self._path} now holds a guard with other settings; restart to use it and its check"
            if not found.provenance.failure:
                return None
            provenance = self.bundle.provenance.model_copy(update={"last_check": found.last_check})
            found = replace(self.bundle, provenance=provenance)
        self.bundle = found
        return found

    def _load(self) -> Bundle:
        return Bundle.load(self._path).with_hop(self._hop_s)

    def _signature(self) -> tuple[int, ...] | None:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size


def _check_of(bundle: Bundle) -> object:
    return bundle.last_check, bundle.stored_check and bundle.stored_check.made_at


def _can_follow(found: Bundle, running: Bundle) -> bool:
    """Whether it differs only in what a check or a mend changes, so that the streams and the command rule can go on."""
    free = _MENDED if running.config.commands.secret else _MENDED | _RATES
    return differences(running.config, found.config).keys() <= free and found.odds == running.odds
