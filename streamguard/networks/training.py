"""The training loop that fitting, substitutes and the benchmark share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamguard.config import StreamGuardError
from streamguard.networks.network import Network

Batches = Callable[[Tensor, float], Tensor]
"""(rows of the training set, share of the training done) -> epochs."""


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.0
    schedule: Literal["cosine", "thirds", "constant"] = "constant"
    """`cosine` decouples the weight decay. `thirds` is the paper's: a tenth of the rate after each third."""

    def rate(self, progress: float) -> float:
        factors = {"cosine": (1 + np.cos(np.pi * progress)) / 2, "thirds": 0.1 ** int(3 * progress), "constant": 1.0}
        return self.learning_rate * float(factors[self.schedule])


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch without disturbing the caller's random state."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def train(
    network: Network,
    batches: Batches,
    labels: Tensor,
    recipe: Recipe,
    advance: Callable[[], None] | None = None,
    loss: Callable[[Tensor, Tensor], Tensor] = functional.cross_entropy,
) -> None:
    """Train in place on class-balanced batches. The network comes back frozen and on the CPU."""
    device = best_device()
    network.to(device).requires_grad_(True)
    optimiser = torch.optim.Adam(
        network.parameters(),
        weight_decay=recipe.weight_decay,
        decoupled_weight_decay=recipe.schedule == "cosine",
        fused=True,
    )
    chances = 1 / labels.bincount()[labels].double()
    for step in range(recipe.steps):
        optimiser.param_groups[0]["lr"] = recipe.rate(step / recipe.steps)
        rows = torch.multinomial(chances, recipe.batch_size, replacement=True)
        epochs = batches(rows, step / recipe.steps).to(device)
        if not network.training:
            network.train()
        optimiser.zero_grad()
        loss(network(epochs), labels[rows].to(device)).backward()
        optimiser.step()
        network.constrain()
        if advance:
            advance()
    optimiser.zero_grad()
    network.cpu().eval().requires_grad_(False)
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise StreamGuardError("training diverged; lower training.learning_rate or standardise the signal")
