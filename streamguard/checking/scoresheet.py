"""From the epochs of a check to the scores that a bundle keeps of it."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.leads import TRIAL_GUARANTEE, Leads
from streamguard.bundle.stored_check import CheckScores
from streamguard.evaluation.play import Played
from streamguard.paradigms.registry import paradigm_of

_BETWEEN_RECORDINGS_S = 1000.0


def scoresheet(bundle: Bundle, runs: Sequence[Played]) -> CheckScores:
    rule = paradigm_of(bundle.config).rule(bundle.config, bundle.odds)
    guarantee = bundle.config.policy.guarantee or TRIAL_GUARANTEE
    leads = [Leads.unscored(0, len(rule.outcomes))]
    starts: list[float] = []
    owners: list[int] = []
    wanted: list[int] = []
    for run in runs:
        rule.switch_to(bundle.prover(run.recording.sfreq))
        for _, group in groupby(zip(run.steps, run.owners, strict=True), key=lambda pair: pair[1]):
            steps = [step for step, _ in group]
            markers = [step.decision.epoch.marker for step in steps]
            leads.append(rule.leads([step.verdict for step in steps], markers, guarantee))
        offset_s = starts[-1] + _BETWEEN_RECORDINGS_S if starts else 0.0
        starts += [offset_s + step.decision.epoch.start for step in run.steps]
        owners += [-1 if owner is None else len(wanted) + owner for owner in run.owners]
        wanted += [-1 if one.idle else rule.outcomes.index(one.label) for one in run.truth.intentions]
    steps = [step for run in runs for step in run.steps]
    return CheckScores(
        guarantee=guarantee,
        leads=Leads.joined(leads),
        starts=np.array(starts, float),
        owners=np.array(owners, int),
        p_values=np.array([step.verdict.p_value for step in steps], float),
        is_warm=np.array([step.decision.reason != "warming_up" for step in steps], bool),
        wanted=np.array(wanted, int),
    )
