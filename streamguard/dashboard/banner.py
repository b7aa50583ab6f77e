"""Can commands reach the device, and if not, why? The banner, its list of problems and /healthz all ask here."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from streamguard.dashboard.tally import Tally
from streamguard.evaluation.incidents import Kind
from streamguard.live.service import Service
from streamguard_client.status import Status

_STATES = {"waiting": "Waiting for EEG", "stalled": "No decisions: stalled", "refused": "Stream refused"}
_BLOCKING = {
    "broker": ("No broker", Kind.BROKER),
    "scoring": ("Scoring fails", Kind.ERROR),
    "signal": ("Bad signal", Kind.BAD_SIGNAL),
    "markers": ("No cues", Kind.MARKERS),
    "blocks": ("The lights run at the wrong pace", Kind.BLOCKS),
    "response": ("No response to the stimulus", Kind.NO_RESPONSE),
}
_LESSER = {
    "markers": "Some markers were refused",
    "channel": "A broken electrode",
    "clock": "The EEG's clock is off",
    "check": "The last check failed",
    "bundle": "The bundle's file",
    "saving": "Rejected epochs are not saved",
}


@dataclass(frozen=True)
class Banner:
    headline: str
    tone: Literal["good", "warn", "bad", "idle"]
    detail: str
    is_well: bool = False
    kind: Kind | None = None
    """Of the incident that it is, unless the decisions show that by themselves."""


def banners(service: Service, status: Status, tally: Tally) -> list[Banner]:
    """All that there is to say, the worst first. There is always one."""
    if service.ended:
        return [Banner(service.ended, "idle", "No more commands are given. The whole run is below.")]
    faults = list(_faults(service, status, tally))
    told = {one.detail for one in faults}
    lesser = [
        Banner(_LESSER.get(part, part), "warn", text, True)
        for part, text in status.problems.items()
        if text not in told
    ]
    return [*(faults or [_calm(status)]), *lesser]


def _faults(service: Service, status: Status, tally: Tally) -> Iterator[Banner]:
    problems, is_shadow = status.problems, status.mode == "shadow"

    def blocking(*parts: str) -> Iterator[Banner]:
        for part in (one for one in parts if one in problems):
            headline, kind = _BLOCKING[part]
            yield Banner(
                headline if is_shadow else f"{headline}: commands cannot reach the device",
                "bad",
                problems[part],
                kind=kind,
            )

    snapshot = service.engine.snapshot
    if status.state not in ("running", "warming_up"):
        tone: Literal["warn", "bad"] = "warn" if status.state == "waiting" else "bad"
        kind = Kind.FROZEN if service.is_stuck else Kind.STREAM_GAP
        yield Banner(_STATES.get(status.state, status.state), tone, status.detail, kind=kind)
    yield from blocking("broker", "scoring", "signal")
    if status.alarm.raised:
        yield Banner("Alarm", "bad", _alarm_detail(service, is_shadow, tally.alarm_cause))
    if service.hears_no_marker and "markers" in problems:
        yield Banner("Markers are refused: no command can be given", "bad", problems["markers"], kind=Kind.MARKERS)
    elif not service.refuses_some_markers:
        yield from blocking("markers")
    if snapshot.condition.hold:
        yield Banner("Commands are held until a check passes", "bad", problems.get("check", ""), kind=Kind.CHECK)
    yield from blocking("blocks", "response")
    if "stimulus" in problems:
        yield Banner("The stimulus is no secret", "bad", problems["stimulus"], kind=Kind.STIMULUS)
    is_explained = status.alarm.raised or snapshot.condition.hold or problems.keys() & {"signal", "scoring"}
    if (last := tally.blocker) and not is_explained:
        why = "detectors flag it" if last.reason == "attack" else last.reason.replace("_", " ")
        yield Banner(f"Every epoch is rejected: {why}", "bad", last.detail)
    if "log" in problems:
        headline = "Decisions are not logged" if is_shadow else "Commands pass, but are not logged"
        yield Banner(headline, "warn", problems["log"], kind=Kind.LOG)


def _calm(status: Status) -> Banner:
    if status.state == "warming_up":
        return Banner("Warming up", "warn", "No commands yet: the guard is learning the signal's level.", True)
    if status.mode == "shadow":
        return Banner("Shadow mode", "idle", "Decisions are published where no device acts on them.", True)
    return Banner("Guarding", "good", "Commands can reach the device.", True)


def _alarm_detail(service: Service, is_shadow: bool, cause: str | None) -> str:
    if not service.bundle.config.policy.alarm_hold:
        effect = "Commands are not held, since policy.alarm_hold is off."
    else:
        effect = "Commands would be held." if is_shadow else "Commands are held."
    if cause is None:
        return effect
    phrase = service.bundle.panel.detectors[cause].phrase or "an unusual signal"
    return f"{effect} The {cause} detector raised it ({phrase}). That is an attack, or a changed signal."
