"""Attacks that need no knowledge of the coming signal, so that a real stream can carry them."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from streamguard.attacks.job import Attack, Job, lead

Waveform = Callable[[Tensor, Tensor], Tensor]
"""(first sample of each stretch, its clean signal) -> perturbation at an epsilon of 1."""

_BATCH_SIZE = 16


class CausalAttack(Attack):
    """Learns a waveform from the attacker's own data, and then plays it blind."""

    def learn(self, job: Job) -> Waveform:
        """`job.surface` is the attacker's data."""
        raise NotImplementedError

    def blind(self, sfreq: float, random: torch.Generator) -> Waveform | None:
        """The waveform of an attacker who has no model, if there is one."""
        return None

    def waveform(self, job: Job) -> Waveform:
        key = f"{self.name} {job.epsilon} {job.goal}"
        if key not in job.memo:
            job.memo[key] = self.learn(job if job.practice is None else replace(job, surface=job.practice, gate=None))
        waveform: Waveform = job.memo[key]
        return waveform

    def __call__(self, job: Job) -> Tensor:
        return job.epsilon * self.waveform(job)(job.surface.firsts, job.surface.signal)


def positions(firsts: Tensor, signal: Tensor) -> Tensor:
    """(stretches, 1, length): each sample's index in its recording."""
    return firsts[:, None, None] + torch.arange(signal.shape[2])


def harm(job: Job, waveform: Waveform) -> Tensor:
    """A soft share of wrong epochs on a random batch. Each trial meets the waveform at a random phase."""
    part = job[torch.randperm(len(job.surface), generator=job.random)[:_BATCH_SIZE]]
    firsts = torch.randint(1 << 16, (len(part.surface),), generator=job.random)
    logits = part.logits(job.epsilon * waveform(firsts, part.surface.signal))
    return -torch.nn.functional.softplus(lead(logits, part.labels)).mean()


def tune(job: Job, family: Callable[[Tensor], Waveform], start: Tensor, steps: int, rate: float = 0.3) -> Waveform:
    """The member of a family, with parameters in [-1, 1], that does most harm."""
    parameters = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([parameters], rate, maximize=True, eps=1e-12)
    with torch.enable_grad():
        for _ in range(job.steps(steps)):
            (parameters.grad,) = torch.autograd.grad(harm(job, family(parameters)), parameters)
            optimiser.step()
            parameters.data.clamp_(-1, 1)
    return family(parameters.detach())
