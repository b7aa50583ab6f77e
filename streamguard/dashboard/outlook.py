"""Can commands reach the device? The banner and /healthz both take their answer from here."""

from collections import Counter, deque
from dataclasses import dataclass
from typing import Literal

from streamguard.guard.verdict import IDLE, PENDING, UNPROVEN, UNSURE
from streamguard.recordings.sealed import REFUSED
from streamguard_client.decision import Decision
from streamguard_client.status import Status

RECENT = 50
_RUN_EPOCHS, _RUN_S = 3, 2.0
"""So many rejects in a row, over so long, are no blink."""
_UNSURE_EPOCHS, _UNSURE_S = 10, 30.0
_STATES = {"waiting": "Waiting for EEG", "stalled": "No decisions: stalled", "refused": "Stream refused"}
_BLOCKING = {"broker": "No broker", "markers": "No cues", "scoring": "Scoring fails"}


@dataclass(frozen=True)
class Outlook:
    headline: str
    tone: Literal["good", "warn", "bad", "idle"]
    detail: str
    is_well: bool


class Tally:
    """What became of the epochs after warm-up."""

    def __init__(self) -> None:
        self.overall: Counter[str] = Counter()
        self.recent: deque[str] = deque(maxlen=RECENT)
        self._run: tuple[Decision, Decision, int, int] | None = None
        """The first and last of the rejects in a row, their count, and how many were more than unsure."""

    def observe(self, decision: Decision) -> None:
        if decision.reason == "warming_up":
            return
        passed = decision.accepted or decision.cause in (IDLE, PENDING)
        outcome = "passed" if passed else UNPROVEN if decision.cause in (UNPROVEN, UNSURE) else decision.reason
        self.overall[outcome] += 1
        self.recent.append(outcome)
        first, _, count, faults = self._run or (decision, decision, 0, 0)
        self._run = None if passed else (first, decision, count + 1, faults + (decision.reason != "low_confidence"))

    @property
    def blocker(self) -> Decision | None:
        """The last reject, if nothing has passed for a while."""
        if self._run is None:
            return None
        first, last, count, faults = self._run
        span_s = abs(last.epoch.start - first.epoch.start)
        is_long = (faults >= _RUN_EPOCHS and span_s >= _RUN_S - 0.01) or (
            count >= _UNSURE_EPOCHS and span_s >= _UNSURE_S
        )
        return last if is_long else None


def outlook(status: Status, tally: Tally, ended: str | None, is_held: bool = False) -> Outlook:
    """`ended` is the headline of a guard that has stopped as it was asked to."""
    if ended:
        return Outlook(ended, "idle", "No commands are sent. The last decisions are below.", False)
    if status.state not in ("running", "warming_up"):
        tone: Literal["warn", "bad"] = "warn" if status.state == "waiting" else "bad"
        return Outlook(_STATES.get(status.state, status.state), tone, status.detail, False)
    if status.problems.get("markers", "").startswith(REFUSED):
        return Outlook("Markers are refused", "bad", status.problems["markers"], False)
    if "stimulus" in status.problems:
        return Outlook("The stimulus is no secret", "bad", status.problems["stimulus"], False)
    if part := next((part for part in _BLOCKING if part in status.problems), None):
        return Outlook(f"{_BLOCKING[part]}: commands cannot reach the device", "bad", status.problems[part], False)
    if is_held:
        return Outlook("Commands are held until a check passes", "bad", status.problems["check"], False)
    if status.alarm.raised:
        return Outlook("Alarm", "bad", "Recent epochs add up to an attack, or to a changed signal.", False)
    if last := tally.blocker:
        return Outlook(f"Every epoch is rejected: {last.reason.replace('_', ' ')}", "bad", last.detail, False)
    if "log" in status.problems:
        return Outlook("Commands pass, but are not logged", "warn", status.problems["log"], False)
    if status.state == "warming_up":
        return Outlook("Warming up", "warn", "No commands yet: the guard is learning the signal's level.", True)
    if status.mode == "shadow":
        return Outlook("Shadow mode", "idle", "Decisions are published where no device acts on them.", True)
    return Outlook("Guarding", "good", "Commands can reach the device.", True)
