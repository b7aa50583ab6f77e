"""Cues in the terminal, for a user who has no stimulus program."""

import math
import random
from collections.abc import Callable

from streamguard.config import Config, StreamGuardError
from streamguard.live.lsl.capture import Mark

_REST_S = 1.5
_SHORTEST_S = 1.0


class Prompter:
    """Shows each class equally often, in shuffled rounds. A terminal is too slow to time a flash."""

    def __init__(self, config: Config, show: Callable[[str], None], cues_s: float = math.inf) -> None:
        """After `cues_s` it asks for rest, and gives no more cues."""
        epochs = config.epochs
        if epochs.length_s < _SHORTEST_S:
            raise StreamGuardError(
                f"epochs of {epochs.length_s:g} s need a stimulus program's timing, not a terminal's"
            )
        self._markers = {label: marker for marker, label in reversed(epochs.markers.items())}
        self._show, self._hold_s = show, max(epochs.offsets_s) + epochs.length_s
        self._first_s = max(config.policy.warmup_s, config.signal.settle_s - min(*epochs.offsets_s, 0))
        self._round: list[str] = []
        self._next: float | None = None
        self._is_resting = True
        self._cues_s, self._last = cues_s, math.inf

    def __call__(self, now: float) -> list[Mark]:
        if self._next is None:
            self._next, self._last = now + self._first_s, now + self._cues_s
            self._show(f"Sit still. The first cue comes in {self._first_s:.0f} s.")
        if now < self._next:
            return []
        if now >= self._last:
            self._next = math.inf
            self._show("No more cues. Rest, as you would between commands, until the check is over.")
            return []
        self._is_resting = not self._is_resting
        if self._is_resting:
            self._next = now + _REST_S
            self._show("    (relax)")
            return []
        self._round = self._round or random.sample(2 * list(self._markers), 2 * len(self._markers))
        label, self._next = self._round.pop(), now + self._hold_s
        self._show(f">>> {label}")
        return [(self._markers[label], now)]
