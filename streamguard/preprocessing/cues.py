"""Telling a new cue from one that is sent again. The rule serves live streams and files alike."""

from bisect import bisect_left, bisect_right, insort
from typing import Literal

from streamguard.config import limits


class Cues:
    def __init__(self, gap_s: float) -> None:
        self._gap_s = gap_s
        self._heard: list[tuple[float, str, bool]] = []
        """In order of time: each marker, and whether it began a cue."""

    def hear(self, marker: str, time: float) -> Literal["new", "repeat", "clash"]:
        """A marker that is held, as one sent on every screen frame, stays one cue however long it lasts."""
        near = self._heard[
            bisect_right(self._heard, time - self._gap_s, key=_time) : bisect_left(
                self._heard, time + self._gap_s, key=_time
            )
        ]
        is_repeat = any(other == marker for _, other, _ in near)
        is_new = not is_repeat and not any(began for _, _, began in near)
        insort(self._heard, (time, marker, is_new))
        del self._heard[: -2 * limits.MAX_PENDING_EPOCHS]
        return "new" if is_new else "repeat" if is_repeat else "clash"

    def forget(self, until: float) -> None:
        """The clock has stepped back, so these times will come again."""
        del self._heard[: bisect_right(self._heard, until, key=_time)]


def _time(heard: tuple[float, str, bool]) -> float:
    return heard[0]
