"""The stretches of a run in which something was wrong. The terminal, the dashboard and the report find them here."""

import statistics
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto

from streamguard.causes import Cause
from streamguard.markers.repeats import REPEATS
from streamguard.rules.verdict import is_waiting
from streamguard_client.decision import REPLAY_PREFIX, Decision


class Kind(StrEnum):
    STREAM_GAP = auto()
    LATE = auto()
    SILENCE = auto()
    ATTACK = auto()
    ERROR = auto()
    BAD_SIGNAL = auto()
    NO_RESPONSE = auto()
    CHECK = auto()
    BROKER = auto()
    STIMULUS = auto()
    UNSURE = auto()
    # Only a running guard can see these, since they leave no decision.
    FROZEN = auto()
    MARKERS = auto()
    BLOCKS = auto()
    LOG = auto()


TITLES = {
    Kind.STREAM_GAP: "The stream was lost or broken",
    Kind.LATE: "Epochs came too late",
    Kind.SILENCE: "No decisions",
    Kind.ATTACK: "Detectors flagged the signal",
    Kind.ERROR: "Scoring failed",
    Kind.BAD_SIGNAL: "Bad signal",
    Kind.NO_RESPONSE: "No response to the stimulus",
    Kind.CHECK: "Commands were held for want of a check",
    Kind.BROKER: "Commands could not be delivered",
    Kind.STIMULUS: "The stimulus was no secret",
    Kind.UNSURE: "No epoch was sure enough",
    Kind.FROZEN: "The guard was frozen",
    Kind.MARKERS: "No usable markers",
    Kind.BLOCKS: "The lights ran at the wrong pace",
    Kind.LOG: "Decisions were not logged",
}
_OF_THE_STREAM = (Kind.FROZEN, Kind.STREAM_GAP, Kind.LATE, Kind.SILENCE)
"""One event shows as several of these. It is named after the first."""
_UNTIL_CURED = (Kind.CHECK, Kind.BROKER, Kind.UNSURE)
"""These show in only some decisions, and so last until one shows the cure."""
_AT_ONCE = (Kind.ERROR, Kind.CHECK, Kind.BROKER, Kind.STIMULUS)

_LEAST_EPOCHS = 3
_LEAST_UNSURE_EPOCHS, _LEAST_UNSURE_S = 10, 30.0
_MOST_BETWEEN = 2
"""An incident goes on over so many other epochs."""
_LULL_S, _STREAMS_LULL_S = 2.0, 10.0
"""Or over so many seconds. A lossy link is one incident, and not one for each loss."""
_SILENT_SPACINGS = 3
_LEAST_OUTAGE_S = 2.0
_LEAST_SILENCE_S = 20.0
"""A shorter one, with no sign of a break, is a pause between cues."""
_MOST_CAUSES = 5
"""An account describes this many causes, and only counts the rest."""


def seconds(decision: Decision) -> float:
    """By the wall clock, which no source can reset. A replay has only the recording's."""
    return decision.epoch.end if decision.run.startswith(REPLAY_PREFIX) else decision.issued_at


@dataclass(eq=False)
class Stretch:
    """One incident, which may still grow. Times are those of `seconds`."""

    kind: Kind
    start: float
    end: float
    first: Decision | None = None
    last: Decision | None = None
    epochs: int = 0
    blamed: Counter[str] = field(default_factory=Counter)
    details: dict[str, str] = field(default_factory=dict)
    """For each channel, detector or cause: what was first said of it."""
    alarm: tuple[Decision, Decision] | None = None
    """The first and the last decision under the alarm."""
    is_listed: bool = False
    """A reject or two are no incident."""
    is_in_status: bool = False
    frozen_s: float = 0.0
    """How long the guard did not run, in all."""

    @property
    def title(self) -> str:
        return TITLES[self.kind] + ("; ALARM raised" if self.alarm else "")

    @property
    def account(self) -> str:
        """Every cause, with its count."""
        counted = {name: text for name, text in self.details.items() if self.blamed[name]}
        # The status may have said the same as a decision.
        said = [text for name, text in self.details.items() if not any(text in one for one in counted.values())]
        said += [f"{text} ({name}: {self.blamed[name]} of its epochs)" for name, text in counted.items()]
        rest = len(self.blamed.keys() - self.details.keys())
        return "; ".join(one.rstrip(".") for one in said) + (f"; and {rest} more causes" if rest else "")

    def blame(self, name: str, detail: str) -> None:
        self.blamed[name] += 1
        if len(self.blamed) <= _MOST_CAUSES:
            self.details.setdefault(name, detail)


