from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.covariance import EmpiricalCovariance

import streamguard
from peer import ask
from rig import play
from streamguard.attacks.job import Job
from streamguard.attacks.pgd import Fgsm, Pgd
from streamguard.attacks.registry import perturb
from streamguard.attacks.surface import EpochSurface
from streamguard.config import load_config, revised
from streamguard.detectors.fusion import Fusion
from streamguard.detectors.panel import Panel
from streamguard.detectors.registry import DETECTORS, skipped_checks
from streamguard.models import build
from streamguard.models.builtin import BuiltIn
from streamguard.models.classifier import Masks
from streamguard.models.frozen import FORMS
from streamguard.networks.classifier import NetworkClassifier
from streamguard.networks.registry import build_for
from streamguard.networks.training import Recipe, seeded, train
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.injection import AttackPlan, inject

CONFIG = revised(
    load_config("synthetic"),
    policy={"guarantee": 0},
    model={"frequencies_hz": [9, 15]},
    detectors={"weights": dict.fromkeys(DETECTORS, 1), "lid_k": 20},
)
SIGNAL = torch.from_numpy(prepare_alone(synthetic(1, 1, 200), CONFIG).epochs(np.arange(200, 25_000, 190)))
CLEAN, QUERIES, LABELS = SIGNAL[:120], SIGNAL[120:126], torch.arange(120) % 3


def classifier_of(name):
    with seeded(0):
        network = build(name, 8, 256, 3)
        train(network, lambda rows, _: CLEAN[rows], LABELS, Recipe(15, 16, 0.003))
    return NetworkClassifier(network)


def panel_of(classifier, **settings):
    return Panel.fit(revised(CONFIG, detectors=settings), classifier, CLEAN, LABELS)


@pytest.fixture(scope="module")
def panel():
    return panel_of(classifier_of("eegnet"))


@pytest.fixture(scope="module")
def scores(panel):
    return {name: one.numpy() for name, one in panel.score_many(QUERIES, seed=3).by_detector.items()}


def test_bu_is_equation_9(panel, scores):
    for row, epoch in enumerate(QUERIES):
        logits = panel.classifier.dropout_logits(panel.classifier.run(epoch[None]), 50, Masks([(3, row)]))
        s = logits[0].double().softmax(1).numpy()
        assert scores["bu"][row] == pytest.approx(np.mean([one @ one for one in s]) - s.mean(0) @ s.mean(0), rel=1e-4)


def test_lid_is_equation_10(panel, scores):
    bank = panel.classifier.logits(CLEAN).numpy()
    for score, query in zip(scores["lid"], panel.classifier.logits(QUERIES).numpy(), strict=True):
        r = np.sort(np.linalg.norm(bank - query, axis=1))[:20]
        assert score == pytest.approx(-1 / np.mean(np.log(r / r[-1])), rel=1e-3)


def test_mahalanobis_is_equations_11_to_14(panel, scores):
    f = panel.classifier.network
    outputs = f(CLEAN).double()
    means = [outputs[c == LABELS].mean(0) for c in range(3)]
    residuals = outputs - torch.stack(means)[LABELS]
    precision = torch.tensor(EmpiricalCovariance(assume_centered=True).fit(residuals.numpy()).precision_)

    def confidence(x):
        return max(-(f(x)[0].double() - mean) @ precision @ (f(x)[0].double() - mean) for mean in means)

    for score, epoch in zip(scores["mahalanobis"], QUERIES, strict=True):
        x = epoch[None].clone().requires_grad_()
        stepped = x + 0.001 * torch.autograd.grad(confidence(x), x)[0].sign()
        assert score == pytest.approx(-confidence(stepped).item(), rel=2e-3, abs=1e-4)


@pytest.mark.parametrize("name", DETECTORS)
@pytest.mark.parametrize("layer", ["logits", "features"])
def test_every_detector_scores_each_epoch_alone_and_can_be_attacked(panel, name, layer):
    own = panel_of(panel.classifier, weights={name: 1}, layer=layer)
    epochs = QUERIES.clone().requires_grad_()
    batch = own.score(epochs, [(row,) for row in range(6)]).by_detector[name]
    torch.testing.assert_close(
        own.score(QUERIES[4:5], [(4,)]).by_detector[name], batch[4:5].detach(), rtol=1e-2, atol=1e-5
    )
    (gradient,) = torch.autograd.grad(batch.sum(), epochs)
    assert gradient.isfinite().all()
    assert gradient.any()


@pytest.mark.parametrize("name", ["subspace", "stopband"])
def test_signal_detectors_see_their_attack_even_after_an_average_reference(name):
    def referenced(epochs):
        return epochs - epochs.mean(1, keepdim=True)

    detector = DETECTORS[name](CONFIG, DETECTORS[name](CONFIG).fit_signal(referenced(CLEAN).numpy()))
    with seeded(0):
        change = 0.3 * torch.randn(6, 8, 256).sign()
    assert detector.score_signal(referenced(QUERIES + change)).min() > detector.score_signal(referenced(QUERIES)).max()


