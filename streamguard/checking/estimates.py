"""What a stored check suggests of other settings. These are estimates: only fresh cues make a promise."""

import math
from dataclasses import replace

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.provenance import CommandTally
from streamguard.bundle.stored_check import CheckScores
from streamguard.config import Config
from streamguard.guard.exposure import exposure_of
from streamguard.paradigms.registry import paradigm_of
from streamguard_client.decision import needed_radius

ESTIMATED = (
    "policy.risk",
    "policy.false_per_hour",
    "policy.guarantee",
    "policy.false_reject_budget",
    "commands.dwell_s",
    "commands.idle",
)
"""The settings whose effect an estimate can see."""


def estimate(sheet: CheckScores, config: Config) -> CommandTally | None:
    """At the config's rates, or None if the check is too short for them. Its other settings must be the sheet's."""
    exposure = exposure_of(sheet, config)
    threshold = exposure.threshold(config.policy)
    return exposure.sent.tally(threshold) if math.isfinite(threshold) else None


def as_if(sheet: CheckScores, config: Config) -> CheckScores | None:
    """Roughly the sheet that a check under other settings would have given. None if it has other commands."""
    rule, policy, leads = paradigm_of(config).rule(config), config.policy, sheet.leads
    if len(rule.outcomes) != leads.own.shape[1]:
        return None
    is_command = np.array([one in config.choices for one in rule.outcomes])
    passes = sheet.is_warm[:, None] & (leads.own > 0) & is_command
    if rule.demands.must_be_clear:
        passes &= sheet.p_values[:, None] > policy.false_reject_budget
    if policy.guarantee:
        needed = needed_radius(policy.guarantee)
        passes &= _moved(sheet, -needed) > 0
        if policy.guarantee != sheet.guarantee:
            reach = np.where(_moved(sheet, needed) > 0, _moved(sheet, policy.guarantee), -np.inf)
            leads = replace(leads, provable_reach=reach)
    leads = replace(leads, sendable=np.where(passes, leads.witness if policy.guarantee else leads.own, -np.inf))
    return replace(sheet, leads=leads, wanted=np.where(np.append(is_command, False)[sheet.wanted], sheet.wanted, -1))


def _moved(sheet: CheckScores, size: float) -> Array:
    """The witness's leads after a perturbation of this size for them, or if negative against them, in proportion."""
    leads = sheet.leads
    with np.errstate(invalid="ignore"):
        moved = leads.witness + (leads.reach - leads.witness) * size / sheet.guarantee
    return np.asarray(np.where(np.isnan(moved), -np.inf, moved))
