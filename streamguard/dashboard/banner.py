"""Can commands reach the device? The banner and /healthz both take their answer from here."""

from dataclasses import dataclass
from typing import Literal

from streamguard.dashboard.tally import Tally
from streamguard.live.service import Service
from streamguard_client.status import Status

_STATES = {"waiting": "Waiting for EEG", "stalled": "No decisions: stalled", "refused": "Stream refused"}
_BLOCKING = {
    "broker": "No broker",
    "markers": "No cues",
    "scoring": "Scoring fails",
    "signal": "Bad signal",
    "blocks": "The lights run at the wrong pace",
    "response": "No response to the stimulus",
}


@dataclass(frozen=True)
class Banner:
    headline: str
    tone: Literal["good", "warn", "bad", "idle"]
    detail: str
    is_well: bool


def banner(service: Service, status: Status, tally: Tally) -> Banner:
    """The first of these that applies."""
    problems = status.problems
    is_shadow = status.mode == "shadow"
    if service.ended:
        return Banner(service.ended, "idle", "No more commands are given. The whole run is below.", False)
    if status.state not in ("running", "warming_up"):
        tone: Literal["warn", "bad"] = "warn" if status.state == "waiting" else "bad"
        return Banner(_STATES.get(status.state, status.state), tone, status.detail, False)
    if "markers" in problems and service.refuses_markers:
        return Banner("Markers are refused", "bad", problems["markers"], False)
    if "stimulus" in problems:
        return Banner("The stimulus is no secret", "bad", problems["stimulus"], False)
    if part := next((part for part in _BLOCKING if part in problems), None):
        headline = _BLOCKING[part] if is_shadow else f"{_BLOCKING[part]}: commands cannot reach the device"
        return Banner(headline, "bad", problems[part], False)
    if service.is_held:
        return Banner("Commands are held until a check passes", "bad", problems.get("check", ""), False)
    if status.alarm.raised:
        return Banner("Alarm", "bad", _alarm_detail(service, is_shadow, tally.alarm_cause), False)
    if last := tally.blocker:
        why = "detectors flag it" if last.reason == "attack" else last.reason.replace("_", " ")
        return Banner(f"Every epoch is rejected: {why}", "bad", last.detail, False)
    if "log" in problems:
        headline = "Decisions are not logged" if is_shadow else "Commands pass, but are not logged"
        return Banner(headline, "warn", problems["log"], False)
    if status.state == "warming_up":
        return Banner("Warming up", "warn", "No commands yet: the guard is learning the signal's level.", True)
    if is_shadow:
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