def test_imprint_is_a_z_score_on_clean_epochs_and_finds_stream_pgd():
    config = revised(CONFIG, signal={"band_hz": (4, 25)}, detectors={"weights": {"imprint": 1}}, training={"steps": 30})
    bundle, recording = streamguard.fit(config, [synthetic(1, 1, 300)]), synthetic(1, 2, 90)
    attacked = inject(recording, bundle, AttackPlan("pgd", 0.2), {}).recording
    clean, under_attack = (
        [one.detectors["imprint"].score for one in play(bundle, sent) if one.detectors]
        for sent in (recording, attacked)
    )
    assert abs(np.mean(clean)) < 0.8  # With two classes there is one template, so this is a standard normal value.
    assert np.median(under_attack) > max(clean)


@pytest.mark.parametrize("gains", [[1] * 8, [1, -1, 0, 1, -1, -1, 0, 1]])
def test_harmonics_finds_a_square_wave_of_any_gains_but_not_a_sine(panel, gains):
    config, recording = revised(CONFIG, detectors={"weights": {"harmonics": 1}}), synthetic(1, 2, 60)
    own = Panel.fit(config, panel.classifier, CLEAN, LABELS)
    sine = (
        np.outer(np.sin(2 * np.pi * 15 * recording.times() + 1), gains) * prepare_alone(recording, config).amplitude_uv
    )

    def scores(added):
        prepared = prepare_alone(replace(recording, samples=recording.samples + added), config)
        return own.score_many(torch.from_numpy(prepared.epochs(np.arange(300, 7000, 333)))).by_detector["harmonics"]

    clean = scores(0)
    assert 1.5 < clean.mean() < 3.5
    assert scores(0.5 * np.abs(sine).max(0) * np.sign(sine)).min() > clean.max()
    assert abs(scores(0.5 * sine).mean() - clean.mean()) < 0.3


def test_harmonics_is_skipped_without_frequencies(panel):
    assert (
        "frequencies_hz" in skipped_checks(revised(CONFIG, model={"frequencies_hz": []}), panel.classifier)["harmonics"]
    )


@pytest.mark.parametrize("budget", [0.02, 0.1])
def test_the_fused_statistic_keeps_its_budget_with_correlated_detectors(budget):
    names, rng = {"bu": 1, "lid": 1, "margin": 4}, np.random.default_rng(0)

    def draw(count):
        shared = rng.normal(size=count)
        return {name: np.exp(shared + rng.normal(size=count)) for name in names}

    fusion = Fusion({name: DETECTORS[name](CONFIG) for name in names}, names, draw(4000))
    scores = draw(20_000)
    fused = [fusion.fuse(dict(zip(scores, row, strict=True)), {}) for row in zip(*scores.values(), strict=True)]
    rejected = np.array([one.p_value <= budget for one in fused])
    assert rejected.mean() == pytest.approx(budget, rel=0.2)
    np.testing.assert_allclose([one.statistic for one in fused], fusion.statistics(scores), atol=1e-12)
    assert np.array_equal(rejected, fusion.statistics(scores) > fusion.threshold(budget))
    for end in (0.0, 1e-9, 1e9, 1e308):
        assert fusion.fuse({"bu": end, "lid": 1.0, "margin": 1.0}, {}).p_value <= budget


@pytest.mark.slow
def test_mahalanobis_fgsm_and_pgd_agree_with_the_peers(tmp_path):
    classifiers = {name: classifier_of(name) for name in ("eegnet", "deepcnn", "shallowcnn")}
    weights = {f"{name}/{key}": value for name, one in classifiers.items() for key, value in one.store().arrays.items()}
    np.savez(tmp_path / "in.npz", epochs=CLEAN, labels=LABELS, queries=QUERIES, **weights)
    theirs = ask("oracles", tmp_path)
    for name, classifier in classifiers.items():
        job = Job(EpochSurface.of(CLEAN[:8], LABELS[:8]), classifier, 0.1, torch.Generator())
        assert np.isclose(perturb(Fgsm(), job), theirs[f"{name}/fgsm"], atol=1e-5).mean() > 0.999
        # Thirty signed steps amplify rounding, most of all through DeepCNN's max-pools.
        ours, peers = perturb(Pgd(random_start=False), job), torch.from_numpy(theirs[f"{name}/pgd"])
        assert torch.cosine_similarity(ours.flatten(), peers.flatten(), dim=0) > 0.99
        torch.testing.assert_close(job.loss(ours), job.loss(peers), rtol=0.01, atol=0)
        for step in (0.0, 0.002):
            own = panel_of(classifier, weights={"mahalanobis": 1}, mahalanobis_step=step).score_many(QUERIES)
            # pytorch-ood halves the distance, and does not divide its covariance by the count.
            expected = theirs[f"{name}/mahalanobis {step}"] * 2 * len(CLEAN)
            np.testing.assert_allclose(own.by_detector["mahalanobis"], expected, rtol=5e-3, atol=1e-3)


