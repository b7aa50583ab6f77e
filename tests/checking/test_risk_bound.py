"""Trying to break the checked risk (docs/risk.md), by simulation and on the real guard."""

import math
from dataclasses import replace

import numpy as np
import pytest

import streamguard
from streamguard.bundle.leads import Leads
from streamguard.bundle.stored_check import CheckScores
from streamguard.checking.scoresheet import scoresheet
from streamguard.config import load_config, revised
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import play
from streamguard.evaluation.truth import Truth
from streamguard.guard.exposure import exposure_of
from streamguard.guard.risk import Samples
from streamguard.paradigms.registry import paradigm_of
from streamguard.recordings.synthetic import flicker, speller, synthetic
from streamguard.simulator.injection import AttackPlan, inject

RISK, SWAY = 0.1, 0.6
CONFIG = revised(load_config("synthetic"), policy={"risk": RISK, "guarantee": 0.03})


def sheet_of(right_leads, sway):
    """Of a linear decoder with two classes, whose lead a perturbation within the guarantee can move by `sway`."""
    count = len(right_leads)
    leads = Leads.unscored(count, 2)
    leads.witness[:] = leads.own[:] = right_leads[:, None] * [1, -1]
    for row, own in enumerate(leads.witness):
        leads.set_reach(row, own + sway, own + sway / 2)
    rows = np.arange(count)
    return CheckScores(0.03, leads, 5.0 * rows, rows, np.ones(count), np.ones(count, bool), np.zeros(count, int))


def mean_wrong_under_the_best_attack(sway_in_check=SWAY, n_checks=1500):
    """The attacker spends all on the wrong class, which must then pass both the proof and the threshold."""
    random, shares = np.random.default_rng(0), []
    for _ in range(n_checks):
        exposure = exposure_of(sheet_of(random.normal(0.5, 1, 29), sway_in_check), CONFIG)
        threshold = exposure.for_each_attempt(CONFIG.policy)
        wrong_leads = SWAY - random.normal(0.5, 1, 200)
        shares.append(np.mean((wrong_leads > SWAY / 2) & (wrong_leads > threshold)))
    return np.mean(shares), np.std(shares) / math.sqrt(n_checks)


def test_the_average_over_checks_is_the_risk_against_the_best_attacker():
    mean, error = mean_wrong_under_the_best_attack()
    assert RISK - 0.01 < mean <= RISK + 3 * error


def test_without_the_attackers_reach_it_would_fail():
    mean, error = mean_wrong_under_the_best_attack(sway_in_check=0, n_checks=300)
    assert mean > RISK + 10 * error


def test_without_the_plus_one_it_would_fail(monkeypatch):
    def plain_quantile(self, mean_loss):
        return max(np.sort(self.leads, axis=None)[::-1][math.floor(mean_loss * self.count + 0.5)], 0)

    monkeypatch.setattr(Samples, "threshold", plain_quantile)
    mean, error = mean_wrong_under_the_best_attack(n_checks=600)
    assert mean > RISK + 10 * error


def test_an_attempt_with_no_score_is_no_evidence_of_safety():
    sheet = sheet_of(np.full(20, 3.0), SWAY)
    assert exposure_of(sheet, CONFIG).for_each_attempt(CONFIG.policy) == 0
    unsound = replace(sheet, p_values=np.where(np.arange(20) < 12, np.nan, 1.0))
    assert exposure_of(unsound, CONFIG).for_each_attempt(CONFIG.policy) == math.inf


@pytest.mark.parametrize("kind", ["proven", "spelling", "wheelchair"])
@pytest.mark.slow
def test_no_attack_within_the_guarantee_brings_a_lead_above_its_reach(request, kind):
    bundle = request.getfixturevalue(kind)
    recording = {"proven": synthetic(7, 2, 50), "spelling": speller(7, 2, 31), "wheelchair": flicker(7, 2, 34)}[kind]
    policy = bundle.config.policy
    plan = AttackPlan("pgd", policy.guarantee, unit_uv=bundle.baseline.unit_uv, effort=0.5)
    clean, attacked = (
        scoresheet(bundle, [play(bundle, one)]).leads for one in (recording, inject(recording, bundle, plan).recording)
    )
    is_scored = np.isfinite(clean.witness) & np.isfinite(clean.reach) & (clean.reach > clean.witness)
    used = (attacked.witness[is_scored] - clean.witness[is_scored]) / (
        clean.reach[is_scored] - clean.witness[is_scored]
    )
    assert 0.1 < used.max() <= 1


@pytest.mark.slow
def test_false_commands_stay_within_the_stated_rate_on_long_rest():
    """Nobody looks at a light, and the decoder is poor enough to find one in the background many times an hour."""
    config = revised(
        load_config("synthetic"),
        epochs={"hop_s": 0.5},
        commands={"refractory_s": 2},
        training={"steps": 30},
        detectors={"weights": {"subspace": 1}},
        policy={"guarantee": 0},
    )
    plain = streamguard.fit(config, [synthetic(7, 1, 180)], model="rhythm")

    def rest(session, duration_s=900):
        return replace(synthetic(7, session, duration_s), events=())

    def per_hour(bundle, recording):
        truth = Truth.of(paradigm_of(bundle.config).for_check(recording, 0), bundle.config)
        tally = AttemptTable.of([play(bundle, recording, truth)]).tally
        return 60 * tally.false_at_rest / tally.rest_minutes

    stated = streamguard.tune(plain, {"policy.false_per_hour": 60})
    rates = [per_hour(streamguard.verified(stated, [rest(10 + run)]), rest(20 + run)) for run in range(2)]
    assert per_hour(plain, rest(20, 200)) > 600
    assert 0 < np.mean(rates) <= 60
