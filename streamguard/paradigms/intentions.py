"""What the user of a recording wanted, and when."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from streamguard.config import Config
from streamguard.preprocessing.epoching.cues import cues_among
from streamguard.recordings import Event, Recording
from streamguard.rules.rule import Rule

UNLABELLED = ""
_LEAST_REST_S = 30.0
"""A shorter pause lies between two trials, where nobody knows what the user does."""
_REST_MARGIN_S = 5.0
_MARK_SAMPLES = 2
"""Files give a mere mark a duration of up to this."""


class Span(Protocol):
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


@dataclass(frozen=True)
class Intention:
    start: float
    end: float
    """Seconds from the recording's start."""
    label: str
    idle: bool
    rows: range = range(0)
    """Its places among the cues. Sliding windows have none."""


def cued_intentions(
    rule: Rule, recording: Recording, cues: Sequence[Event], takes_rest: bool = False
) -> list[Intention]:
    """One for each attempt whose aim the recording gives, or with `takes_rest` for each attempt.

    `cues` are some of `rule.cues(recording)`.
    """
    clock = recording.times()
    reach_s = max(rule.config.epochs.offsets_s) + rule.config.epochs.length_s
    intentions = []
    for attempt in rule.attempts(recording, cues):
        if attempt.wanted is not None or takes_rest:
            start = float(clock[cues[attempt.rows[0]].sample])
            end = float(clock[cues[attempt.rows[-1]].sample]) + reach_s
            intentions.append(Intention(start, end, attempt.wanted or UNLABELLED, attempt.is_idle, attempt.rows))
    return intentions


def annotated_intentions(config: Config, recording: Recording) -> list[Intention]:
    """For sliding windows. An annotation with no duration lasts as long as a cue's epochs would. The next ends it."""
    classes = {label: label for label in config.epochs.labels} | config.epochs.markers
    events = cues_among(classes, config, recording)
    clock = recording.times()
    starts = [*(float(clock[event.sample]) for event in events), float(clock[-1])]
    intentions = []
    for event, start, next_start in zip(events, starts, starts[1:], strict=False):
        is_mark = event.duration_s * recording.sfreq <= _MARK_SAMPLES
        duration_s = max(config.epochs.offsets_s) + config.epochs.length_s if is_mark else event.duration_s
        label = classes[event.marker]
        intentions.append(Intention(start, min(start + duration_s, next_start), label, label in config.commands.idle))
    return intentions


def unlabelled(recording: Recording, intentions: Sequence[Intention]) -> list[Intention]:
    """As rest: a recording with no intention in it, or the long pauses around those that it has."""
    last = float(recording.times()[-1])
    if not intentions:
        return [Intention(0.0, last, UNLABELLED, idle=True)]
    starts = [0.0, *(one.end + _REST_MARGIN_S for one in intentions)]
    ends = [*(one.start - _REST_MARGIN_S for one in intentions), last]
    pauses = zip(starts, ends, strict=True)
    return [Intention(start, end, UNLABELLED, idle=True) for start, end in pauses if end - start >= _LEAST_REST_S]


def intention_at(intentions: Sequence[Span], start: float, end: float) -> int | None:
    """The one that a sliding window belongs to: the latest to begin before its middle, unless that has ended."""
    middle = (start + end) / 2
    place = bisect(intentions, middle, key=lambda one: one.start) - 1
    return place if place >= 0 and middle < intentions[place].end else None
