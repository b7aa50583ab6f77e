"""Whether the signal is sound now, cues or no cues. It is for the status: no decision depends on it."""

import math

from streamguard.causes import Cause
from streamguard.preprocessing.soundness.blame import Blame
from streamguard.preprocessing.soundness.quality import Problem, advice_without

_LOOK_S = 0.5
_LASTING_S = 1.0
_PASSING = (Cause.ARTEFACT, Cause.SETTLING)
"""A blink or a restart of the filter is no fault of the signal."""


class SignalWatch:
    """Times are seconds of signal since the source began."""

    def __init__(self) -> None:
        self.problem: Problem | None = None
        """Of the newest epoch's worth of signal."""
        self._seen_s = -math.inf
        self._faulty_since_s = 0.0
        self._blame = Blame()

    def wants_look(self, now_s: float) -> bool:
        """Not while epochs are being cut anyway."""
        return now_s - self._seen_s >= _LOOK_S

    def observe(self, problem: Problem | None, now_s: float) -> None:
        if not _is_fault(self.problem):
            self._faulty_since_s = now_s
        self._blame.observe(problem.channel if problem else None, now_s)
        self.problem = problem
        self._seen_s = now_s

    def problems(self) -> dict[str, str]:
        """By their names in a status."""
        found = {}
        if self.problem and _is_fault(self.problem) and self._seen_s - self._faulty_since_s >= _LASTING_S:
            found["signal"] = self.problem.detail
        if broken := self._blame.broken:
            found["channel"] = f"{broken} spoils every epoch; {advice_without(broken)}"
        return found


def _is_fault(problem: Problem | None) -> bool:
    return problem is not None and problem.cause not in _PASSING
