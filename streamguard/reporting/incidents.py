"""The stretches of a log in which something was wrong."""

import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from streamguard.causes import Cause
from streamguard.evaluation.pairs import Pair
from streamguard.reporting.runs import by_run, seconds, when
from streamguard_client.decision import Decision

_TITLES = {
    "attack": "Detectors flagged the signal",
    "error": "Scoring failed",
    "stream_gap": "The stream was lost or broken",
    "late": "Epochs came too late",
    "bad_signal": "Bad signal",
    "no_response": "No response to the stimulus",
    "silence": "No decisions",
}
_LEAST_EPOCHS = 3
_MOST_BETWEEN = 2
"""An incident goes on over so many other epochs."""
_SILENT_SPACINGS = 3
_LEAST_OUTAGE_S = 2.0
_LEAST_SILENCE_S = 20.0
"""A shorter one, with no sign of a break, is a pause between cues."""


@dataclass(frozen=True, kw_only=True)
class Incident:
    run: str
    what: str
    alarm: bool = False
    start: str
    end: str
    first_seq: int
    last_seq: int
    epochs: int
    blamed: list[str]
    """The channels, detectors or causes, the commonest first."""
    detail: str
    alarm_start: str | None = None
    alarm_end: str | None = None
    attacked: bool | None = None
    """For `attack`: whether the truth file has one there. Without a truth file, nobody knows."""

    @property
    def title(self) -> str:
        title = _TITLES[self.what]
        if self.attacked is not None:
            title += " during the attack" if self.attacked else ", falsely: it was not attacked"
        return f"{title}; ALARM raised" if self.alarm else title

    @property
    def account(self) -> str:
        parts = [self.detail]
        if self.epochs:
            parts = [f"{self.epochs} epochs ({', '.join(self.blamed) or self.what}); the first: {self.detail}"]
        if self.alarm:
            parts.append(f"The alarm stood from {self.alarm_start} to {self.alarm_end}")
        return ". ".join(parts)

    def __str__(self) -> str:
        return f"{self.start} to {self.end}, run {self.run}: {self.title}. {self.account}"


def incidents(decisions: Sequence[Decision], pairs: Sequence[Pair] = ()) -> list[Incident]:
    """In the log's order. `pairs` say which epochs were really attacked."""
    known = {(pair.decision.run, pair.decision.seq): pair.truth.attacked or pair.truth.contaminated for pair in pairs}
    found: list[Incident] = []
    for run in by_run(decisions):
        found += _silences(run)
        for what in _TITLES:
            for stretch in _stretches([one for one in run if what in _kinds(one)]):
                if _is_lasting(stretch, what):
                    truths = {known[one.run, one.seq] for one in stretch if (one.run, one.seq) in known}
                    found.append(_incident(stretch, what, truths))
    places = {(one.run, one.seq): place for place, one in enumerate(decisions)}
    return sorted(found, key=lambda one: places[one.run, one.first_seq])


def gravest(found: Sequence[Incident], count: int) -> list[Incident]:
    """Alarms, silences and then the longest, still in order."""
    ranked = sorted(range(len(found)), key=lambda at: (not found[at].alarm, found[at].epochs > 0, -found[at].epochs))
    return [found[at] for at in sorted(ranked[:count])]


def alarm_spans(run: Sequence[Decision]) -> list[tuple[Decision, Decision]]:
    """The first and the last decision of each stretch in which the alarm stood."""
    stretches = [list(own) for has_alarm, own in groupby(run, lambda one: one.alarm) if has_alarm]
    return [(own[0], own[-1]) for own in stretches]


def _kinds(decision: Decision) -> set[str]:
    kind = Cause.NO_RESPONSE if decision.cause == Cause.NO_RESPONSE else decision.reason
    return {kind, "attack"} if decision.alarm else {kind}


def _is_lasting(stretch: Sequence[Decision], what: str) -> bool:
    has_alarm = what == "attack" and any(one.alarm for one in stretch)
    return len(stretch) >= _LEAST_EPOCHS or has_alarm or what == "error"


def _incident(own: Sequence[Decision], what: str, truths: Collection[bool]) -> Incident:
    rejects = [one for one in own if one.reason == what] or own
    blamed = Counter(name for one in rejects if (name := one.channel or one.cause) and name != Cause.ALARM)
    alarms = [one for one in own if one.alarm] if what == "attack" else []
    return Incident(
        run=own[0].run,
        what=what,
        alarm=bool(alarms),
        start=when(own[0]),
        end=when(own[-1]),
        first_seq=own[0].seq,
        last_seq=own[-1].seq,
        epochs=len(own),
        blamed=[name for name, _ in blamed.most_common(3)],
        detail=own[0].detail,
        alarm_start=when(alarms[0]) if alarms else None,
        alarm_end=when(alarms[-1]) if alarms else None,
        attacked=any(truths) if what == "attack" and truths else None,
    )


def _stretches(rejects: Sequence[Decision]) -> Iterator[list[Decision]]:
    stretch: list[Decision] = []
    for one in rejects:
        if stretch and one.seq - stretch[-1].seq > _MOST_BETWEEN + 1:
            yield stretch
            stretch = []
        stretch.append(one)
    if stretch:
        yield stretch


def _silences(run: Sequence[Decision]) -> Iterator[Incident]:
    """While its stream is away, a guard has no epochs to decide on, and the log only shows a hole."""
    steps_s = [seconds(after) - seconds(before) for before, after in pairwise(run)]
    usual_s = statistics.median_low(steps_s) if steps_s else 0.0
    for (before, after), step_s in zip(pairwise(run), steps_s, strict=True):
        has_broken = any(one.reason == "stream_gap" or one.cause == Cause.SETTLING for one in (before, after))
        if step_s < max(_SILENT_SPACINGS * usual_s, _LEAST_OUTAGE_S if has_broken else _LEAST_SILENCE_S):
            continue
        why = "" if has_broken else ": the stream was lost, the cues paused, or the guard was frozen"
        yield Incident(
            run=before.run,
            what="stream_gap" if has_broken else "silence",
            start=when(before),
            end=when(after),
            first_seq=before.seq,
            last_seq=after.seq,
            epochs=0,
            blamed=[],
            detail=f"Nothing was decided for {step_s:.0f} s{why}",
        )
