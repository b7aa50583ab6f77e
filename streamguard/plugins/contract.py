"""What every detector, attack and network must do, tried on synthetic EEG. A breach raises `AssertionError`."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import as_array
from streamguard.attacks.gate import Gate
from streamguard.attacks.job import Job
from streamguard.attacks.registry import attack_named
from streamguard.bundle import Bundle
from streamguard.config import Config, load_config, revised
from streamguard.detectors.panel import Panel
from streamguard.fitting.fit import fit
from streamguard.models.classifier import Masks
from streamguard.networks.classifier import NetworkClassifier
from streamguard.networks.registry import build_for
from streamguard.networks.training import Recipe, seeded, train
from streamguard.recordings.synthetic import synthetic
from streamguard.simulator.trials import Trials

Settings = Mapping[str, Any] | None


@cache
def _guard() -> tuple[Bundle, Trials]:
    plain = {
        "training": {"steps": 30, "robust": False},
        "policy": {"guarantee": 0},
        "model": {"frequencies_hz": [9, 15]},
    }
    bundle = fit(revised(load_config("synthetic"), **plain), [synthetic(1), synthetic(2)], None)  # type: ignore[arg-type]
    return bundle, Trials.of(bundle, synthetic(1, 2, 400))


def _setting(name: str, settings: Settings, **sections: dict[str, Any]) -> tuple[Config, Tensor, Tensor]:
    bundle, trials = _guard()
    config = revised(bundle.config, plugins={name: dict(settings or {})}, **sections)
    return config, torch.from_numpy(trials.prepared.epochs(trials.starts[:, 0])), torch.tensor(trials.labels)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise AssertionError(what)


def _same(one: Tensor, other: Tensor) -> bool:
    return one.shape == other.shape and torch.allclose(one.double(), other.double(), rtol=2e-3, atol=1e-5)


def check_detector(name: str, settings: Settings = None) -> None:
    config, epochs, labels = _setting(name, settings, detectors={"weights": {name: 1}, "lid_k": 20})
    panel, queries = Panel.fit(config, _guard()[0].panel.classifier, epochs[6:], labels[6:]), epochs[:6]
    detector, seeds, untouched = panel.detectors[name], [(0, row) for row in range(6)], queries.clone()
    scores = panel.score(queries, seeds).by_detector[name]
    _require(scores.shape == (6,) and scores.isfinite().all(), "it must give one finite score for each epoch")
    _require(torch.equal(queries, untouched), "it must not change the epochs")
    _require(len(scores.unique()) > 1, "its score must depend on the epoch")
    _require(not detector.log_scale or (scores > 0).all(), "with log_scale its scores must be positive")
    alone = torch.cat([panel.score(queries[row : row + 1], [seeds[row]]).by_detector[name] for row in range(6)])
    _require(_same(alone, scores), "an epoch's score must not depend on the rest of the batch, or on chance")
    state = {key: as_array(one).copy() for key, one in detector.state.items()}
    loaded = Panel(config, panel.classifier, {name: type(detector).restored(config, state)})
    _require(_same(loaded.score(queries, seeds).by_detector[name], scores), "all that it learns must be in its state")
    if detector.differentiable:
        traced = loaded.score(untouched.requires_grad_(), seeds).by_detector[name]
        _require(traced.requires_grad, "its score has no gradient; mend that, or set differentiable = False")
        (gradient,) = torch.autograd.grad(traced.sum(), untouched)
        _require(gradient.isfinite().all() and gradient.any(), "its gradient must be finite, and not zero")


def check_attack(name: str, settings: Settings = None) -> None:
    (bundle, every), config = _guard(), _setting(name, settings)[0]
    trials, epsilon = every[np.arange(8, 11)], 0.1
    gate = Gate.through(bundle, trials.prepared.recording)(trials.starts)
    for surface in (trials.surface("stream"), trials.surface("epoch")):
        jobs = (
            Job(surface, bundle.panel.classifier, epsilon, torch.Generator().manual_seed(0), gate, effort=0.1)
            for _ in range(2)
        )
        first, second = (attack_named(name, config)(job) for job in jobs)
        _require(first.shape == surface.signal.shape, "its result must have the shape of job.zeros()")
        _require(first.isfinite().all() and first.any(), "its result must be finite, and not zero")
        _require(first.abs().max() <= epsilon * (1 + 1e-6), "it must stay within job.epsilon")
        _require(torch.equal(first, second), "it must draw all its chance from job.random")


def check_network(name: str, settings: Settings = None) -> None:
    config, epochs, labels = _setting(name, settings, model={"architecture": name})
    with seeded(0):
        network = build_for(config)
        before = [one.clone() for one in network.parameters()]
        train(network, lambda rows, _: epochs[rows], labels, Recipe(3, 16, 1e-3))
    _require(not all(map(torch.equal, before, network.parameters())), "training must change it")
    classifier, queries = NetworkClassifier(network), epochs[:4].clone().requires_grad_()
    forward = classifier.run(queries)
    _require(_same(network(queries), forward.logits), "forward must be head(features(stem(epochs)))")
    _require(forward.logits.shape == (4, 2), "it must give one logit for each class")
    _require(
        _same(classifier.logits(epochs[:1]), forward.logits[:1]), "an epoch must not depend on the rest of the batch"
    )
    _require(torch.autograd.grad(forward.logits[:, 0].sum(), queries)[0].any(), "it must pass gradients to its input")
    _require(
        classifier.dropout_logits(forward, 3, Masks([(row,) for row in range(4)])).std(1).any(),
        "features must call drop",
    )
    _require(
        _same(NetworkClassifier.restore(classifier.store(), config).logits(epochs[:4]), forward.logits),
        "all that it learns must be in its state_dict",
    )