class Incidents:
    """Of one run. Give it each decision and, if the guard is running, its problems a few times a second."""

    def __init__(self) -> None:
        self.found: list[Stretch] = []
        """In the order in which they became known."""
        self._open: dict[Kind, Stretch] = {}
        self._last: Decision | None = None
        self._steps_s: deque[float] = deque(maxlen=200)
        self._has_warmed_up = False

    @classmethod
    def of(cls, run: Iterable[Decision]) -> "Incidents":
        incidents = cls()
        for decision in run:
            incidents.add(decision)
        return incidents

    def is_open(self, stretch: Stretch) -> bool:
        return stretch in self._open.values()

    def add(self, decision: Decision) -> None:
        now = seconds(decision)
        if self._last:
            self._note_silence(self._last, decision)
        self._close_cured(decision)
        for kind in self._kinds(decision):
            stretch = self._continued(kind, now, decision)
            stretch.first = stretch.first or decision
            stretch.last = decision
            stretch.epochs += 1
            name, detail = _blame(kind, decision)
            if name:
                stretch.blame(name, detail)
            if kind == Kind.ATTACK and decision.alarm:
                stretch.alarm = (stretch.alarm[0] if stretch.alarm else decision, decision)
            if _is_lasting(stretch):
                self._list(stretch)
        self._has_warmed_up |= decision.reason != "warming_up" and decision.prediction is not None
        self._open = {family: one for family, one in self._open.items() if _goes_on(one, family, now, decision)}
        self._last = decision

    def look(self, problems: Mapping[Kind, str], now: float) -> None:
        """These stand now."""
        for kind, detail in problems.items():
            self._seen_live(kind, now, now).details.setdefault(f"status of {kind}", detail)
        for family, stretch in list(self._open.items()):
            if stretch.is_in_status and now - stretch.end > _lull_s(family):
                del self._open[family]

    def note_freeze(self, since: float, now: float) -> None:
        """The guard did not run between these times. That replaces the status's guess at what held it up."""
        stretch = self._seen_live(Kind.FROZEN, since, now)
        stretch.frozen_s += now - since
        stretch.details[f"status of {Kind.FROZEN}"] = f"The guard did not run for {stretch.frozen_s:.0f} s"

    def _seen_live(self, kind: Kind, since: float, now: float) -> Stretch:
        """The incident of a problem that the running guard has seen, which is listed at once."""
        stretch = self._continued(kind, since)
        stretch.end, stretch.is_in_status = now, True
        self._list(stretch)
        return stretch

    def _kinds(self, decision: Decision) -> Iterator[Kind]:
        if decision.alarm or decision.reason == "attack":
            yield Kind.ATTACK
        if decision.stimulus_repeats:
            yield Kind.STIMULUS
        if decision.undelivered:
            yield Kind.BROKER
        if decision.reason in ("stream_gap", "late", "error", "bad_signal"):
            yield Kind(decision.reason)
        elif decision.cause == Cause.SETTLING and self._has_warmed_up:
            yield Kind.STREAM_GAP
        elif decision.cause in (Cause.UNCHECKED, Cause.NO_GO):
            yield Kind.CHECK
        elif decision.cause == Cause.NO_RESPONSE:
            yield Kind.NO_RESPONSE
        elif decision.reason == "low_confidence" and not (
            is_waiting(decision) or decision.alarm or Kind.CHECK in self._open
        ):
            yield Kind.UNSURE

    def _close_cured(self, decision: Decision) -> None:
        alarmed = self._open.get(Kind.ATTACK)
        cures = {
            Kind.ATTACK: bool(alarmed and alarmed.alarm) and not decision.alarm,
            Kind.CHECK: decision.accepted or decision.cause == Cause.PENDING,
            Kind.BROKER: decision.accepted and not decision.undelivered,
            Kind.UNSURE: decision.accepted or is_waiting(decision),
        }
        for kind, is_cured in cures.items():
            # What the status has seen, the status ends.
            if is_cured and kind in self._open and not self._open[kind].is_in_status:
                del self._open[kind]

    def _continued(self, kind: Kind, now: float, decision: Decision | None = None) -> Stretch:
        """The open one of that kind, or else a new one."""
        family = Kind.STREAM_GAP if kind in _OF_THE_STREAM else kind
        stretch = self._open.get(family)
        if stretch is None or not _goes_on(stretch, family, now, decision):
            stretch = self._open[family] = Stretch(kind, now, now)
        if family == Kind.STREAM_GAP:
            stretch.kind = min(stretch.kind, kind, key=_OF_THE_STREAM.index)
        stretch.start, stretch.end = min(stretch.start, now), max(stretch.end, now)
        return stretch

    def _note_silence(self, before: Decision, after: Decision) -> None:
        """While its stream is away, a guard has no epochs to decide on, and the log only shows a hole."""
        began, step_s = seconds(before), seconds(after) - seconds(before)
        has_broken = any(one.reason == "stream_gap" or one.cause == Cause.SETTLING for one in (before, after))
        is_long = step_s >= (_LEAST_OUTAGE_S if has_broken else _LEAST_SILENCE_S)
        is_unusual = (
            is_long and bool(self._steps_s) and step_s >= _SILENT_SPACINGS * statistics.median_low(self._steps_s)
        )
        self._steps_s.append(step_s)
        is_explained = any(one.kind == Kind.MARKERS and one.end > began for one in self.found[-3:])
        if not is_unusual or is_explained:
            return
        stretch = self._continued(Kind.STREAM_GAP if has_broken else Kind.SILENCE, began, before)
        stretch.first, stretch.last, stretch.end = stretch.first or before, after, seconds(after)
        why = (
            ""
            if has_broken or stretch.is_in_status
            else ": the stream was lost, the cues paused, or the guard was frozen"
        )
        stretch.details.setdefault("silence", f"Nothing was decided for {step_s:.0f} s{why}")
        self._list(stretch)

    def _list(self, stretch: Stretch) -> None:
        if not stretch.is_listed:
            stretch.is_listed = True
            self.found.append(stretch)


