"""Random noise that uses the whole budget: the control for every other attack."""

import torch
from torch import Tensor

from streamguard.attacks.causal import CausalAttack, Waveform
from streamguard.attacks.job import Job


class Noise(CausalAttack):
    name = "noise"
    about = "adds random noise. It is the control, and should do little"

    def blind(self, sfreq: float, random: torch.Generator) -> Waveform:
        def waveform(firsts: Tensor, signal: Tensor) -> Tensor:
            return 2.0 * torch.randint(2, signal.shape, generator=random) - 1

        return waveform

    def waveform(self, job: Job) -> Waveform:
        return self.blind(job.surface.sfreq, job.random)
