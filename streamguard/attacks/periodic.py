"""Square waves (Bian et al. 2022), sines, and narrow pulses (Meng et al. 2023)."""

from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from streamguard.attacks.causal import CausalAttack, Waveform, positions, tune
from streamguard.attacks.job import Job, gradient, lead


class Periodic(CausalAttack):
    """The attacker picks the frequency to which the model is most sensitive, and a gain for each channel."""

    blind_hz: ClassVar[float]

    def shape(self, phase: Tensor) -> Tensor:
        raise NotImplementedError

    def blind(self, sfreq: float, random: torch.Generator) -> Waveform:
        return self._wave(self.blind_hz / sfreq, torch.ones(1))

    def learn(self, job: Job) -> Waveform:
        part = job[torch.randperm(len(job.surface), generator=job.random)[:64]]
        sensitivity = gradient(lambda point: lead(part.logits(point), part.labels), part.zeros())
        size = round(4 * job.surface.sfreq) * -(-sensitivity.shape[2] // round(4 * job.surface.sfreq))
        spectrum = torch.fft.rfft(sensitivity, size)
        peak = 1 + int(spectrum.abs().sum(1).mean(0)[1:].argmax())
        at_peak = spectrum[:, :, peak]
        pattern = torch.linalg.eigh((at_peak.T @ at_peak.conj()).real).eigenvectors[:, -1]
        return tune(job, partial(self._wave, peak / size), pattern.sign(), 20, rate=0.1)

    def _wave(self, cycles_a_sample: float, gains: Tensor) -> Waveform:
        def waveform(firsts: Tensor, signal: Tensor) -> Tensor:
            phase = (positions(firsts, signal).double() * cycles_a_sample) % 1
            return (gains[:, None] * self.shape(phase).float()).expand_as(signal)

        return waveform


class Square(Periodic):
    name = "square"
    about = "adds a square wave, with no knowledge of the coming EEG"
    blind_hz = 13.0

    def shape(self, phase: Tensor) -> Tensor:
        return torch.where(phase < 0.5, 1.0, -1.0)


class Sine(Periodic):
    """Weaker than a square wave of the same budget, but it has no harmonics to give it away."""

    name = "sine"
    about = "adds a sine, with no knowledge of the coming EEG"
    blind_hz = 13.0

    def shape(self, phase: Tensor) -> Tensor:
        return torch.sin(2 * torch.pi * phase)


class Pulse(Periodic):
    """On for a tenth of each period."""

    name = "pulse"
    about = "adds a train of pulses, with no knowledge of the coming EEG"
    blind_hz = 5.0

    def shape(self, phase: Tensor) -> Tensor:
        return phase < 0.1
