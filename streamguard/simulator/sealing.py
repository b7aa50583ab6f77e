"""A script's markers as its stimulus program sends them: sealed, if it has a key."""

import secrets
import time

from streamguard.config import Config
from streamguard.recordings.markers import marker_text
from streamguard.simulator.script import Script, ScriptMarker
from streamguard_client.sealing import KEY_BYTES, SENDER_BYTES, Cipher, Seal

_EARLIER_RUN_S = 3600.0


class MarkerSealer:
    def __init__(self, script: Script, key: bytes | None) -> None:
        self._cipher = None if key is None else Cipher(key)
        self._sender = secrets.token_bytes(SENDER_BYTES)
        # In the order in which they were shown, whatever happens to them afterwards.
        shown = sorted(script.markers, key=lambda marker: marker.stamp)
        self._numbers = {id(marker): number for number, marker in enumerate(shown)}

    def __call__(self, marker: ScriptMarker, stamp: float) -> str | bytes:
        if self._cipher is None:
            return marker.value
        unix_time = time.time() - _EARLIER_RUN_S * (marker.fate == "old")
        seal = Seal(self._sender, self._numbers[id(marker)], stamp, unix_time, marker_text(marker.value))
        return self._cipher.close(seal)


def trial_key(config: Config) -> bytes | None:
    """A key for one simulation, so that an attacker meets a secret guard as it runs in front of a device."""
    return secrets.token_bytes(KEY_BYTES) if config.commands.secret else None