def _goes_on(stretch: Stretch, family: Kind, now: float, decision: Decision | None) -> bool:
    is_next = bool(decision and stretch.last and decision.seq - stretch.last.seq <= _MOST_BETWEEN + 1)
    is_soon = family != Kind.ATTACK and now - stretch.end <= _lull_s(family)
    return is_next or is_soon or family in _UNTIL_CURED


def _lull_s(family: Kind) -> float:
    return _STREAMS_LULL_S if family == Kind.STREAM_GAP else _LULL_S


def _is_lasting(stretch: Stretch) -> bool:
    if stretch.kind == Kind.UNSURE:
        return stretch.epochs >= _LEAST_UNSURE_EPOCHS and stretch.end - stretch.start >= _LEAST_UNSURE_S
    return stretch.epochs >= _LEAST_EPOCHS or stretch.alarm is not None or stretch.kind in _AT_ONCE


def _blame(kind: Kind, decision: Decision) -> tuple[str | None, str]:
    """The channel, detector or cause, and a sentence."""
    if kind == Kind.BROKER:
        return "undelivered", "the broker had not passed the command on when it expired"
    if kind == Kind.STIMULUS:
        return "repeats", REPEATS
    if kind == Kind.ATTACK and decision.reason != "attack":
        return None, ""
    return decision.channel or decision.cause or decision.reason, decision.detail
