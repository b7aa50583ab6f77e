"""The third stage: from a verdict to what the device may do, by the alarm and the clock."""

from streamguard.config import Config
from streamguard.guard.alarm import Alarm
from streamguard.guard.verdict import Verdict
from streamguard.messages.status import AlarmState

_EVIDENCE = ("ok", "attack", "low_confidence")
"""The verdicts that say something about an attack. Warm-up, blinks and faults do not."""


class Policy:
    def __init__(self, config: Config) -> None:
        self._settings, self._alarm = config.policy, Alarm(config)

    @property
    def alarm(self) -> AlarmState:
        return self._alarm.state

    def unless_late(self, verdict: Verdict, age_s: float) -> Verdict:
        """`age_s` counts from the epoch's end."""
        if age_s <= self._settings.ttl_s:
            return verdict
        detail = (
            f"the epoch ended {age_s:.2f} s ago: its samples or marker were held up, "
            "scoring is too slow, or the source's clock is behind"
        )
        return verdict.overruled("late", "expired", detail)

    def __call__(self, verdict: Verdict, start: float, age_s: float) -> Verdict:
        """Each due epoch passes here once, in order."""
        if verdict.reason in _EVIDENCE and verdict.surprise is not None:
            self._alarm.observe(start, verdict.surprise, verdict.is_clean)
        if verdict.reason != "ok":
            return verdict
        if self._alarm.raised and self._settings.alarm_hold:
            return verdict.overruled("alarm", "alarm", "held: recent epochs add up to an attack")
        return self.unless_late(verdict, age_s)
