"""Noticing that a stimulus is no secret, because its rounds have been shown before."""

import hashlib
import math
import warnings
from collections import deque
from collections.abc import Iterable, Sequence

from streamguard.config import StreamGuardWarning
from streamguard.recordings.markers import bits_of

_BITS = 48
"""Rounds are compared in runs that hold this much chance, so that none recurs by luck."""
_MOST_REMEMBERED = 20_000
REPEATS = (
    "the stimulus repeats what it has shown before, so it is no secret and the bound does not hold against an "
    "attacker; draw it with streamguard_client.draw_round or draw_block"
)


class Repeats:
    def __init__(self, digests: Iterable[int] = ()) -> None:
        self.digests = dict.fromkeys(digests)
        """Of the runs that it has met, oldest first."""
        self.problem: str | None = None
        self._recent: deque[tuple[str, float]] = deque()

    def add(self, texts: Sequence[str]) -> None:
        if self.has_met(texts) and not self.problem:
            self.problem = REPEATS
            warnings.warn(REPEATS, StreamGuardWarning, stacklevel=2)

    def has_met(self, texts: Sequence[str]) -> bool:
        """Remembers a round, and tells whether the run that it ends is known."""
        self._recent.append(("\n".join(texts), _bits_in(texts)))
        bits = sum(own for _, own in self._recent)
        while bits - self._recent[0][1] >= _BITS:
            bits -= self._recent.popleft()[1]
        if bits < _BITS:
            return False
        run = "\n".join(text for text, _ in self._recent)
        digest = int.from_bytes(hashlib.blake2b(run.encode(), digest_size=_BITS // 8).digest())
        is_known = digest in self.digests
        self.digests[digest] = None
        if len(self.digests) > 2 * _MOST_REMEMBERED:
            # The oldest stay, since a program with a fixed seed begins alike in each run.
            self.digests = dict.fromkeys(list(self.digests)[:_MOST_REMEMBERED])
        return is_known


def _bits_in(texts: Sequence[str]) -> float:
    """Of an order of flashes, or of a block of coded lights."""
    return math.log2(math.factorial(len(texts))) if len(texts) > 1 else sum(map(len, bits_of(texts[0]).values()))
