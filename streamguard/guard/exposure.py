"""From a check's epochs to the worst cases that a threshold is set on: docs/risk.md, steps 1 to 5."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.stored_check import CheckScores
from streamguard.config import Config
from streamguard.guard.risk import Exposure, Samples, Sent
from streamguard.paradigms.registry import paradigm_of
from streamguard.rules.rule import Rule

USUAL_SPACING_S = 5.0
"""Of cues, until a recording shows it."""


def exposure_of(sheet: CheckScores, config: Config) -> Exposure:
    paradigm = paradigm_of(config)
    rule, leads = paradigm.rule(config), sheet.leads
    is_other = is_wrong(sheet, rule)
    reach = rule.completing(leads.provable_reach if config.policy.guarantee else leads.own, sheet.starts)
    sendable = rule.completing(leads.sendable, sheet.starts)
    # Each is (epochs,).
    worst = np.where(is_other, reach, -np.inf).max(axis=1)
    wrong = np.where(is_other, sendable, -np.inf).max(axis=1)
    right = np.where(is_other, -np.inf, sendable).max(axis=1)
    is_sound = np.isfinite(sheet.p_values)

    attempts = [rows for rows in rows_of_attempts(sheet) if len(rows)]
    wanted = [rows for rows in attempts if sheet.wanted[sheet.owners[rows[0]]] >= 0]
    resting = [rows for rows in attempts if sheet.wanted[sheet.owners[rows[0]]] < 0]

    def samples(groups: Sequence[Array], most_commands: int = 1, series: Sequence[int] | None = None) -> Samples:
        leads = np.full((len(groups), most_commands), -np.inf)
        for row, rows in enumerate(groups):
            largest = np.sort(worst[rows])[::-1][:most_commands]
            leads[row, : len(largest)] = largest
        is_counted = np.array([is_sound[rows].mean() > 0.5 for rows in groups], bool)
        return Samples(leads, is_counted, np.array(series or [0] * len(groups), int))

    rest = paradigm.rest_of(resting, cue_spacing_s(np.diff([sheet.starts[rows[0]] for rows in attempts])))
    warm = [rows for rows in wanted if sheet.is_warm[rows].any()]
    at_rest = _largest(wrong, [*rest.stretches, *rest.remnants])
    return Exposure(
        wanted=samples(wanted),
        attempts=samples([*wanted, *rest.attempts]),
        rest=samples(rest.stretches, paradigm.commands_in_rest, rest.series),
        sent=Sent(_largest(right, warm), _largest(wrong, warm), _largest(worst, warm), at_rest),
        stretch_s=rest.stretch_s,
        rest_for_each_s=paradigm.series_of_rest * rest.stretch_s,
    )


def cue_spacing_s(steps_s: Array) -> float:
    """From the steps between a check's attempts. A cued `false_per_hour` assumes that they come no faster in use."""
    return float(np.median(steps_s)) if len(steps_s) else USUAL_SPACING_S


def rest_needed_s(config: Config) -> float:
    """How much sound rest a check needs for `false_per_hour`."""
    if not (config.needs_check and config.policy.false_per_hour):
        return 0.0
    paradigm = paradigm_of(config)
    return 3600 / config.policy.false_per_hour * paradigm.commands_in_rest * paradigm.series_of_rest


def _largest(leads: Array, groups: Sequence[Array]) -> Array:
    return np.array([leads[rows].max() for rows in groups], float)


def rows_of_attempts(sheet: CheckScores) -> list[Array]:
    order = np.argsort(sheet.owners, kind="stable")
    return np.split(order, np.searchsorted(sheet.owners[order], np.arange(len(sheet.wanted))))[1:]


def is_wrong(sheet: CheckScores, rule: Rule) -> Array:
    """(epochs, outcomes): whether it is a command, and not the one that was wanted."""
    is_command = np.array([one in rule.config.choices for one in rule.outcomes])
    wanted = np.append(sheet.wanted, -1)[sheet.owners]
    return np.asarray(is_command & (np.arange(len(is_command)) != wanted[:, None]))
