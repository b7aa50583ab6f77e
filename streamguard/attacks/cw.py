"""Carlini and Wagner's attack (the paper's Eq. 7 and 8): the smallest L2 change that crosses the boundary."""

from dataclasses import dataclass

import torch
from torch import Tensor

from streamguard.attacks.job import Attack, Job, lead

_LINEAR_STEPS = 60
_OVERSHOOT = 0.005
"""How far past the boundary a step aims, as a share of the norm."""
_NEWTON_STEPS = 5
_PATIENCE = 4
_CONVERGED = 0.99
"""A trial ends after `_PATIENCE` steps in which its squared norm has not fallen to this share, or the linearised
boundary has lain beyond the budget."""


@dataclass(frozen=True)
class CarliniWagner(Attack):
    """Minimises |d|^2 + c h(x + d), where h is the true class's lead.

    The search for c is after the least one that crosses the boundary. The linearised boundary gives that c at every
    step, so most trials converge in one short descent. The rest get the reference code's searches, with Adam.
    EEG has no box, so there is no tanh. The paper clips the result to the budget. The descent clips each step too,
    since a result that lies on the boundary would not survive being clipped only at the end.
    """

    name = "cw"
    about = "knows the model, and seeks the smallest change that turns it"
    searches: int = 5
    steps: int = 40
    learning_rate: float = 0.003
    first_constant: float = 1.0

    def __call__(self, job: Job) -> Tensor:
        if job.epsilon == 0:
            return job.zeros()
        best, norm = _along_boundary(job)
        # The searches know no budget, so they cannot help a trial that ran into it.
        if (stuck := norm.isinf() & (best.abs().amax((1, 2)) < job.epsilon)).any():
            best[stuck] = self.search(job[stuck.nonzero()[:, 0]])
        return best

    def search(self, job: Job) -> Tensor:
        """The binary search for c."""
        count = len(job.surface)
        best, best_norm = job.zeros(), torch.full((count,), torch.inf)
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


def _along_boundary(job: Job) -> tuple[Tensor, Tensor]:
    """Gradient descent in which c is whatever ends the step just past the linearised boundary.

    A step of size a / 2 is d' = clip((1 - a) d - a c g / 2), for h's gradient g, and c solves h + g (d' - d) = -margin.
    Gives each trial's smallest turning perturbation and its squared norm; or its last try, and infinity.
    """
    best, best_norm = job.zeros(), torch.full((len(job.surface),), torch.inf)
    rows, part, point = torch.arange(len(best)), job, job.zeros()
    waited = torch.zeros_like(best_norm)
    for step in range(job.steps(_LINEAR_STEPS)):
        with torch.enable_grad():
            ahead = lead(part.logits(point.requires_grad_()), part.labels).amax(1)
            (gradient,) = torch.autograd.grad(ahead.sum(), point)
        point, ahead = point.detach(), ahead.detach()
        norm, slope, so_far = _dot(point, point), _dot(gradient, gradient), best_norm[rows]
        turned = ahead < 0
        better = turned & (norm < so_far)
        keep = better | so_far.isinf()
        best[rows[keep]], best_norm[rows[better]] = point[keep], norm[better]
        level = _dot(gradient, point) - ahead - _OVERSHOOT * (norm * slope).sqrt() - 1e-4
        is_beyond = level < -job.epsilon * gradient.abs().sum((1, 2))
        waited = torch.where(turned & (norm < _CONVERGED * so_far), 0, waited + (so_far.isfinite() | is_beyond))
        point = _onto_plane((1 - 0.6 * 0.85**step) * point, gradient, level, job.epsilon)
        going = (waited < _PATIENCE) & (best_norm[rows] > 0) & (slope > 0)
        if not going.all():
            rows, point, waited = rows[going], point[going], waited[going]
            if not len(rows):
                break
            part = job[rows]
    return best, best_norm


def _onto_plane(start: Tensor, gradient: Tensor, level: Tensor, epsilon: float) -> Tensor:
    """The point clip(start - t g) at which g . point is the level, by Newton's method on t."""
    point, free, length = start, gradient, torch.zeros_like(level)
    for _ in range(_NEWTON_STEPS):
        length += (_dot(gradient, point) - level) / _dot(gradient, free).clamp_min(1e-20)
        point = start.addcmul(length[:, None, None], gradient, value=-1)
        if point.abs().max() <= epsilon:
            break
        free = gradient * (point.abs() < epsilon)
        point.clamp_(-epsilon, epsilon)
    return point


def _dot(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum((1, 2))
