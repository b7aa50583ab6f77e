"""From a check's worst cases to the threshold that holds a stated rate: docs/risk.md has the derivation."""

import math
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.provenance import CommandTally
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
class Sent:
    """What a check would have sent, unperturbed. Each lead is the threshold below which a command comes."""

    right: Array
    """(attempts,), for each attempt after warm-up in which the user wanted a command."""
    wrong: Array
    """(attempts,): the same for any other command."""
    reach: Array
    """(attempts,): what a perturbation could make of `wrong`."""
    at_rest: Array
    """(rests,): the lead of a command in each cue to rest, or stretch of rest."""

    def tally(self, threshold: float) -> CommandTally:
        return CommandTally.of(self.right > threshold, self.wrong > threshold, int((self.at_rest > threshold).sum()))

    def n_right(self, threshold: float) -> int:
        return self.tally(threshold).right

    def n_wrong(self, threshold: float) -> int:
        """At rest too."""
        tally = self.tally(threshold)
        return tally.wrong + tally.false_at_rest

    def wrong_share(self, threshold: float) -> float:
        """What to expect of later commands: (wrong + 1) / (sent + 1)."""
        return (self.n_wrong(threshold) + 1) / (self.n_wrong(threshold) + self.n_right(threshold) + 1)

    def threshold(self, risk: float, least: float) -> float:
        """The least from `least` on at which (wrong + 1) / (sent + 1) is within the risk: docs/risk.md, step 5."""
        wrong = np.sort(np.append(self.wrong, self.at_rest))
        allowed = math.floor(risk * (len(self.right) + 1) - 1 + _SLACK)
        if allowed < 0:
            return math.inf
        start = max(float(wrong[-1 - allowed]), 0.0)
        right = np.sort(self.right[self.reach < start])
        # The share can only fall where the threshold passes a wrong command.
        least = max(least, start)
        thresholds = np.append(least, wrong[wrong > least])
        n_wrong, n_right = (len(leads) - np.searchsorted(leads, thresholds, "right") for leads in (wrong, right))
        is_within = n_wrong + 1 <= risk * (n_wrong + n_right + 1) + _SLACK
        return float(thresholds[is_within].min(initial=math.inf))

    def lacking(self, risk: float, threshold: float) -> int:
        """About how many more attempts it takes to send 1 / risk - 1 commands, if too few were sent for any share."""
        needed, n_right = math.ceil(1 / risk - 1 - _SLACK), self.n_right(threshold)
        if not n_right or n_right + self.n_wrong(threshold) >= needed:
            return 0
        return math.ceil(len(self.right) * (needed / n_right - 1))


@dataclass(frozen=True, eq=False)
class Exposure:
    """What a check has shown of a guard's worst cases."""

    wanted: Samples
    """The attempts in which the user wanted a command."""
    attempts: Samples
    """Those and the cues to rest. A risk must hold for both, since nobody knows how often the user will rest."""
    rest: Samples
    sent: Sent
    stretch_s: float
    """How long each stretch of rest is."""
    rest_for_each_s: float
    """How much recorded rest it takes to gain one stretch that counts."""

    def threshold(self, policy: PolicySettings) -> float:
        """A command needs a lead above this. Infinite if the check cannot support the stated rates."""
        least = self.for_each_attempt(policy)
        return least if policy.risk is None else self.sent.threshold(policy.risk, least)

    def for_each_attempt(self, policy: PolicySettings) -> float:
        """The threshold that holds the stated rates for each attempt and each hour, tampering included."""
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
