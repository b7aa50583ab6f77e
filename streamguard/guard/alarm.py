"""Evidence of an attack, added up over epochs."""

import math

from streamguard.config import Config
from streamguard_client.status import AlarmState

CLEAN_SURPRISE = 1.0
"""What clean epochs average, at most."""
_ALLOWANCE = 2 * CLEAN_SURPRISE
"""The level sinks on anything less."""


class Alarm:
    """A CUSUM of the fused surprise. It clears after three independent epochs in a row pass the detectors.

    An epoch that overlaps the one before counts only for its new part, so that one blink under many sliding
    windows is one piece of evidence.
    """

    def __init__(self, config: Config) -> None:
        self._length_s = config.epochs.length_s
        self._strongest = config.constants.strongest_surprise
        self._quiet_epochs = config.constants.quiet_epochs
        self._full = config.policy.alarm_epochs * (self._strongest - _ALLOWANCE)
        self._level = self._quiet = 0.0
        self._last_start = -math.inf
        self.raised = False

    @property
    def state(self) -> AlarmState:
        return AlarmState(self.raised, round(self._level / self._full, 3))

    def observe(self, start: float, surprise: float, is_clean: bool) -> None:
        weight = min(abs(start - self._last_start) / self._length_s, 1.0)
        self._last_start = start
        evidence = min(surprise, self._strongest) - _ALLOWANCE
        self._level = min(max(self._level + weight * evidence, 0.0), self._full)
        self._quiet = self._quiet + weight if is_clean else 0.0
        if self._level >= self._full - 1e-9:
            self.raised = True
        elif self.raised and self._quiet >= self._quiet_epochs - 1e-9:
            self.raised = False
            self._level = 0.0
