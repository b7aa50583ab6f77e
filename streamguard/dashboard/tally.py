"""What became of the epochs and the attempts after warm-up."""

from collections import Counter, deque
from collections.abc import Hashable
from dataclasses import dataclass

from streamguard.live.outputs.outbox import Issued
from streamguard.rules.verdict import is_waiting
from streamguard_client.decision import Decision

_RECENT = 50
_SUSPECTS = 4
_RUN_EPOCHS = 3
_RUN_S = 2.0
"""So many faults in a row, over so long, are no blink."""
_UNSURE_EPOCHS = 10
_UNSURE_S = 30.0


@dataclass
class _Rejects:
    """In a row."""

    first: Decision
    last: Decision
    count: int = 0
    faults: int = 0
    """Those that were more than unsure."""


class Tally:
    def __init__(self) -> None:
        self.overall: Counter[str] = Counter()
        self.recent: deque[str] = deque(maxlen=_RECENT)
        self._rejects: _Rejects | None = None
        self._suspects: deque[str] = deque(maxlen=_SUSPECTS)
        """For each of the last scored epochs until the alarm rose, the detector that objected most."""
        self._was_alarm = False
        self._has_warmed_up = False
        self._attempts: dict[Hashable, bool] = {}
        """The latest ones, and whether each gave a command."""
        self.n_attempts = 0
        self.n_given = 0
        self.last: Decision | None = None

    def observe(self, issued: Issued) -> None:
        self.last = decision = issued.decision
        if decision.reason == "warming_up" and not self._has_warmed_up:
            return
        self._has_warmed_up |= decision.prediction is not None
        if issued.attempt is not None:
            self._count(issued.attempt, decision.accepted)
        if decision.detectors and not self._was_alarm:
            self._suspects.append(_loudest(decision))
        self._was_alarm = decision.alarm
        if decision.accepted or is_waiting(decision):
            outcome = "passed"
            self._rejects = None
        else:
            outcome = _outcome(decision)
            self._rejects = self._rejects or _Rejects(decision, decision)
            self._rejects.last = decision
            self._rejects.count += 1
            self._rejects.faults += decision.reason != "low_confidence"
        self.overall[outcome] += 1
        self.recent.append(outcome)

    @property
    def is_last_undecided(self) -> bool:
        return not next(reversed(self._attempts.values()), True)

    def _count(self, attempt: Hashable, gives: bool) -> None:
        self.n_attempts += attempt not in self._attempts
        self.n_given += gives and not self._attempts.get(attempt)
        self._attempts[attempt] = gives or self._attempts.get(attempt, False)
        if len(self._attempts) > _RECENT:
            del self._attempts[next(iter(self._attempts))]

    def observe_sound_signal(self) -> None:
        """Epochs that were too bad to score no longer stand in the way, though no cue has come to show it."""
        last = self._rejects.last if self._rejects else None
        if last and last.reason == "bad_signal" and last.prediction is None:
            self._rejects = None

    @property
    def alarm_cause(self) -> str | None:
        """The detector that did most to raise the alarm."""
        latest = list(reversed(self._suspects))
        return Counter(latest).most_common(1)[0][0] if latest else None

    @property
    def blocker(self) -> Decision | None:
        """The last reject, if nothing has passed for a while."""
        if (run := self._rejects) is None:
            return None
        span_s = abs(run.last.epoch.start - run.first.epoch.start)
        is_faulty = run.faults >= _RUN_EPOCHS and span_s >= _RUN_S - 0.01
        is_unsure = run.count >= _UNSURE_EPOCHS and span_s >= _UNSURE_S
        return run.last if is_faulty or is_unsure else None


def _outcome(reject: Decision) -> str:
    """`flagged` is the detectors' part, which their budget is for."""
    if reject.reason == "attack" or reject.cause in reject.detectors:
        return "flagged"
    return str(reject.cause if reject.cause and reject.reason in ("low_confidence", "warming_up") else reject.reason)


def _loudest(decision: Decision) -> str:
    """A short calibration puts a floor under every p-value, so the guard's own verdict goes first."""
    if decision.cause in decision.detectors:
        return decision.cause
    return min(decision.detectors, key=lambda name: decision.detectors[name].p_value)
