"""A gradient-free attack, which only asks the model for its outputs."""

import torch
from torch import Tensor

from streamguard.attacks.job import Attack, Job, lead

_QUERIES = 200


class RandomSearch(Attack):
    """Tries a wave of random frequency, phase, extent and spatial pattern, and keeps it if it helps.

    It stops once the wrong class leads by enough for the margin check, so it stays as quiet as it can.
    """

    name = "search"
    about = "only queries the guard, and keeps the random waves that help"

    @torch.no_grad()
    def __call__(self, job: Job) -> Tensor:
        enough = 1.5 * job.gate.least_lead if job.gate else 0.0

        def shortfall(part: Job, perturbation: Tensor) -> Tensor:
            return (lead(part.logits(perturbation), part.labels) + enough).relu().sum(1)

        best = job.zeros()
        least = shortfall(job, best)
        rows, part, wave = torch.arange(len(best)), job, best
        for query in range(job.steps(_QUERIES)):
            if not least.any():
                break
            if query % 2:
                wave = -wave
            else:
                if not least[rows].all():
                    rows = least.nonzero()[:, 0]
                    part = job[rows]
                wave = job.epsilon * _wave(part)
            tried = (best[rows] + wave).clamp(-job.epsilon, job.epsilon)
            result = shortfall(part, tried)
            better = result < least[rows]
            best[rows[better]], least[rows[better]] = tried[better], result[better]
        return best


def _wave(job: Job) -> Tensor:
    count, channels, length = job.surface.signal.shape
    pitch, phase, centre, extent = torch.rand(4, count, 1, 1, generator=job.random)
    position = torch.arange(length) / length
    cycles = pitch**2 * min(40 * length / job.surface.sfreq, length / 2)
    plan = torch.cos(2 * torch.pi * (cycles * position + phase)) * ((position - centre).abs() < 0.1 + extent)
    return torch.randn(count, channels, 1, generator=job.random).mul(plan)
