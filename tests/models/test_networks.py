import pytest
import torch
from torch.nn import functional

import reference
from streamguard import StreamGuardError
from streamguard.attacks.job import Job
from streamguard.attacks.registry import ATTACKS, perturb
from streamguard.attacks.surface import EpochSurface
from streamguard.models import build
from streamguard.models.builtin import NETWORKS, BuiltIn
from streamguard.models.classifier import Masks
from streamguard.models.layers import same_correlation
from streamguard.models.training import Recipe, seeded, train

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
        job = Job(EpochSurface.of(epochs, labels), BuiltIn(network), 0.1, torch.Generator())
        assert round(perturb(ATTACKS["fgsm"], job).flatten(1).norm(dim=1).mean().item(), 2) == expected


@pytest.mark.parametrize("name", PAPER)
@pytest.mark.parametrize("times", [102, 256, 260])
@pytest.mark.parametrize("training", [False, True])
def test_fast_forms_equal_the_published_layers(name, times, training):
    fast, epochs, labels = trained(name, times=times)
    # In float32, a near tie in a max-pool can send the gradient either way.
    fast.double().dropout.p, epochs = 0, epochs.double()
    plain, results = getattr(reference, name)(fast).double(), []
    temporal = (fast.temporal if name == "eegnet" else fast.first.temporal), next(plain.parameters())
    for network, weight in zip((fast, plain), temporal, strict=True):
        network.train(training).requires_grad_(training)
        logits = network(epochs.requires_grad_())
        gradients = torch.autograd.grad(functional.cross_entropy(logits, labels), [epochs, weight][: 1 + training])
        results.append([logits, *(gradient.flatten() / gradient.abs().max() for gradient in gradients)])
    for ours, theirs in zip(*results, strict=True):
        torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("times", "taps"), [(50, 16), (20, 64), (33, 5)])
def test_fft_correlation_has_exact_gradients(times, taps):
    with seeded(0):
        inputs = torch.randn(2, 2, times).double().requires_grad_(), torch.randn(2, taps).double().requires_grad_()
    assert torch.autograd.gradcheck(same_correlation, inputs, fast_mode=True)


@pytest.mark.parametrize("name", PAPER)
def test_batched_dropout_has_the_spread_of_plain_dropout(name):
    fast, epochs, _ = trained(name, times=100)
    plain, classifier = getattr(reference, name)(fast).eval(), BuiltIn(fast)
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
    torch.testing.assert_close(BuiltIn(one).logits(epochs), one(epochs))


def test_batches_are_balanced():
    labels, seen = (torch.arange(100) < 5).long(), []

    def batches(rows, _):
        seen.append(labels[rows].float().mean())
        return torch.zeros(len(rows), 2, 16)

    with seeded(0):
        train(build("slowwave", 2, 16, 2), batches, labels, Recipe(40, 32, 0.01))
    assert torch.stack(seen).mean().item() == pytest.approx(0.5, abs=0.05)


def test_a_short_epoch_is_refused():
    with pytest.raises(StreamGuardError, match="at least 76 samples"):
        build("deepcnn", 8, 64, 2)
