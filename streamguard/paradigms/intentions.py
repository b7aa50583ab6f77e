"""What the user of a recording wanted, and when."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from streamguard.arrays import Array
from streamguard.recordings import Event, Recording

UNLABELLED = ""
_LEAST_REST_S = 30.0
"""A shorter pause lies between two trials, where nobody knows what the user does."""
_REST_MARGIN_S = 5.0


class Intention(BaseModel):
    """What the user wanted in one cue, selection or stretch of self-paced control. A truth file lists these."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)

    start: float
    end: float
    """Seconds from the recording's start."""
    label: str
    """The class, or a selection's item. Empty if the recording does not say."""
    idle: bool = False
    flashes: int = 0
    """How many a selection has."""
    rows: range = Field(range(0), exclude=True)
    """Its places among the cues. Sliding windows have none."""

    def as_rest(self) -> "Intention":
        return self.model_copy(update={"label": UNLABELLED, "idle": True})


@dataclass(frozen=True)
class Labelled:
    """A recording as a paradigm reads it."""

    recording: Recording
    cues: Sequence[Event]
    intentions: Sequence[Intention]
    """In order of time."""


def unlabelled(recording: Recording, intentions: Sequence[Intention]) -> list[Intention]:
    """As rest: a recording with no intention in it, or the long pauses around those that it has."""
    starts = [0.0, *(one.end + _REST_MARGIN_S for one in intentions)]
    ends = [*(one.start - _REST_MARGIN_S for one in intentions), float(recording.times()[-1])]
    return [
        Intention(start=start, end=end, label=UNLABELLED, idle=True)
        for start, end in zip(starts, ends, strict=True)
        if end - start >= _LEAST_REST_S or not intentions
    ]


def intention_at(intentions: Sequence[Intention], start: float, end: float) -> int | None:
    """The one that a sliding window belongs to: the latest to begin before its middle, unless that has ended."""
    middle = (start + end) / 2
    place = bisect(intentions, middle, key=lambda one: one.start) - 1
    return place if place >= 0 and middle < intentions[place].end else None


def owners_of(labelled: Labelled, starts: Array, length_s: float) -> list[int | None]:
    """For each cue, or else for each sliding window that begins at `starts`: its place among the intentions."""
    if not labelled.cues:
        return [intention_at(labelled.intentions, start, start + length_s) for start in starts.tolist()]
    by_row = {row: place for place, one in enumerate(labelled.intentions) for row in one.rows}
    return [by_row.get(row) for row in range(len(labelled.cues))]


def separator(items: Sequence[str]) -> str:
    """Letters run together, and longer items get spaces between them."""
    return "" if all(len(item) == 1 for item in items) else " "
