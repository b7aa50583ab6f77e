"""What an attack is given, and what it is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import torch
from torch import Tensor
from torch.nn import functional

from streamguard.attacks.gate import Gate
from streamguard.attacks.goals import Goal
from streamguard.attacks.surface import Surface
from streamguard.models.classifier import Classifier


@dataclass(frozen=True)
class Job:
    surface: Surface
    classifier: Classifier
    epsilon: float
    random: torch.Generator
    gate: Gate | None = None
    """The guard's detectors and thresholds, for an attacker who knows them."""
    practice: Surface | None = None
    """The attacker's own data. Without any, the attacked trials themselves serve."""
    effort: float = 1.0
    """Multiplies the number of steps."""
    memo: dict[str, Any] = field(default_factory=dict)
    """What is worth keeping between attacks on one guard, such as a substitute."""
    goal: Goal | None = None
    """A whole command to forge. Without one, any wrong class will do."""

    @property
    def labels(self) -> Tensor:
        """(trials,): the class to move away from."""
        return torch.zeros_like(self.surface.labels) if self.goal else self.surface.labels

    def __getitem__(self, rows: Tensor) -> Self:
        practice = self.surface if self.practice is None else self.practice
        return replace(self, surface=self.surface[rows], gate=self.gate and self.gate[rows], practice=practice)

    def zeros(self) -> Tensor:
        return torch.zeros_like(self.surface.signal)

    def steps(self, usual: int) -> int:
        return max(round(usual * self.effort), 1)

    def logits(self, perturbation: Tensor | None) -> Tensor:
        """(trials, epochs a trial, classes)."""
        epochs = self.surface.epochs(perturbation)
        return self.recast(self.classifier.run(epochs.flatten(0, 1)).logits.reshape(*epochs.shape[:2], -1))

    def recast(self, logits: Tensor) -> Tensor:
        return self.goal.logits(logits) if self.goal else logits

    def loss(self, perturbation: Tensor) -> Tensor:
        """(trials,): the classifier's cross-entropy, in float64 so that a sure network still has a gradient."""
        logits = self.logits(perturbation).double().transpose(1, 2)
        labels = self.labels[:, None].expand(-1, logits.shape[2])
        return functional.cross_entropy(logits, labels, reduction="none").mean(1)


class Attack:
    name: ClassVar[str]
    about: ClassVar[str] = ""
    """What the attacker knows and does, for a report."""
    settings: Any = None

    def __call__(self, job: Job) -> Tensor:
        """A perturbation of `job.surface`."""
        raise NotImplementedError


def lead(logits: Tensor, classes: Tensor) -> Tensor:
    """(trials, epochs): how far each trial's class is ahead of the best other one."""
    own = functional.one_hot(classes, logits.shape[2]).bool()[:, None]
    return (logits * own).sum(2) - logits.masked_fill(own, -torch.inf).amax(2)


def gradient(objective: Callable[[Tensor], Tensor], point: Tensor) -> Tensor:
    with torch.enable_grad():
        point = point.detach().requires_grad_()
        return torch.autograd.grad(objective(point).sum(), point)[0]


def enforce(perturbation: Tensor, epsilon: float) -> Tensor:
    """The budget. Every perturbation passes through here on its way out."""
    bound = torch.tensor(epsilon, dtype=perturbation.dtype)
    if float(bound) > epsilon:
        bound = bound.nextafter(torch.zeros_like(bound))
    return perturbation.detach().nan_to_num(0.0).clamp(-bound, bound)
