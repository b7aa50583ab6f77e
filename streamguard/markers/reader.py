"""From what arrives as a marker to what the guard believes. With a key, that is only what was sealed for it."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from streamguard.config import limits
from streamguard.markers.key_claim import KeyClaim
from streamguard.recordings.markers import marker_text, parts_of
from streamguard.recordings.sealed import FORGED, LOST, MOVED, PLAIN, REPEATED, Numbering, refusals
from streamguard_client.sealing import PREFIX, Cipher, Seal

_OLDEST_S = 30.0
"""An older seal is not even heard. A younger one that is past `policy.ttl_s` gives a late epoch."""
_FURTHEST_AHEAD_S = 1.0
_STAMP_SLACK_S = 1e-3
_TOLD_FOR_S = 60.0
_TOLD_ONCE_CURED_S = 3.0
_IN_A_ROW = 3
_ALL_REFUSED = (
    "No command can be given. Give the guard and the stimulus program the same key file, and check their clocks"
)


@dataclass(frozen=True)
class Marker:
    text: str
    time: float
    """In the clock of the samples."""
    said_at: float
    """By the senders' own clock. Under a seal, no attacker can move it."""
    follows_loss: bool = False
    sealed_at: float | None = None
    """Unix time."""
    is_placed: bool = True
    """False if `time` is only a guess."""


class MarkerReader:
    def __init__(self, pattern: str | None, is_cue: Callable[[str], bool], key: bytes | None) -> None:
        """`pattern` is `epochs.marker_pattern`."""
        self._pattern = pattern
        self._is_cue = is_cue
        self._cipher = None if key is None else Cipher(key)
        self._numbering = Numbering()
        self._offsets_s: dict[bytes, float] = {}
        """For each sender, what puts its stamps on one clock with the others'."""
        self._last: Seal | None = None
        self._started_at = time.time()
        self._refused: Counter[str] = Counter()
        self._refused_at = 0.0
        self._n_in_a_row = 0
        """Refused since the last that was believed."""
        self.claim: KeyClaim | None = None
        """On the key. Only a simulation goes without, since it seals its own markers and publishes nothing."""

    @property
    def has_key(self) -> bool:
        return self._cipher is not None

    @property
    def problem(self) -> str | None:
        """It never quotes a marker."""
        if time.time() - self._refused_at >= (_TOLD_FOR_S if self._n_in_a_row else _TOLD_ONCE_CURED_S):
            return None
        return (
            f"{refusals(self._refused)}. {_ALL_REFUSED}" if self._n_in_a_row >= _IN_A_ROW else refusals(self._refused)
        )

    @property
    def refuses_all(self) -> bool:
        return self._n_in_a_row >= _IN_A_ROW and self.problem is not None

    def __call__(self, text: str, stamp: float) -> Marker | None:
        """`stamp` is as the marker's sender gave it, and is taken for the samples' clock."""
        if self._cipher is None:
            if text.startswith(PREFIX):
                self._refuse("sealed, and this guard has no key (--key)")
                return None
            self._n_in_a_row = 0
            return Marker(self._part(text), stamp, stamp, follows_loss=text == LOST)
        seal = self._cipher.open(text)
        if seal is None:
            self._refuse(FORGED if text.startswith(PREFIX) else PLAIN)
            return None
        if objection := self._objection(seal, stamp):
            self._refuse(objection)
            return None
        self._n_in_a_row = 0
        follows_loss = self._numbering.follows_loss(seal) or seal.text == LOST
        return Marker(self._part(marker_text(seal.text)), stamp, self._said_at(seal), follows_loss, seal.unix_time)

    def _said_at(self, seal: Seal) -> float:
        """A new sender's clock may be behind, as after a reboot. Its stamps then go on from the last by Unix time."""
        if seal.sender not in self._offsets_s:
            last = self._last
            present = self._said_at(last) + seal.unix_time - last.unix_time if last else seal.timestamp
            self._offsets_s[seal.sender] = max(present - seal.timestamp, 0.0)
        self._last = seal
        return seal.timestamp + self._offsets_s[seal.sender]

    def _part(self, text: str) -> str:
        """Of a marker with several parts, the one that is a cue for this guard."""
        if len(text) > limits.MAX_MARKER_CHARS:
            return text
        parts = parts_of(text, self._pattern)
        is_by_label = len(parts) > 1 and not self._is_cue(parts[0]) and self._is_cue(parts[1])
        return parts[1] if is_by_label else parts[0]

    def _objection(self, seal: Seal, stamp: float) -> str | None:
        if self.claim and not self.claim.is_held:
            return "sealed with a key that a newer guard has taken"
        if not seal.unix_time >= self._started_at:
            return "from before this guard started"
        if self._numbering.is_repeat(seal):
            return REPEATED
        if not -_FURTHEST_AHEAD_S < time.time() - seal.unix_time < _OLDEST_S:
            return "held back, or sealed by a machine whose clock is off"
        if not abs(stamp - seal.timestamp) <= _STAMP_SLACK_S:
            return MOVED
        return None

    def _refuse(self, why: str) -> None:
        self._refused[why] += 1
        self._n_in_a_row += 1
        self._refused_at = time.time()
