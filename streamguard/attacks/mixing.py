"""Channel mixing (after Meng et al. 2024): each channel gets a weighted sum of the present samples."""

import torch
from torch import Tensor

from streamguard.attacks.causal import CausalAttack, Waveform, tune
from streamguard.attacks.job import Job


class Mixing(CausalAttack):
    """The sum is clipped to the budget."""

    name = "mixing"
    about = "lets the channels leak into each other"

    def learn(self, job: Job) -> Waveform:
        def mixed(weights: Tensor) -> Waveform:
            return lambda firsts, signal: (2 * weights @ signal).clamp(-1, 1)

        channels = job.surface.signal.shape[1]
        return tune(job, mixed, torch.zeros(channels, channels), 60, rate=0.05)
