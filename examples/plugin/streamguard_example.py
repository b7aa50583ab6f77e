"""Three plug-ins: pip install ./examples/plugin"""

from dataclasses import dataclass

import torch
from torch import nn

from streamguard.plugins import Attack, Network, SignalDetector


class Roughness(SignalDetector):
    """How much more the signal jumps between samples than the user's clean EEG does."""

    name = "roughness"
    phrase = "jumps between samples"
    log_scale = True

    @dataclass(frozen=True)
    class Settings:
        order: int = 4

    def fit_signal(self, epochs):
        return {"usual": self._jumps(epochs).mean(0)}

    def score_signal(self, epochs):
        return (self._jumps(epochs) / self.state["usual"]).mean(1)

    def _jumps(self, epochs):
        return epochs.diff(n=self.settings.order).square().mean(2)


class Momentum(Attack):
    """The momentum iterative method of Dong et al. 2018."""

    name = "momentum"

    @dataclass(frozen=True)
    class Settings:
        steps: int = 10
        decay: float = 1.0

    def __call__(self, job):
        steps, point, velocity = job.steps(self.settings.steps), job.zeros(), job.zeros()
        for _ in range(steps):
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad(job.loss(point.requires_grad_()).sum(), point)
            velocity = self.settings.decay * velocity + gradient / (gradient.abs().mean((1, 2), keepdim=True) + 1e-30)
            point = (point.detach() + job.epsilon / steps * velocity.sign()).clamp(-job.epsilon, job.epsilon)
        return point


class Power(Network):
    """The log power of a few learnt filters."""

    @dataclass(frozen=True)
    class Settings:
        filters: int = 8

    def __init__(self, n_channels, n_times, n_classes, settings):
        super().__init__()
        self.filters = nn.Conv1d(n_channels, settings.filters, 9)
        self.dropout, self.head = nn.Dropout(0.1), nn.Linear(settings.filters, n_classes)

    def stem(self, epochs):
        return self.filters(epochs).square().mean(2).log()
