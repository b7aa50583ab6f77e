"""The third stage: from a verdict to what the device may do, by the check, the alarm and the clock."""

from dataclasses import replace

from streamguard.causes import Cause
from streamguard.config import Config
from streamguard.guard.alarm import Alarm
from streamguard.guard.check_status import CheckStatus
from streamguard.preprocessing.soundness.blame import Blame
from streamguard.preprocessing.soundness.quality import advice_without
from streamguard.rules.verdict import Verdict
from streamguard_client.status import AlarmState

_EVIDENCE = ("ok", "attack", "low_confidence")
"""The verdicts that say something about an attack. Warm-up, blinks and faults do not."""


class Policy:
    def __init__(self, config: Config, check_status: CheckStatus) -> None:
        self.check_status = check_status
        self._settings = config.policy
        self._alarm = Alarm(config)
        self._blame = Blame()

    @property
    def alarm(self) -> AlarmState:
        return self._alarm.state

    def unless_late(self, verdict: Verdict, age_s: float) -> Verdict:
        """`age_s` counts from the epoch's end."""
        if age_s <= self._settings.ttl_s:
            return verdict
        detail = (
            f"the epoch ended {age_s:.2f} s ago: its samples or marker were held up, scoring is too slow, or the "
            "source's clock is behind"
        )
        return verdict.overruled("late", Cause.EXPIRED, detail)

    def __call__(self, verdict: Verdict, start: float, age_s: float) -> Verdict:
        """Each due epoch passes here once, in order."""
        verdict = self._advised(verdict, start)
        if verdict.reason in _EVIDENCE and verdict.surprise is not None:
            self._alarm.observe(start, verdict.surprise, verdict.is_clean)
        if verdict.reason != "ok":
            return verdict
        if hold := self.check_status.hold:
            return verdict.overruled("low_confidence", hold.cause, f"held: {hold.why}")
        if self._alarm.raised and self._settings.alarm_hold:
            return verdict.overruled("alarm", Cause.ALARM, "held: recent epochs add up to an attack")
        return self.unless_late(verdict, age_s)

    def _advised(self, verdict: Verdict, start: float) -> Verdict:
        has_looked = verdict.reason == "bad_signal" or verdict.prediction is not None
        if not has_looked:
            return verdict
        self._blame.observe(verdict.channel, start)
        if broken := self._blame.broken:
            return replace(verdict, detail=f"{verdict.detail}; {advice_without(broken)}")
        return verdict
