"""StreamGuard beside its peers: `make speed`.

Both sides run in this process, on one thread, at the same geometry, taking turns. A ratio is the peer's time over
ours in the same round, against whichever peer is fastest; the table gives its median and range over the rounds.
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import statistics
import time
import warnings

import foolbox
import numpy as np
import onnxruntime
import torch
import torchattacks
from braindecode import models as braindecode
from pytorch_ood.detector import MahalanobisODIN
from sklearn.neighbors import NearestNeighbors
from torch import nn

import streamguard
from generated import generated
from plain_eegnet import plain_eegnet
from streamguard.attacks.job import Job
from streamguard.attacks.registry import ATTACKS, perturb
from streamguard.attacks.surface import EpochSurface
from streamguard.config import load_config, revised
from streamguard.networks.classifier import NetworkClassifier
from streamguard.networks.training import Recipe, seeded, train
from streamguard.networks.winograd import correlate
from streamguard_offline.paper.profiles import PROFILES

CHANNELS, TIMES, CLASSES, BATCH, PASSES, ROUNDS = 22, 256, 4, 32, 50, 7
TRAINING_STEPS = 10
EPOCHS, LABELS = torch.randn(512, CHANNELS, TIMES), torch.arange(512) % CLASSES


def peer_network(name):
    shape = {"n_chans": CHANNELS, "n_outputs": CLASSES, "n_times": TIMES}
    if name == "eegnet":
        return braindecode.EEGNet(**shape, F1=8, D=2, F2=16, kernel_length=64, drop_prob=0.25)
    if name == "deepcnn":
        taps = dict.fromkeys(("filter_time_length", "filter_length_2", "filter_length_3", "filter_length_4"), 5)
        return braindecode.Deep4Net(**shape, **taps, pool_time_length=2, pool_time_stride=2)
    return braindecode.ShallowFBCSPNet(**shape, filter_time_length=13, pool_time_length=35, pool_time_stride=7)


def our_bundle(config):
    """A guard of the right shape, fitted on noise: its speed does not depend on what it has learnt."""
    rate, markers = config.signal.rate_hz, list(config.epochs.markers)
    samples = np.random.default_rng(0).normal(0, 10, (round(400 * rate), len(config.signal.channels)))
    events = tuple(streamguard.Event(round(i * rate / 2), markers[i % len(markers)]) for i in range(4, 790))
    recording = streamguard.Recording(samples, config.signal.channels, rate, events)
    return streamguard.fit(revised(config, training={"steps": 5}, witness={"required": False}), [recording])


def peer_verdict(network):
    network.eval()
    with torch.no_grad():
        bank = torch.cat([network(batch) for batch in EPOCHS[:500].split(BATCH)])
    mahalanobis = MahalanobisODIN(network, eps=0.001).fit_features(bank, LABELS[:500])
    neighbours = NearestNeighbors(n_neighbors=50).fit(bank.numpy())
    dropouts = [layer for layer in network.modules() if isinstance(layer, nn.Dropout)]

    def verdict():
        with torch.no_grad():
            logits = network(EPOCHS[-1:])
            for layer in dropouts:
                layer.train()
            uncertainty = network(EPOCHS[-1:].expand(PASSES, -1, -1)).softmax(1).var(0).sum()
            for layer in dropouts:
                layer.eval()
        distances = neighbours.kneighbors(logits.numpy())[0]
        return uncertainty, -1 / np.log(distances / distances[0, -1]).mean(), mahalanobis(EPOCHS[-1:])

    return verdict


def peer_training(network):
    optimiser = torch.optim.Adam(network.train().parameters(), fused=True)

    def steps():
        for _ in range(TRAINING_STEPS):
            rows = torch.randint(len(EPOCHS), (BATCH,))
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(EPOCHS[rows]), LABELS[rows]).backward()
            optimiser.step()

    return steps


def onnx_forward(network):
    content = torch.onnx.export(network.eval(), (EPOCHS[:1],), input_names=["eeg"], verbose=False).model_proto
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, feed = onnxruntime.InferenceSession(content.SerializeToString(), options), {"eeg": EPOCHS[:1].numpy()}
    return lambda: session.run(None, feed)


def seconds(job, least_s=0.15):
    """The processor time of one call."""
    start, calls = time.process_time(), 0
    while time.process_time() - start < least_s:
        job()
        calls += 1
    return (time.process_time() - start) / calls


def compare(title, ours, peers, inverse=False, rounds=ROUNDS, warm_up=True):
    for job in (ours, *peers.values()) if warm_up else ():
        job()
    times = [{name: seconds(job) for name, job in ({"ours": ours} | peers).items()} for _ in range(rounds)]
    median = {name: statistics.median(one[name] for one in times) for name in times[0]}
    best = min(peers, key=median.get)
    ratios = sorted((one[best] / one["ours"]) ** (-1 if inverse else 1) for one in times)
    print(
        f"{title:<42} {statistics.median(ratios):5.1f}x ({ratios[0]:.1f} to {ratios[-1]:.1f})",
        f"  ours {1000 * median['ours']:.2f} ms, {best} {1000 * median[best]:.2f} ms",
        flush=True,
    )


def measure_network(name):
    weights = {"bu": 1, "lid": 1, "mahalanobis": 1}
    bundle = our_bundle(revised(load_config("bci-iv-2a"), model={"architecture": name}, detectors={"weights": weights}))
    guard, epoch = streamguard.load(bundle), EPOCHS[-1].numpy()
    assert set(guard.check(epoch).detectors) == set(weights)
    compare(f"{name}: verdict", lambda: guard.check(epoch), {"peers": peer_verdict(peer_network(name))})
    exported = peer_network(name)
    for layer in list(exported.modules()):
        if nn.utils.parametrize.is_parametrized(layer):
            nn.utils.parametrize.remove_parametrizations(layer, "weight")
    forward = {"onnxruntime": onnx_forward(exported)}
    compare(f"{name}: verdict in ONNX passes", lambda: guard.check(epoch), forward, inverse=True)

    network, recipe = streamguard.models.build(name, CHANNELS, TIMES, CLASSES), Recipe(TRAINING_STEPS, BATCH, 1e-3)
    theirs = {"braindecode": peer_training(peer_network(name))}
    compare(f"{name}: training, 10 batches", lambda: train(network, lambda r, _: EPOCHS[r], LABELS, recipe), theirs)

    epochs, labels, target = EPOCHS[:BATCH], LABELS[:BATCH], peer_network(name).eval().requires_grad_(False)
    job = Job(EpochSurface.of(epochs, labels), bundle.panel.classifier, 0.1, torch.Generator())
    boxed, pgd = foolbox.PyTorchModel(target, bounds=(-1e6, 1e6)), foolbox.attacks.LinfPGD(abs_stepsize=0.01, steps=30)
    attackers = {
        # It clamps to [0, 1], so its result is wrong for EEG; its time is still the one to beat.
        "torchattacks": lambda: torchattacks.PGD(target, 0.1, 0.01, 30)(epochs, labels),
        "foolbox": lambda: pgd(boxed, epochs, labels, epsilons=0.1),
    }
    compare(f"{name}: PGD, 32 epochs", lambda: perturb(ATTACKS["pgd"], job), attackers, rounds=3)


def measure_cw(name):
    """At the paper's settings, on eight epochs that a trained network gets right. foolbox attacks our fast network too.

    torchattacks is left out: its CW has no search for the constant, and clamps to [0, 1].
    """
    (epochs, labels), bound, ours = generated(0, 1024), 8, PROFILES["paper"].cw
    with seeded(0):
        network = streamguard.models.build(name, CHANNELS, TIMES, CLASSES)
        train(network, lambda rows, _: epochs[rows], labels[:960], Recipe(300, BATCH, 0.01, 5e-4, "thirds"))
    right = 960 + (network(epochs[960:]).argmax(1) == labels[960:]).nonzero()[:8, 0]
    epochs, labels, found = epochs[right], labels[right], {}
    job = Job(EpochSurface.of(epochs, labels), NetworkClassifier(network), bound, torch.Generator())
    # foolbox steps in tanh space, where the bound is 1.
    theirs = foolbox.attacks.L2CarliniWagnerAttack(
        ours.searches, ours.steps, ours.learning_rate / bound, initial_const=ours.first_constant
    )
    boxed = foolbox.PyTorchModel(network, bounds=(-bound, bound))
    peer = {"foolbox": lambda: found.update(foolbox=theirs(boxed, epochs, labels, epsilons=None)[1] - epochs)}
    compare(f"{name}: CW, 8 epochs", lambda: found.update(ours=perturb(ours, job)), peer, rounds=1, warm_up=False)
    for side, change in found.items():
        turned = (network(epochs + change).argmax(1) != labels).sum()
        print(f"  {side}: {turned} of {len(labels)} turned, mean L2 {change.flatten(1).norm(dim=1).mean():.3f}")


def measure_preset():
    guard = streamguard.load(our_bundle(load_config("eegmmidb")))
    epoch, plain = torch.randn(1, *guard.epoch_shape), plain_eegnet(*guard.epoch_shape, 2)
    forward = {"plain EEGNet": torch.inference_mode()(lambda: plain(epoch))}
    compare("eegmmidb preset: check in EEGNet passes", lambda: guard.check(epoch[0].numpy()), forward, inverse=True)


def measure_convolution():
    """What the networks' own convolution buys: forwards and backwards, at DeepCNN's last layer and at ShallowCNN's."""
    for name, (times, n_in, n_out, taps) in {"deepcnn": (28, 100, 200, 5), "shallowcnn": (256, 22, 40, 13)}.items():
        maps, kernel = (
            torch.randn(times, 32, n_in, requires_grad=True),
            torch.randn(n_out, n_in, taps, requires_grad=True),
        )
        plain = maps.detach().permute(1, 2, 0).contiguous().requires_grad_()

        def step(convolve, inputs, kernel=kernel):
            return lambda: convolve(inputs, kernel).square().sum().backward()

        compare(f"{name}: one convolution", step(correlate, maps), {"conv1d": step(torch.conv1d, plain)})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    measure_preset()
    measure_convolution()
    for model in ("eegnet", "deepcnn", "shallowcnn"):
        measure_network(model)
        measure_cw(model)
