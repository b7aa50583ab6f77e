"""From a check's epochs to the worst cases that a threshold is set on: docs/risk.md, steps 1 to 4."""

import math
from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.guard.commands.registry import rule_for
from streamguard.guard.commands.rule import Rule
from streamguard.guard.risk import Exposure, Samples
from streamguard.guard.stored_check import Scoresheet
from streamguard.preprocessing.epoching.epocher import hop_samples

_USUAL_SPACING_S = 5.0
"""Of cues, until a recording shows it."""


def exposure_of(sheet: Scoresheet, config: Config, reach: Array | None = None) -> Exposure:
    """`reach` stands in for the sheet's own, where the config's guarantee is not the sheet's."""
    rule = rule_for(config)
    if not config.policy.guarantee:
        reach = sheet.leads.own
    completing = rule.completing(sheet.leads.provable_reach if reach is None else reach, sheet.starts)
    worst = np.where(is_wrong(sheet, rule), completing, -np.inf).max(axis=1, initial=-np.inf)  # (epochs,)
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

    if not config.epochs.hop_s:
        spacings = np.diff([sheet.starts[rows[0]] for rows in attempts])
        spacing_s = float(np.median(spacings)) if len(spacings) else _USUAL_SPACING_S
        rest = samples(resting, 1 if rule.selects else len(config.epochs.starts_s))
        return Exposure(samples(wanted), samples(attempts), rest, spacing_s, spacing_s)

    # A stretch is too short to hold two commands. Those of one series are far enough apart to share no sample.
    hop = hop_samples(config)
    length = rule.pace.apart
    n_series = math.ceil((length + rule.pace.before - 1 + config.epoch_shape[1] / hop) / length)
    stretches = []
    series = []
    for rows in resting:
        for place in range(len(rows) // length):
            stretches.append(rows[place * length : (place + 1) * length])
            series.append(place % n_series)
    stretch_s = length * hop / config.signal.rate_hz
    return Exposure(samples(wanted), samples(wanted), samples(stretches, 1, series), stretch_s, n_series * stretch_s)


def rows_of_attempts(sheet: Scoresheet) -> list[Array]:
    order = np.argsort(sheet.owners, kind="stable")
    return np.split(order, np.searchsorted(sheet.owners[order], np.arange(len(sheet.wanted))))[1:]


def is_wrong(sheet: Scoresheet, rule: Rule) -> Array:
    """(epochs, outcomes): whether it is a command, and not the one that was wanted."""
    is_command = np.array([one in rule.config.choices for one in rule.outcomes])
    wanted = np.append(sheet.wanted, -1)[sheet.owners]
    return np.asarray(is_command & (np.arange(len(is_command)) != wanted[:, None]))
