from dataclasses import replace

import numpy as np
import pytest
import torch

from rig import play
from streamguard import StreamGuardError
from streamguard.attacks.causal import CausalAttack
from streamguard.attacks.gate import Gate
from streamguard.attacks.job import Attack, Job, lead
from streamguard.attacks.registry import ATTACKS, perturb
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.simulator.injection import AttackPlan, inject
from streamguard.simulator.trials import Trials


def job_on(bundle, recording, point, epsilon, rows=range(4, 10), effort=1.0):
    trials = Trials.of(bundle, recording)[np.array(rows)]
    gate = Gate.through(bundle, recording)(trials.starts)
    return Job(
        trials.surface(point), bundle.panel.classifier, epsilon, torch.Generator().manual_seed(0), gate, effort=effort
    )


@pytest.fixture(scope="module")
def memo():
    return {}


@pytest.mark.parametrize("name", ATTACKS)
@pytest.mark.parametrize("point", ["stream", "epoch"])
def test_every_attack_stays_in_its_budget(bundle, later, memo, name, point):
    for epsilon in (0.0, 0.07):
        job = replace(job_on(bundle, later, point, epsilon, effort=0.1), memo=memo.setdefault(point, {}))
        largest = perturb(ATTACKS[name], job).abs().max().item()
        # CW minimises L2 and is clipped last, as in the paper. No other attack may lean on the clamp.
        assert name == "cw" or ATTACKS[name](job).abs().max().item() <= epsilon * (1 + 1e-6)
        assert largest <= epsilon
        assert (largest > 0) == (epsilon > 0)


@pytest.mark.parametrize("name", ["pgd", "square", "mixing", "ramp"])
def test_the_samples_sent_stay_within_the_microvolts_of_the_truth_file(bundle, later, name):
    recording = later.crop(0, 128 * 36)
    injected = inject(recording, bundle, AttackPlan(name, 0.2, fraction=0.5))
    bound_uv = np.array(list(injected.truth.attack.bound_uv.values()))
    np.testing.assert_allclose(bound_uv, 0.2 * prepare_alone(recording, bundle.config).epsilon_unit_uv)
    change = np.abs(injected.recording.samples - recording.samples).max(axis=0)
    assert (change <= bound_uv * (1 + 1e-9)).all()
    assert (change / bound_uv).max() > 0.5


def test_the_budget_holds_an_attack_that_ignores_it(bundle, later):
    class Wild(Attack):
        def __call__(self, job):
            return job.surface.signal / job.surface.signal.round()

    assert perturb(Wild(), job_on(bundle, later, "epoch", 0.1)).abs().max().item() <= 0.1


def test_cw_crosses_the_boundary_with_less_than_pgd(bundle, later):
    job = job_on(bundle, later, "epoch", 0.5)
    small, large = perturb(ATTACKS["cw"], job), perturb(ATTACKS["pgd"], job)
    assert (lead(job.logits(small), job.surface.labels) < 0).all()
    assert small.norm() < large.norm() / 4


def test_only_the_adaptive_attack_gets_past_the_real_guard(bundle, later):
    def wrong_accepts(name):
        decisions = play(bundle, inject(later, bundle, AttackPlan(name, 0.3, from_s=24)).recording)
        return sum(one.accepted and one.command != one.epoch.marker for one in decisions if one.epoch.start > 24)

    assert wrong_accepts("pgd") == 0
    assert wrong_accepts("adaptive") >= 7  # Of 11.


@pytest.mark.parametrize("name", [name for name, one in ATTACKS.items() if isinstance(one, CausalAttack)])
def test_a_causal_attack_does_not_see_the_future(bundle, later, name):
    job = job_on(bundle, later, "stream", 0.1, effort=0.1)
    waveform, signal = ATTACKS[name].waveform(job), job.surface.signal
    changed = torch.cat([signal[..., :200], -signal[..., 200:]], dim=2)
    results = []
    for one in (signal, changed):
        job.random.manual_seed(1)
        results.append(waveform(job.surface.firsts, one)[..., :200])
    assert torch.equal(*results)


def test_neighbours_of_an_attacked_window_are_marked_contaminated(bundle, later):
    sliding, recording = bundle.with_hop(0.5), later.crop(0, 128 * 30)
    injected = inject(recording, sliding, AttackPlan("fgsm", fraction=0.05))
    epochs = injected.truth.epochs
    assert {(one.attacked, one.contaminated) for one in epochs} == {(True, False), (False, True), (False, False)}
    starts = np.array([round(one.start * 128) for one in epochs])
    before, after = (
        prepare(one, bundle.config, bundle.baseline).epochs(starts) for one in (recording, injected.recording)
    )
    moved = np.abs(after - before).max(axis=(1, 2)) > 1e-3
    assert all(one.attacked or one.contaminated for one, is_moved in zip(epochs, moved, strict=True) if is_moved)


def test_without_a_bundle_only_blind_attacks_run(later):
    assert inject(later, None, AttackPlan("square", from_s=30)).truth.attack.spans == [(30, 60)]
    with pytest.raises(StreamGuardError, match="--bundle"):
        inject(later, None, AttackPlan("pgd"))
