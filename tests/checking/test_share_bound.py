"""Trying to break the bound on the share of wrong commands among those sent (docs/risk.md, step 5), by simulation."""

import math

import numpy as np
import pytest
from scipy import stats

from streamguard.bundle.leads import Leads
from streamguard.bundle.stored_check import CheckScores
from streamguard.config import load_config, revised
from streamguard.guard.exposure import exposure_of
from streamguard.guard.risk import Sent

ACCURACIES = {"weak": 0.58, "ordinary": 0.75, "good": 0.92}
N_CHECKS, N_CUES = 2000, 60


class Cued:
    """One epoch for each cue. The right class leads by a Gaussian amount, which tampering can move by `sway`."""

    def __init__(self, accuracy, risk, sway=0.0):
        self.mean, self.sway = stats.norm.ppf(accuracy), sway
        self.config = revised(load_config("synthetic"), policy={"risk": risk, "guarantee": 0.03 * bool(sway)})

    def leads(self, random, count):
        """(attempts, epochs)."""
        return random.normal(self.mean, 1, (count, 1))

    def sheet(self, random):
        right = self.leads(random, N_CUES)
        count = right.size
        leads = Leads.unscored(count, 2)
        leads.witness[:] = leads.own[:] = right.reshape(-1, 1) * [1, -1]
        leads.provable_reach[:] = np.where(leads.own + self.sway / 2 > 0, leads.own + self.sway, -np.inf)
        leads.sendable[:] = np.where(leads.own > self.sway / 2, leads.own, -np.inf)
        owners = np.arange(N_CUES).repeat(right.shape[1])
        starts = 5.0 * owners + 0.1 * (np.arange(count) % right.shape[1])
        return CheckScores(0.03, leads, starts, owners, np.ones(count), np.ones(count, bool), np.zeros(N_CUES, int))

    def chances(self, threshold):
        """Of a wrong and of a right command."""
        least = max(threshold, self.sway / 2)
        return stats.norm.cdf(-least - self.mean), stats.norm.sf(least - self.mean)


class Selected(Cued):
    """Evidence adds up, and the first lead past the threshold wins. A wrong item may lead before the right one does."""

    def __init__(self, accuracy, risk):
        super().__init__(accuracy, risk)
        self.config = revised(self.config, epochs={"starts_s": [0.1 * step for step in range(6)]})
        self.later = self.leads(np.random.default_rng(1), 5000)

    def leads(self, random, count):
        return random.normal(self.mean / math.sqrt(6), 1, (count, 6)).cumsum(axis=1)

    def chances(self, threshold):
        is_past = np.abs(self.later) > threshold
        given = self.later[np.arange(len(is_past)), is_past.argmax(axis=1)] * is_past.any(axis=1)
        return np.mean(given < 0), np.mean(given > 0)


def shares(user, n_checks=N_CHECKS):
    """After each check: the true share of wrong commands among those sent, or 0 for none; and the share served."""
    random, found = np.random.default_rng(0), []
    for _ in range(n_checks):
        wrong, right = user.chances(exposure_of(user.sheet(random), user.config).threshold(user.config.policy))
        found.append((wrong / (wrong + right) if wrong else 0.0, right))
    return np.transpose(found)


@pytest.mark.parametrize("decoder", ACCURACIES)
@pytest.mark.parametrize(
    "make",
    [
        lambda accuracy: Cued(accuracy, 0.1),
        pytest.param(lambda accuracy: Cued(accuracy, 0.05), marks=pytest.mark.slow),
        pytest.param(lambda accuracy: Cued(accuracy, 0.2), marks=pytest.mark.slow),
        pytest.param(lambda accuracy: Cued(accuracy, 0.1, sway=0.4), marks=pytest.mark.slow),
        pytest.param(lambda accuracy: Selected(accuracy, 0.2), marks=pytest.mark.slow),
    ],
    ids=["0.1", "0.05", "0.2", "guarantee", "selection"],
)
def test_the_mean_share_is_within_the_risk(make, decoder):
    user = make(ACCURACIES[decoder])
    wrong, served = shares(user)
    print(f"{wrong.mean():.3f} wrong, {served.mean():.3f} served")
    assert wrong.mean() <= user.config.policy.risk
    assert decoder != "good" or served.mean() > 0.6


@pytest.mark.parametrize("decoder", ["weak", "ordinary"])
def test_with_only_the_threshold_for_each_attempt_it_fails(decoder, monkeypatch):
    monkeypatch.setattr(Sent, "threshold", lambda self, risk, least: least)
    wrong, _ = shares(Cued(ACCURACIES[decoder], 0.1), 300)
    assert wrong.mean() > 0.1 + 10 * stats.sem(wrong)


def test_without_the_plus_one_it_fails(monkeypatch):
    def as_measured(self, risk, least):
        thresholds = sorted([least, *self.wrong[self.wrong > least]])
        return next(one for one in thresholds if self.n_wrong(one) <= risk * (self.n_wrong(one) + self.n_right(one)))

    monkeypatch.setattr(Sent, "threshold", as_measured)
    wrong, _ = shares(Cued(ACCURACIES["weak"], 0.1), 300)
    assert wrong.mean() > 0.1 + 10 * stats.sem(wrong)


def test_it_is_tight_where_a_higher_threshold_helps_nothing():
    """Just above the risk, whatever the lead. Only the checks that fail keep the mean within it."""
    random, risk, share, passed = np.random.default_rng(0), 0.2, 0.25, []
    for _ in range(N_CHECKS):
        leads, is_wrong = random.random(N_CUES), random.random(N_CUES) < share
        wrong = np.where(is_wrong, leads, -np.inf)
        sent = Sent(np.where(is_wrong, -np.inf, leads), wrong, wrong, np.zeros(0))
        passed.append(math.isfinite(sent.threshold(risk, 0.0)))
    assert 0.6 * risk < share * np.mean(passed) <= risk


def test_the_threshold_of_a_worked_example():
    """Nine right commands need no wrong one above them for a risk of 0.1, and nineteen may have one."""
    right, wrong = np.arange(1.0, 21), np.array([0.5, 1.5, 9.5])
    leads = np.append(np.full(20, -np.inf), wrong)
    sent = Sent(np.append(right, [-np.inf] * 3), leads, leads, np.zeros(0))
    assert (sent.threshold(0.1, 0), sent.threshold(0.1, 2), sent.threshold(0.1, 4)) == (1.5, 2, 9.5)
    assert sent.threshold(0.05, 0) == math.inf
    assert Sent(sent.right, leads, leads, at_rest=np.array([10.5])).threshold(0.1, 0) == 10.5