# fbcca and symbols are fitted by a regression, so tests/witness/test_ssvep.py compares their forms.
@pytest.mark.parametrize("name", [name for name in FORMS if name not in ("fbcca", "symbols")])
@pytest.mark.parametrize(
    ("times", "layer", "scaling"),
    [(256, "logits", "robust"), (102, "logits", "none"), (131, "features", "robust"), (768, "logits", "robust")],
)
def test_the_numpy_forms_equal_the_torch_networks(name, times, layer, scaling):
    epochs, queries = (torch.cat([one, one.flip(2), -one], 2)[..., :times].contiguous() for one in (CLEAN, QUERIES))
    settings = {"weights": dict.fromkeys(DETECTORS, 1), "layer": layer, "mahalanobis_step": 0.01}
    signal = {"standardise": scaling, "band_hz": [] if times == 102 else [4, 40]}
    config = revised(
        CONFIG,
        detectors=settings,
        signal=signal,
        epochs={"length_s": times / 128, "classes": ["left", "right", "third"]},
        model={"architecture": name},
    )
    with seeded(0):
        network = build_for(config)
        train(network, lambda rows, _: epochs[rows], LABELS, Recipe(15, 16, 0.01))
    panel = Panel.fit(config, BuiltIn.of_network(network, config), epochs, LABELS)
    plain = panel.score_many(queries, batch_size=6)
    for row, epoch in enumerate(queries.numpy()):
        quick = panel.score_one(epoch, (0, row))
        np.testing.assert_allclose(quick.logits[0], plain.logits[row], rtol=2e-3, atol=1e-4)
        for detector, scores in plain.by_detector.items():
            # A gradient's sign is chance where it is nearly zero.
            tolerance = 0.3 if detector == "imprint" else 1e-4
            assert quick.by_detector[detector][0] == pytest.approx(scores[row].item(), rel=5e-3, abs=tolerance), (
                detector
            )
    epoch, weights = queries[:1].clone().requires_grad_(), torch.tensor([[1.0, -2.0, 0.5]])
    (gradient,) = torch.autograd.grad(network(epoch), epoch, weights)
    by_hand = panel.classifier.run(queries[:1].numpy()).gradient_at_epochs(weights.numpy())
    np.testing.assert_allclose(by_hand, gradient, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", DETECTORS)
def test_a_loaded_detector_gives_gradients_after_its_first_verdict(panel, name):
    """An attack on the same bundle must still differentiate through what a verdict has cached."""
    fitted = panel.detectors[name]
    loaded = Panel(CONFIG, panel.classifier, {name: DETECTORS[name](fitted.config, fitted.state)})
    loaded.score_one(QUERIES[0].numpy(), (0, 0))
    epochs = QUERIES[:2].clone().requires_grad_()
    (gradient,) = torch.autograd.grad(loaded.score(epochs, [(0, 0), (0, 1)]).by_detector[name].sum(), epochs)
    assert gradient.isfinite().all()
    assert gradient.any()


@pytest.mark.parametrize("n_windows", [24, 160])
def test_the_budget_holds_on_independent_scores_however_few_the_windows(n_windows):
    config, random, rejected = load_config("synthetic"), np.random.default_rng(0), []
    detectors = {name: DETECTORS[name](config) for name in config.detectors.weights}
    for _ in range(300):
        scores = {name: random.lognormal(size=n_windows + 100) for name in detectors}
        fusion = Fusion(detectors, config.detectors.weights, {name: one[100:] for name, one in scores.items()})
        rejected.append(fusion.statistics({name: one[:100] for name, one in scores.items()}) > fusion.threshold(0.05))
    assert 0.03 < np.mean(rejected) < 0.056


@pytest.mark.slow
def test_a_step_at_each_real_cue_does_not_blind_a_detector_to_the_trials(data):
    """These trials lie end to end, so most sliding windows hold a step that no epoch of a cue does."""
    first, second = (streamguard.read_recording(path) for path in sorted(data.glob("bci-iv-2b/B04/*.fif"))[:2])
    config = revised(load_config("bci-iv-2b"), training={"steps": 60}, policy={"guarantee": 0, "warmup_s": 0})
    bundle, later = streamguard.fit(config, [first]), second.crop(0, 30_000)
    attacked = inject(later, bundle, AttackPlan("pgd", 0.1, effort=0.3)).recording
    clean, hostile = ([decision.cause for decision in play(bundle, one)] for one in (later, attacked))
    assert clean.count("stopband") <= 1
    assert hostile.count("stopband") + hostile.count("artefact") >= 0.9 * len(hostile)
