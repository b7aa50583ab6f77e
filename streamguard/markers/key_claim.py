"""One guard for each key. A second that was fed first would give the stimulus away in its messages."""

import hashlib
import socket
import weakref

from streamguard.config import StreamGuardError

_PORTS = range(20_000, 32_768)
"""Below those that systems hand out at random."""


class KeyClaim:
    """Holds a loopback port that the key chooses, and sends nothing on it.

    Unlike a lock file, a port is seen by every user of the host and through a private /tmp, and ends with its process.
    """

    def __init__(self, key: bytes, *, gives_way: bool) -> None:
        """A claim that `gives_way` passes to the next one in this process, as when a program loads its guard again."""
        port = _PORTS[int.from_bytes(hashlib.sha256(b"claim" + key).digest()) % len(_PORTS)]
        if earlier := _GIVING_WAY.pop(port, None):
            earlier.release()
        held = socket.socket(type=socket.SOCK_DGRAM)
        self.release: weakref.finalize[[], KeyClaim] = weakref.finalize(self, held.close)
        try:
            held.bind(("127.0.0.1", port))
        except OSError as error:
            self.release()
            raise StreamGuardError(
                "another guard on this machine uses this key, and each would give the stimulus away to whoever "
                f"attacks the other; stop it, or make another key. (If there is none, UDP port {port} is taken.)"
            ) from error
        if gives_way:
            _GIVING_WAY[port] = self

    @property
    def is_held(self) -> bool:
        return self.release.alive


_GIVING_WAY: weakref.WeakValueDictionary[int, KeyClaim] = weakref.WeakValueDictionary()
