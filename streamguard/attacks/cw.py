"""Carlini and Wagner's attack (the paper's Eq. 7 and 8): the smallest L2 change that crosses the boundary."""

from dataclasses import dataclass

import torch
from torch import Tensor

from streamguard.attacks.job import Attack, Job, lead


@dataclass(frozen=True)
class CarliniWagner(Attack):
    """EEG has no box, so there is no tanh. The result is clipped to the budget last, as in the paper."""

    name = "cw"
    searches: int = 5
    steps: int = 40
    learning_rate: float = 0.003
    first_constant: float = 1.0

    def __call__(self, job: Job) -> Tensor:
        count = len(job.surface)
        best, best_norm = job.zeros(), torch.full((count,), torch.inf)
        if job.epsilon == 0:
            return best
        low, high = torch.zeros(count), torch.full((count,), torch.inf)
        constant = torch.full((count,), float(self.first_constant))
        for _ in range(self.searches):
            found, norm = self._minimise(job, constant)
            # Until a trial succeeds, its newest and strongest try stands.
            better = (norm < best_norm) | best_norm.isinf()
            best[better], best_norm[better] = found[better], norm[better]
            high = torch.where(norm.isfinite(), constant, high)
            low = torch.where(norm.isfinite(), low, constant)
            constant = torch.where(high.isinf(), 10 * constant, (low + high) / 2)
        return best

    def _minimise(self, job: Job, constant: Tensor) -> tuple[Tensor, Tensor]:
        """Adam on the squared norm plus c times the hinge. A trial leaves the batch once its loss has stalled."""
        best, best_norm = job.zeros(), torch.full_like(constant, torch.inf)
        rows, part = torch.arange(len(constant)), job
        point, mean, square = job.zeros(), job.zeros(), job.zeros()
        checked, steps = torch.full_like(constant, torch.inf), job.steps(self.steps)
        for step in range(1, steps + 1):
            with torch.enable_grad():
                ahead = lead(part.logits(point.requires_grad_()), part.labels)
                hinge = constant[rows] * ahead.relu().sum(1)
                (gradient,) = torch.autograd.grad(hinge.sum(), point)
            point = point.detach()
            norm = point.flatten(1).square().sum(1)
            better = (ahead.amax(1) < 0) & (norm < best_norm[rows])
            keep = better | (best_norm[rows].isinf() & (step % 10 == 0 or step == steps))
            best[rows[keep]], best_norm[rows[better]] = point[keep], norm[better]
            gradient = gradient.add(point, alpha=2)
            mean.lerp_(gradient, 0.1)
            square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
            size = self.learning_rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
            point = point.addcdiv(mean, square.sqrt().add_(1e-9), value=-size)
            if step % (10 * max(steps // 100, 1)) == 0:
                loss = norm + hinge.detach()
                going = loss < 0.9999 * checked
                if not going.any():
                    break
                rows, checked, point, mean, square = (x[going] for x in (rows, loss, point, mean, square))
                part = job[rows]
        return best, best_norm
