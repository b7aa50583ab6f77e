"""FGSM and PGD: the paper's Eq. 4 to 6."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from streamguard.attacks.job import Attack, Job, gradient


def ascend(objective: Callable[[Tensor], Tensor], start: Tensor, epsilon: float, steps: Iterable[float]) -> Tensor:
    """Signed-gradient steps of the given sizes, each projected back into the budget."""
    point = start.clone()
    for step in steps:
        point.add_(gradient(objective, point).sign_(), alpha=step).clamp_(-epsilon, epsilon)
    return point


class Fgsm(Attack):
    name = "fgsm"
    about = "knows the model, and takes one step along its gradient"

    def __call__(self, job: Job) -> Tensor:
        return ascend(job.loss, job.zeros(), job.epsilon, [job.epsilon])


@dataclass(frozen=True)
class Pgd(Attack):
    name = "pgd"
    about = "knows the model, and takes many small steps along its gradient"
    steps: int = 30
    step_share: float = 0.1
    """Of epsilon: the paper's 0.01 at 0.1."""
    random_start: bool = True

    def __call__(self, job: Job) -> Tensor:
        start = job.zeros()
        if self.random_start:
            start = job.epsilon * (2 * torch.rand(start.shape, generator=job.random) - 1)
        return ascend(job.loss, start, job.epsilon, [self.step_share * job.epsilon] * job.steps(self.steps))
