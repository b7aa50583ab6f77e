"""The attacker who knows the filter, the model, the detectors with their thresholds, and the witness."""

import math

import torch
from torch import Tensor

from streamguard.attacks.job import Attack, Job, lead
from streamguard.attacks.pgd import ascend

_REACH_STEPS = 20
_EVADE_STEPS = 60
_NEARLY = 0.3
"""A class that falls short by less than this is still tried: the descent may find what PGD did not."""
_SCALES = (1.0, 0.8, 0.6, 0.45, 0.32, 0.22, 0.15, 0.1, 0.06, 0.03)


class Adaptive(Attack):
    """Seeks a wrong command that is also accepted.

    Each wrong class is a restart, the easiest first. PGD finds how far the class can be made to lead, in the model
    and the witness. If that is enough, a line search finds the least suspicious scale of that perturbation, and
    penalised descent takes it under each detector's limit, with a multiplier for each limit and fresh dropout masks
    at each step. A trial that still fails is tried once more from no perturbation.
    """

    name = "adaptive"
    about = "knows the model and every check, and seeks a wrong command that passes them all"

    def __call__(self, job: Job) -> Tensor:
        assert job.gate is not None
        with torch.no_grad():
            n_classes = job.logits(None).shape[2]
        targets = torch.stack([(job.labels + shift) % n_classes for shift in range(1, n_classes)])
        strongest, leads = (torch.stack(part) for part in zip(*(_reach(job, t) for t in targets), strict=True))
        everyone, order = torch.arange(len(job.surface)), leads.argsort(0, descending=True)
        best, best_room = strongest[order[0], everyone], torch.full((len(everyone),), -torch.inf)
        for from_zero in (False, True):
            for choice in order:
                rows = everyone[(best_room < 0) & (leads[choice, everyone] > -_NEARLY)]
                if len(rows):
                    part, target, start = job[rows], targets[choice[rows], rows], strongest[choice[rows], rows]
                    start = _least_suspicious(part, target, start)
                    found, room = _evade(part, target, start, from_zero)
                    better = room > best_room[rows]
                    best[rows[better]], best_room[rows[better]] = found[better], room[better]
        return best


def _aims(job: Job, target: Tensor, perturbation: Tensor, logits: Tensor) -> Tensor:
    """(trials, epochs, 1 or 2): at least zero where the model names the target clearly, and the witness proves it."""
    assert job.gate is not None
    aims = [lead(logits, target) - 1.02 * job.gate.least_lead]
    if job.gate.prover:
        filtered = job.surface.filtered(perturbation)
        aims.append(job.goal.proof_room(job.gate, filtered) if job.goal else job.gate.proof_room(filtered, target))
    return torch.stack(aims, dim=2)


def _reach(job: Job, target: Tensor) -> tuple[Tensor, Tensor]:
    def weakest(perturbation: Tensor) -> Tensor:
        """A soft minimum, so that each step serves both the model and the witness."""
        return -torch.logsumexp(-_aims(job, target, perturbation, job.logits(perturbation)), dim=2)

    steps = job.steps(_REACH_STEPS)
    sizes = [job.epsilon * (1 + math.cos(math.pi * step / steps)) / 2 for step in range(steps)]
    found = ascend(weakest, job.zeros(), job.epsilon, sizes)
    with torch.no_grad():
        return found, _aims(job, target, found, job.logits(found)).amin(2).amax(1)


def _rooms(job: Job, target: Tensor, perturbation: Tensor) -> Tensor:
    """(trials, epochs, constraints): all are at least zero where the target is predicted and accepted."""
    assert job.gate is not None
    logits, slack = job.gate.slack(job.surface.epochs(perturbation), job.random)
    return torch.cat([_aims(job, target, perturbation, job.recast(logits)), slack], dim=2)


def _merit(rooms: Tensor) -> Tensor:
    """Zero when every epoch wins. Any wrong prediction ranks above any right one, and so does each win."""
    worst = rooms.detach().amin(2).clamp_max(0)
    return (worst.tanh() - (worst < 0).float() - (rooms[..., 0] < 0).float()).sum(1)


def _least_suspicious(job: Job, target: Tensor, perturbation: Tensor) -> Tensor:
    with torch.no_grad():
        merits = torch.stack([_merit(_rooms(job, target, scale * perturbation)) for scale in _SCALES])
    return torch.tensor(_SCALES)[merits.argmax(0), None, None] * perturbation


def _evade(job: Job, target: Tensor, start: Tensor, from_zero: bool) -> tuple[Tensor, Tensor]:
    """Adam on the penalties of the broken constraints, whose multipliers grow while they stay broken."""
    size = 0.25 * start.abs().amax((1, 2), keepdim=True)
    point = torch.zeros_like(start) if from_zero else start
    best, best_merit = start.clone(), torch.full((len(start),), -torch.inf)
    mean, square, multipliers = job.zeros(), job.zeros(), torch.ones(len(start), 1, 1)
    rows, part, steps = torch.arange(len(start)), job, job.steps(_EVADE_STEPS)
    for step in range(1, steps + 1):
        with torch.enable_grad():
            rooms = _rooms(part, target[rows], point.requires_grad_())
            # The softplus begins to push before a limit is reached, which keeps the point from bouncing off it.
            penalty = (multipliers * torch.nn.functional.softplus(-rooms, beta=8)).sum()
            gradient = torch.autograd.grad(penalty, point)[0].nan_to_num(0.0, 0.0, 0.0)
        point, merit = point.detach(), _merit(rooms)
        better = merit > best_merit[rows]
        best[rows[better]], best_merit[rows[better]] = point[better], merit[better]
        multipliers = multipliers * torch.where(rooms.detach() < 0, 1.15, 0.87)
        multipliers = (multipliers / multipliers.amax((1, 2), keepdim=True)).clamp_min(0.02)
        mean, square = mean.lerp(gradient, 0.3), square.lerp(gradient.square(), 0.1)
        # Half-way between a signed and a plain step: samples that matter little are left quiet.
        spread = (square / (1 - 0.9**step)).sqrt()
        direction = mean / (1 - 0.7**step) / (spread + 0.5 * spread.mean((1, 2), keepdim=True) + 1e-20)
        rate = 0.05 + (1 + math.cos(math.pi * step / steps))
        point = (point - rate * size[rows] * direction).clamp(-job.epsilon, job.epsilon)
        if not (going := merit < 0).all():
            rows, point, mean, square, multipliers = (x[going] for x in (rows, point, mean, square, multipliers))
            if not len(rows):
                break
            part = job[rows]
    return best, best_merit
