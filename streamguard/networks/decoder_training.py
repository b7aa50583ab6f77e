"""Training a decoder with its own bound in the loss. Trained plainly, it would be right from very near the edge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from streamguard.arrays import Array
from streamguard.networks.decoder_network import initial_weights
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.witness.decoder import Decoder

_RAMP_SHARE = 1 / 3
_CLEAN_SHARE = 0.1
_REST_HANDICAP = 0.6
"""In logits, for a class with no response of its own. A new user's responses may be far weaker than any in
training, and would all be taken for rest."""
_PATIENCE = 2.0
"""The most that one epoch's worst case can cost. Without a cap, hopeless epochs drive every weight to zero."""


@dataclass(frozen=True)
class TrainingSet:
    epochs: Tensor
    """(n, channels, times), filtered, in each channel's calibrated amplitude."""
    labels: Tensor
    budgets: Tensor
    """As a baseline has them."""
    owners: Tensor
    """(n,): the recording that each epoch is from."""

    def __getitem__(self, rows: Tensor) -> "TrainingSet":
        return replace(self, epochs=self.epochs[rows], labels=self.labels[rows], owners=self.owners[rows])


@dataclass(frozen=True)
class Plan:
    epsilon: float
    """The size of the perturbation in the loss."""
    steps: int
    batch_size: int = 64
    learning_rate: float = 0.08
    weight_decay: float = 0.001


def train(
    decoder: Decoder,
    examples: TrainingSet,
    plan: Plan,
    seed: int,
    anchor: Mapping[str, Array] | None = None,
    advance: Callable[[], None] = lambda: None,
) -> dict[str, Array]:
    """Cross-entropy on logits that the worst perturbation has already moved, in class-balanced batches.

    With `anchor`, it starts from those weights and the decay pulls towards them instead of towards zero.
    """
    bound = decoder.bound(SignalPath(decoder.config.signal, decoder.config.signal.rate_hz))
    projections = decoder.project(examples.epochs)
    chances = 1 / examples.labels.bincount()[examples.labels]
    fixed = _own_features(decoder, examples, projections, anchor) if decoder.is_personal else None

    def features_of(weights: Mapping[str, Tensor], rows: Tensor | slice) -> Tensor:
        return decoder.features(weights, projections[rows]) if fixed is None else fixed[rows]

    def centre(weights: Mapping[str, Tensor]) -> Tensor:
        """The mean logits without the bias. Leaving them out while training frees the bias from following the head."""
        mean: Tensor = chances / chances.sum() @ features_of(weights, slice(None)) @ weights["head"].T
        return mean

    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(seed)
        if anchor:
            weights = {name: torch.tensor(one) for name, one in anchor.items()}
            weights["bias"] += centre(weights)
        else:
            weights = initial_weights(decoder, projections)
            if decoder.is_personal:
                weights["spatial"] = torch.from_numpy(decoder.own_filters(examples.epochs.numpy()))
        rest = {name: one.clone() if anchor else torch.zeros_like(one) for name, one in weights.items()}
        # A trained head's size is arbitrary, since the filters can make up for it.
        scales = {
            name: float(one.abs().mean()) if name == "spatial" or anchor else 1.0 for name, one in weights.items()
        }
        rates = {name: plan.learning_rate * (1 if name == "bias" else scale) for name, scale in scales.items()}
        learnt = ("head", "bias") if decoder.is_personal else tuple(weights)
        groups = [{"params": [weights[name].requires_grad_()], "lr": rates[name]} for name in learnt]
        optimiser = torch.optim.Adam(groups, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, plan.steps)
        for step in range(plan.steps):
            rows = torch.multinomial(chances, plan.batch_size, replacement=True)
            batch, labels = projections[rows], examples.labels[rows]
            features = features_of(weights, rows)
            logits = (features - features.mean(0)) @ weights["head"].T + weights["bias"]
            size = plan.epsilon * (1 if anchor else min(step / plan.steps / _RAMP_SHARE, 1))
            moved = logits + bound.sway(bound.terms(weights, examples.budgets), batch, labels, 0).at(size)
            worst = -_PATIENCE * torch.expm1(-functional.cross_entropy(moved, labels, reduction="none") / _PATIENCE)
            strayed = ((weights["head"] - rest["head"]) / scales["head"]).square().sum()
            strayed = strayed + ((weights["spatial"] - rest["spatial"]) / scales["spatial"]).square().mean()
            loss = worst.mean().lerp(functional.cross_entropy(logits, labels), _CLEAN_SHARE)
            optimiser.zero_grad()
            (loss + plan.weight_decay * strayed).backward()
            optimiser.step()
            schedule.step()
            advance()
    trained = {name: one.detach() for name, one in weights.items()}
    trained["bias"] = trained["bias"] - centre(trained)
    if decoder.is_personal and not anchor:
        trained["bias"] -= _REST_HANDICAP * _is_rest(trained["head"])
    return {name: one.numpy() for name, one in trained.items()}


def _own_features(
    decoder: Decoder, examples: TrainingSet, projections: Tensor, anchor: Mapping[str, Array] | None
) -> Tensor:
    """Through the anchor's filters, or else through each recording's own, so that the head suits any user."""
    features = torch.empty(len(projections), decoder.spatial_shape[0])
    for owner in examples.owners.unique():
        rows = examples.owners == owner
        filters = anchor["spatial"] if anchor else decoder.own_filters(examples.epochs[rows].numpy())
        features[rows] = decoder.features({"spatial": torch.tensor(filters)}, projections[rows])
    return features


def _is_rest(head: Tensor) -> Tensor:
    """(classes,): whether no feature speaks clearly for it."""
    strongest = (head - head.mean(0)).max(dim=1).values
    return strongest < 0.15 * strongest.max()
