"""What a stored check suggests of other settings. These are estimates: only fresh cues make a promise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.guard.commands.registry import rule_for
from streamguard.guard.exposure import exposure_of, is_wrong, rows_of_attempts
from streamguard.guard.stored_check import Scoresheet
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


@dataclass(frozen=True)
class Estimate:
    attempts: int
    right: int
    wrong: int
    has_threshold: bool
    """False if the check is too short for the stated rates."""


def estimate(sheet: Scoresheet, config: Config) -> Estimate | None:
    """None if the config's commands are of another kind than the sheet's."""
    rule, policy = rule_for(config), config.policy
    if len(rule.outcomes) != sheet.leads.own.shape[1]:
        return None
    idle = [place for place, one in enumerate(rule.outcomes) if one not in config.choices]
    sheet = replace(sheet, wanted=np.where(np.isin(sheet.wanted, idle), -1, sheet.wanted))
    leads = sheet.leads.own
    reach = None
    passes = np.broadcast_to(sheet.is_warm[:, None], leads.shape) & (leads > 0)
    if not rule.selects:
        passes &= sheet.p_values[:, None] > policy.false_reject_budget
    if policy.guarantee:
        leads = sheet.leads.witness
        needed = needed_radius(policy.guarantee)
        passes &= _moved(sheet, -needed) > 0
        if policy.guarantee != sheet.guarantee:
            reach = np.where(_moved(sheet, needed) > 0, _moved(sheet, policy.guarantee), -np.inf)
    threshold = exposure_of(sheet, config, reach).threshold(policy)
    is_given = rule.completing(np.where(passes, leads, -np.inf), sheet.starts) > threshold
    gives_wrong = np.asarray((is_given & is_wrong(sheet, rule)).any(axis=1))
    attempts = right = wrong = 0
    for rows, wanted in zip(rows_of_attempts(sheet), sheet.wanted, strict=True):
        if wanted >= 0 and sheet.is_warm[rows].any():
            attempts += 1
            wrong += bool(gives_wrong[rows].any())
            right += bool(is_given[rows, wanted].any() and not gives_wrong[rows].any())
    return Estimate(attempts, right, wrong, math.isfinite(threshold))


def _moved(sheet: Scoresheet, size: float) -> Array:
    """The witness's leads after a perturbation of this size for them, or if negative against them, in proportion."""
    leads = sheet.leads
    with np.errstate(invalid="ignore"):
        moved = leads.witness + (leads.reach - leads.witness) * size / sheet.guarantee
    return np.asarray(np.where(np.isnan(moved), -np.inf, moved))
