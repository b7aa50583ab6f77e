"""From a check's worst cases to the threshold that holds a stated rate: docs/risk.md has the derivation."""

import math
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.config.settings import PolicySettings

_SLACK = 1e-9
"""So that 0.05 x 20 is not taken for less than 1."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Attempts, or stretches of rest, that are like one another and like those to come."""

    leads: Array
    """(n, B): the largest lead that each of the B commands which a sample could give wrongly can be brought to.

    At a threshold, a sample's loss is the count of its leads above it.
    """
    is_counted: Array
    """(n,). A sample with unsound signal may add a loss, but is no evidence of safety, so it does not add to n."""
    series: Array
    """(n,). Stretches that share signal lie in different series, each of which must meet the rate by itself."""

    @property
    def count(self) -> int:
        """n."""
        return int((self.is_counted & (self.series == 0)).sum())

    def threshold(self, mean_loss: float) -> float:
        """The least at which (sum of losses + B) / (n + 1) is within `mean_loss`. Infinite if n is too small."""
        allowed = math.floor(mean_loss * (self.count + 1) - self.leads.shape[1] + _SLACK)
        if allowed < 0:
            return math.inf
        least = 0.0
        for series in np.unique(self.series):
            falling = np.sort(self.leads[self.series == series], axis=None)[::-1]
            if allowed < len(falling):
                least = max(least, float(falling[allowed]))
        return least

    def lacking(self, mean_loss: float) -> int:
        """How many more samples it takes for any threshold to do."""
        return max(math.ceil(self.leads.shape[1] / mean_loss - 1 - _SLACK) - self.count, 0)


@dataclass(frozen=True, eq=False)
class Exposure:
    """What a check has shown of a guard's worst cases."""

    wanted: Samples
    """The attempts in which the user wanted a command."""
    attempts: Samples
    """Those and the cues to rest. A risk must hold for both, since nobody knows how often the user will rest."""
    rest: Samples
    stretch_s: float
    """How long each stretch of rest is."""
    rest_for_each_s: float
    """How much recorded rest it takes to gain one stretch that counts."""

    def threshold(self, policy: PolicySettings) -> float:
        """A command needs a lead above this. Infinite if the check cannot support the stated rates."""
        least = 0.0
        if policy.risk is not None:
            least = max(self.wanted.threshold(policy.risk), self.attempts.threshold(policy.risk))
        if policy.false_per_hour is not None:
            least = max(least, self.rest.threshold(self._per_stretch(policy.false_per_hour)))
        return least

    def lacking_attempts(self, policy: PolicySettings) -> int:
        return 0 if policy.risk is None else self.wanted.lacking(policy.risk)

    def lacking_rest_s(self, policy: PolicySettings) -> float:
        if policy.false_per_hour is None:
            return 0.0
        return self.rest.lacking(self._per_stretch(policy.false_per_hour)) * self.rest_for_each_s

    def _per_stretch(self, per_hour: float) -> float:
        return per_hour * self.stretch_s / 3600
