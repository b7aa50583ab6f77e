import pytest
import torch
from torch.nn import functional

import reference
from streamguard import StreamGuardError
from streamguard.attacks.job import Job
from streamguard.attacks.registry import ATTACKS, perturb
from streamguard.attacks.surface import EpochSurface
from streamguard.models import build
from streamguard.models.classifier import Masks
from streamguard.networks.classifier import NetworkClassifier
from streamguard.networks.layers import same_correlation
from streamguard.networks.registry import NETWORKS
from streamguard.networks.training import Recipe, seeded, train
from streamguard.networks.winograd import correlate

PAPER = ("eegnet", "deepcnn", "shallowcnn")


def trained(name, channels=6, times=200, steps=5):
    with seeded(0):
        epochs, labels = torch.randn(12, channels, times), torch.arange(12) % 3
        network = build(name, channels, times, 3, frequencies=[0.1, 0.2])
        train(network, lambda rows, _: epochs[rows], labels, Recipe(steps, 8, 0.01))
    return network, epochs, labels


@pytest.mark.parametrize(
    ("channels", "times", "norms"), [(56, 260, (12.07, 11.88, 12.00)), (22, 256, (7.50, 7.45, 7.42))]
)
def test_fgsm_norms_of_table_one(channels, times, norms):
    for name, expected in zip(PAPER, norms, strict=True):
        network, epochs, labels = trained(name, channels, times, steps=1)
        job = Job(EpochSurface.of(epochs, labels), NetworkClassifier(network), 0.1, torch.Generator())
        assert round(perturb(ATTACKS["fgsm"], job).flatten(1).norm(dim=1).mean().item(), 2) == expected


@pytest.mark.parametrize("name", PAPER)
@pytest.mark.parametrize(("channels", "times"), [(6, 102), (9, 256), (3, 250), (10, 260)])
@pytest.mark.parametrize("training", [False, True])
def test_fast_forms_equal_the_published_layers(name, channels, times, training):
    fast, epochs, labels = trained(name, channels, times)
    # In float32, a near tie in a max-pool can send the gradient either way.
    fast.double().dropout.p, epochs = 0, epochs.double()
    plain, results = getattr(reference, name)(fast).double(), []
    temporal = (fast.temporal if name == "eegnet" else fast.first.temporal), next(plain.parameters())
    for network, weight in zip((fast, plain), temporal, strict=True):
        norms = [one for layer in network.modules() if hasattr(layer, "running_mean") for one in layer.parameters()]
        network.train(training).requires_grad_(training)
        logits = network(epochs.requires_grad_())
        wanted = [epochs, weight, *norms] if training else [epochs]
        gradients = torch.autograd.grad(functional.cross_entropy(logits, labels), wanted)
        results.append([logits, *(gradient.flatten() / gradient.abs().max() for gradient in gradients)])
    for ours, theirs in zip(*results, strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("times", "taps"), [(50, 16), (20, 64), (33, 5)])
def test_fft_correlation_has_exact_gradients(times, taps):
    with seeded(0):
        inputs = torch.randn(2, 2, times).double().requires_grad_(), torch.randn(2, taps).double().requires_grad_()
    assert torch.autograd.gradcheck(same_correlation, inputs, fast_mode=True)


@pytest.mark.parametrize(("times", "taps"), [(5, 5), (28, 5), (61, 5), (13, 13), (48, 13), (250, 13)])
def test_winograd_equals_the_plain_convolution_in_float32(times, taps):
    with seeded(0):
        maps, kernel = torch.randn(times, 3, 11).requires_grad_(), torch.randn(4, 11, taps).requires_grad_()
        weights = torch.randn(times - taps + 1, 3, 4)
    plain = functional.conv1d(maps.double().permute(1, 2, 0), kernel.double()).permute(2, 0, 1).float()
    results = [(one, *torch.autograd.grad(one, [maps, kernel], weights)) for one in (correlate(maps, kernel), plain)]
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).abs().max() < 1e-5 * theirs.abs().max()


@pytest.mark.parametrize("name", ["deepcnn", "shallowcnn"])
def test_training_keeps_the_published_running_statistics_and_drops_half(name):
    fast, epochs, _ = trained(name)
    with seeded(0):
        kept = fast.dropout.train()(torch.ones(50, 40, 30).transpose(0, 1))
    assert (kept.unique().tolist(), kept.mean().item()) == ([0, 2], pytest.approx(1, abs=0.02))
    fast.dropout.p = 0
    plain = getattr(reference, name)(fast)
    statistics = []
    for network in (fast, plain):
        network.train()(epochs + 300)
        statistics.append([value for key, value in network.state_dict().items() if "running" in key])
    torch.testing.assert_close(*statistics, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", PAPER)
def test_batched_dropout_has_the_spread_of_plain_dropout(name):
    fast, epochs, _ = trained(name, times=100)
    plain, classifier = getattr(reference, name)(fast).eval(), NetworkClassifier(fast)
    for layer in plain.modules():
        layer.training = isinstance(layer, torch.nn.Dropout)
    with seeded(0), torch.no_grad():
        theirs = plain(epochs[:1].expand(2000, -1, -1))
    ours = classifier.dropout_logits(classifier.run(epochs[:1]), 2000, Masks([(0,)]))[0]
    torch.testing.assert_close(ours.std(0), theirs.std(0), rtol=0.1, atol=0)
    assert ((ours.mean(0) - theirs.mean(0)).abs() < 0.15 * theirs.std(0)).all()


@pytest.mark.parametrize("name", NETWORKS)
def test_training_is_seeded_and_every_network_keeps_the_contract(name):
    (one, epochs, _), (two, _, _) = trained(name), trained(name)
    assert one(epochs).shape == (12, 3)
    assert torch.equal(one(epochs), two(epochs))
    torch.testing.assert_close(NetworkClassifier(one).logits(epochs), one(epochs))


def test_batches_are_balanced():
    labels, seen = (torch.arange(100) < 5).long(), []

    def batches(rows, _):
        seen.append(labels[rows].float().mean())
        return torch.zeros(len(rows), 2, 16)

    with seeded(0):
        train(build("slowwave", 2, 16, 2), batches, labels, Recipe(40, 32, 0.01))
    assert torch.stack(seen).mean().item() == pytest.approx(0.5, abs=0.05)


def test_a_short_epoch_is_refused():
    with pytest.raises(StreamGuardError, match=r"\b76\b"):
        build("deepcnn", 8, 64, 2)
