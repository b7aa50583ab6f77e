"""Gradients for a model that has none. The attacker sees the real model's outputs, and borrows only the gradient."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamguard.attacks.copies import Copy, copy_of
from streamguard.attacks.job import gradient, lead
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError, revised
from streamguard.detectors.panel import Panel
from streamguard.models.classifier import Classifier, Forward
from streamguard.networks.registry import build
from streamguard.networks.training import Recipe, seeded, train
from streamguard.preprocessing.recorded.prepared import Prepared

_MOST_EPOCHS = 400
_CHECKED_EPOCHS = 24
_NUDGE = 0.002
_LEAST_AGREEMENT = 0.95
_SURROGATES = ("shallowcnn", "eegnet", "slowwave")
_ROUNDS, _STEPS, _BATCH_SIZE = 2, 150, 32


class StandIn(Classifier):
    abilities = frozenset({"gradients"})
    needs_torch = True

    def __init__(self, real: Classifier, copy: Copy) -> None:
        self._real, self._copy = real, copy

    def run(self, epochs: Tensor) -> Forward:
        logits = self._real.run(epochs.detach()).logits
        if not (epochs.requires_grad and torch.is_grad_enabled()):
            return Forward(epochs, logits)
        copied = self._copy(epochs).float()
        return Forward(epochs, logits + (copied - copied.detach()))


@dataclass(frozen=True)
class Knowledge:
    """A guard as its attacker has it."""

    bundle: Bundle
    is_complete: bool
    """False if the gradients are only a surrogate's, so that what fails shows little."""


def knowledge_of(bundle: Bundle, prepared: Prepared, memo: dict[str, Any]) -> Knowledge:
    real = bundle.panel.classifier
    if "gradients" in real.abilities:
        return Knowledge(bundle, True)
    if "stand-in" not in memo:
        starts = np.linspace(0, prepared.history.produced - prepared.n_times, _MOST_EPOCHS).astype(int)
        epochs = torch.from_numpy(prepared.epochs(np.array([at for at in starts if prepared.is_sound(at)] or starts)))
        copy = copy_of(real)
        is_faithful = copy is not None and _agreement(real, copy, epochs) >= _LEAST_AGREEMENT
        memo["stand-in"] = StandIn(real, copy if copy and is_faithful else _surrogate(real, epochs)), is_faithful
    stand_in, is_faithful = memo["stand-in"]
    # The real guard's detectors have no gradients, so they must not begin to take an input step here.
    config = revised(bundle.config, detectors={"mahalanobis_step": 0})
    detectors = {name: type(one)(config, one.state) for name, one in bundle.panel.detectors.items()}
    return Knowledge(replace(bundle, panel=Panel(config, stand_in, detectors)), is_faithful)


def _nudged(copy: Copy, epochs: Tensor, labels: Tensor, size: float) -> Tensor:
    """Each epoch, moved against its label along the copy's gradient."""
    signs = [
        gradient(lambda point, own=own: lead(copy(point)[:, None], own), batch).sign()  # type: ignore[misc]
        for batch, own in zip(epochs.split(_BATCH_SIZE), labels.split(_BATCH_SIZE), strict=True)
    ]
    return epochs - size * epochs.std(2, keepdim=True) * torch.cat(signs)


def _agreement(real: Classifier, copy: Copy, epochs: Tensor) -> float:
    """The cosine between how far the copy's gradient says that a step moves the lead, and how far it really does."""
    epochs = epochs[:: -(-len(epochs) // _CHECKED_EPOCHS)]
    before = real.logits(epochs)
    labels = before.argmax(1)
    try:
        moved = _nudged(copy, epochs, labels, _NUDGE)
        said = (gradient(lambda point: lead(copy(point)[:, None], labels), epochs) * (moved - epochs)).sum((1, 2))
    except Exception:  # Whatever the copy cannot do, the answer is the surrogate.
        return 0.0
    found = (lead(real.logits(moved)[:, None], labels) - lead(before[:, None], labels))[:, 0]
    # Probabilities that have rounded to 0 or 1 no longer move.
    is_live = before.amax(1) - before.amin(1) < 15
    rows = is_live if is_live.any() else ~is_live
    return float(torch.cosine_similarity(said[rows].double(), found[rows].double(), 0, 1e-30).nan_to_num(0))


def _surrogate(real: Classifier, epochs: Tensor) -> Copy:
    """The network that best learns the model's outputs, asked again at the points to which its own gradient leads."""
    copies = []
    for architecture in _SURROGATES:
        try:
            copies.append(_distilled(architecture, real, epochs))
        except StreamGuardError:  # The epoch is too short for it.
            continue
    labels = real.logits(epochs).argmax(1)
    return min(
        copies, key=lambda copy: float(lead(real.logits(_nudged(copy, epochs, labels, 0.1))[:, None], labels).mean())
    )


def _distilled(architecture: str, real: Classifier, epochs: Tensor) -> Copy:
    gain, asked, logits = 1 / float(epochs.std()), epochs, real.logits(epochs)
    wanted = [logits]

    def copy(inputs: Tensor) -> Tensor:
        outputs: Tensor = network(inputs * gain)
        return outputs

    def batch(rows: Tensor, progress: float) -> Tensor:
        wanted[0] = logits[rows]
        return asked[rows] * gain

    def loss(outputs: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(outputs, wanted[0].to(outputs.device).softmax(1))

    with seeded(0):
        network = build(architecture, epochs.shape[1], epochs.shape[2], logits.shape[1])
        for round_number in range(_ROUNDS):
            if round_number:
                labels = logits[: len(epochs)].argmax(1)
                asked = torch.cat([asked, *(_nudged(copy, epochs, labels, size) for size in (-0.1, 0.1))])
                logits = real.logits(asked)
            train(network, batch, logits.argmax(1), Recipe(_STEPS, _BATCH_SIZE, 3e-3, schedule="cosine"), loss=loss)
    return copy
