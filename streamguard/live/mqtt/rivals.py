"""Noticing another guard with the same id on the broker. Two that enforce would both drive the device."""

import math
import time

from streamguard.config import StreamGuardError
from streamguard_client import Status
from streamguard_client.status import HEARTBEAT_S

LISTEN_S = 4 * HEARTBEAT_S
"""A guard that has not been heard for this long is gone, whatever its retained status says."""
_REJOIN_S = 2 * HEARTBEAT_S


class Rivals:
    def __init__(self, own: Status) -> None:
        self._own = own
        self._last_beat = -math.inf
        self._heard_until = 0.0
        self._suspected_until = 0.0

    @property
    def holds_id(self) -> bool:
        """A guard that has fallen silent, frozen or cut off, may have been replaced, and is a newcomer again."""
        return time.monotonic() - self._last_beat < LISTEN_S

    def beat(self) -> None:
        """This guard is speaking."""
        self._last_beat = time.monotonic()

    def hear(self, payload: bytes, retained: bool) -> None:
        """Take a message from the status topic. Raises if this guard must give way."""
        try:
            other = Status.from_json(payload)
        except ValueError:
            return
        if other.run == self._own.run or other.mode != "enforce" or other.state == "offline":
            return
        if retained:
            self._suspected_until = time.monotonic() + LISTEN_S
            return
        self._heard_until = time.monotonic() + LISTEN_S
        # Two that began unaware of each other, as across a broker's restart, agree that the older stays.
        is_older = (other.started_at or 0.0, other.run) < (self._own.started_at or 0.0, self._own.run)
        if self._own.mode == "enforce" and (is_older or not self.holds_id):
            raise StreamGuardError(
                f"another guard (run {other.run:.20}) already enforces under the id {self._own.guard!r} on this "
                "broker; stop it, or give this one another --id"
            )

    @property
    def wait_s(self) -> float:
        """How long to listen before speaking: a retained status may be a crashed guard's or a live one's."""
        if self.holds_id:
            return 0.0
        has_spoken = self._last_beat > -math.inf
        return max(self._suspected_until - time.monotonic(), _REJOIN_S if has_spoken else 0.0)

    @property
    def another_enforces(self) -> bool:
        return time.monotonic() < self._heard_until
