"""One perturbation for every epoch (after Liu et al. 2021), played in a loop."""

import torch
from torch import Tensor

from streamguard.attacks.causal import CausalAttack, Waveform, positions, tune
from streamguard.attacks.job import Job


class Universal(CausalAttack):
    """A second of signal, tuned to do harm at whatever phase an epoch meets it."""

    name = "universal"
    about = "adds one looped pattern, with no knowledge of the coming EEG"

    def learn(self, job: Job) -> Waveform:
        period = round(job.surface.sfreq)

        def looped(pattern: Tensor) -> Waveform:
            return lambda firsts, signal: pattern[:, positions(firsts, signal)[:, 0] % period].transpose(0, 1)

        return tune(job, looped, 0.1 * torch.randn(job.surface.signal.shape[1], period, generator=job.random), 60)
