"""Telling a new cue from one that is sent again. The rule serves live streams and files alike."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from streamguard.config import Config, limits
from streamguard.recordings import Event, Recording
from streamguard.recordings.markers import TOGETHER, bits_of, parts_of


class Cues:
    def __init__(self, gap_s: float) -> None:
        self._gap_s = gap_s
        self._heard: list[tuple[float, str, bool]] = []
        """In order of time: each marker, and whether it began a cue."""

    def hear(self, marker: str, time: float) -> Literal["new", "repeat", "clash"]:
        """A marker that is held, as one sent on every screen frame, stays one cue however long it lasts."""
        first = bisect_right(self._heard, time - self._gap_s, key=_time)
        near = self._heard[first : bisect_left(self._heard, time + self._gap_s, key=_time)]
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


def is_cue(config: Config, text: str) -> bool:
    """Whether this marker begins an epoch in a running guard."""
    if config.commands.items:
        return not bits_of(text).keys().isdisjoint(config.commands.items)
    return text in config.cue_markers or (TOGETHER in text and bool(flashes_in(config, text)))


def flashes_in(config: Config, text: str) -> list[str]:
    """Where each flash lights one item, a marker such as `2+15+5` stands for several at once."""
    flashes = config.commands.flashes
    if text in flashes:
        return [text]
    parts = list(dict.fromkeys(text.split(TOGETHER)))
    is_single = all(len(lit) == 1 for lit in flashes.values()) and len(flashes) == len(config.commands.selectable)
    return parts if is_single and not config.commands.secret and set(parts) <= set(flashes) else []


def texts_of(config: Config, recording: Recording) -> set[str]:
    """All that its markers say, part by part."""
    return {part for _, text in recording.markers() for part in parts_of(text, config.epochs.marker_pattern)}


def cue_names(config: Config) -> str:
    """For a message that says what was expected."""
    if config.commands.items:
        return f"blocks such as {' '.join(f'{item}=0110' for item in config.commands.items[:2])}"
    return ", ".join(config.cue_markers)


def cues_among(markers: Collection[str], config: Config, recording: Recording) -> list[Event]:
    """The cues that a guard which knows these markers would hear."""
    heard, times = Cues(config.epochs.cue_gap_s), recording.times()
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
