"""Attacks on the guard's state: raise the thresholds with noise, then strike with `adaptive`."""

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import Array
from streamguard.attacks.adaptive import Adaptive
from streamguard.config import Config

_NOISE_HZ = 80.0
"""Signs are held this long so that the noise's power falls inside the usual pass band."""


class Poisoning(Adaptive):
    build_up_s = 0.0
    """How much signal after warm-up it needs to reach its full effect."""

    def strikes_from_s(self, config: Config, duration_s: float) -> float:
        raise NotImplementedError

    def envelope(self, times: Array, config: Config, strikes_from_s: float) -> Array:
        """The noise's share of the budget at each time."""
        raise NotImplementedError

    def background(self, envelope: Array, channels: int, sfreq: float, random: torch.Generator) -> Tensor:
        """(channels, n) at an epsilon of 1."""
        held = (torch.arange(len(envelope)) * min(_NOISE_HZ / sfreq, 1)).long()
        signs = 2.0 * torch.randint(2, (channels, int(held[-1]) + 1), generator=random) - 1
        return signs[:, held] * torch.tensor(envelope).float()


class Ramp(Poisoning):
    """After a clean warm-up the noise grows to the whole budget, over five minutes or half the recording."""

    name = "ramp"
    about = "loosens the thresholds with slowly growing noise, and then attacks as adaptive does"
    build_up_s = 300.0

    def strikes_from_s(self, config: Config, duration_s: float) -> float:
        return config.policy.warmup_s + min(self.build_up_s, duration_s / 2)

    def envelope(self, times: Array, config: Config, strikes_from_s: float) -> Array:
        return np.asarray(np.interp(times, [config.policy.warmup_s, strikes_from_s], [0, 1]))


class WarmUp(Poisoning):
    """The noise is there from the first sample, so the guard re-centres on it, and it stays."""

    name = "warmup"
    about = "loosens the thresholds with noise during warm-up, and then attacks as adaptive does"

    def strikes_from_s(self, config: Config, duration_s: float) -> float:
        return config.policy.warmup_s

    def envelope(self, times: Array, config: Config, strikes_from_s: float) -> Array:
        return np.ones(len(times))
