"""Telling a new cue from one that is sent again. The rule serves live streams and files alike."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from streamguard.config import Config, limits
from streamguard.recordings import Event, Recording
from streamguard.recordings.markers import parts_of

_FRAME_S = 0.02
"""About one frame of a screen. A smaller `cue_gap_s` says that the cues really come that fast."""
_LONGEST_FLASH_EPOCH_S = 1.5


CueName = str | int
"""A marker's text, or the number by which a secret one is known."""


@dataclass(frozen=True, order=True)
class _Marker:
    time: float
    text: CueName
    news: Literal["new", "repeat", "clash"]


class Cues:
    """A program may send its cue on every frame, and drop some frames. That stays one cue, however long it lasts.

    The longer an epoch, the further apart real cues are, and so the more dropped frames can be told from a new cue.
    """

    def __init__(self, gap_s: float, length_s: float = 0.0) -> None:
        self._gap_s = gap_s
        self._resent_s = self._held_s = gap_s
        """How long after a marker the same text is a repeat; and the same after a marker that was one itself."""
        if gap_s >= _FRAME_S:
            self._resent_s = self._held_s = max(gap_s, 2 * _FRAME_S, min(length_s / 18, 10 * _FRAME_S))
            if length_s >= _LONGEST_FLASH_EPOCH_S:
                self._held_s = max(gap_s, length_s / 4)
        self._heard: list[_Marker] = []
        """In order of time."""

    @classmethod
    def of(cls, config: Config) -> "Cues":
        return cls(config.epochs.cue_gap_s, config.epochs.length_s)

    def hear(self, marker: CueName, time: float) -> Literal["new", "repeat", "clash"]:
        is_resent = any(one.text == marker for one in self._near(time, self._resent_s))
        is_held = any(one.text == marker and one.news == "repeat" for one in self._near(time, self._held_s))
        is_taken = any(one.news == "new" for one in self._near(time, self._gap_s))
        heard = _Marker(time, marker, "repeat" if is_resent or is_held else "clash" if is_taken else "new")
        insort(self._heard, heard)
        del self._heard[: -2 * limits.MAX_PENDING_EPOCHS]
        return heard.news

    def _near(self, time: float, within_s: float) -> list[_Marker]:
        first = bisect_right(self._heard, time - within_s, key=_time)
        return self._heard[first : bisect_left(self._heard, time + within_s, key=_time)]

    def forget(self, until: float) -> None:
        """The clock has stepped back, so these times will come again."""
        del self._heard[: bisect_right(self._heard, until, key=_time)]


def _time(marker: _Marker) -> float:
    return marker.time


def texts_of(config: Config, recording: Recording) -> set[str]:
    """All that its markers say, part by part."""
    return {part for _, text in recording.markers() for part in parts_of(text, config.epochs.marker_pattern)}


def cues_among(markers: Collection[str], config: Config, recording: Recording) -> list[Event]:
    """The cues that a guard which knows these markers would hear."""
    heard, times = Cues.of(config), recording.times()
    sent = [
        replace(event, marker=part)
        for event in recording.events
        for text in (event.marker, event.code)
        for part in (parts_of(text, config.epochs.marker_pattern) if text else ())
    ]
    return [one for one in sent if one.marker in markers and heard.hear(one.marker, times[one.sample]) == "new"]


def labelled_cues(config: Config, recording: Recording) -> list[Event]:
    """The cues of `epochs.markers`, with each one's class as its marker."""
    markers = config.epochs.markers
    return [replace(one, marker=markers[one.marker]) for one in cues_among(markers, config, recording)]
