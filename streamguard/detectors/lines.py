"""Narrow spectral lines that the calibration data did not have."""

from functools import cached_property

import torch
from torch import Tensor

from streamguard.detectors.detector import SignalDetector, State

_LINES = 3
_FLOOR = 1e-11
"""Of the strongest bin. Below this a spectrum shows only float32's rounding."""


class Lines(SignalDetector):
    """How far the three most raised bins stand above the rest, in SDs of each bin's clean log power.

    A periodic perturbation can mimic a rhythm at its fundamental, but its edges leave a comb of harmonics.
    """

    name = "lines"

    @cached_property
    def _taper(self) -> Tensor:
        return torch.hann_window(self.config.epoch_shape[1])

    def fit_signal(self, epochs: Tensor) -> State:
        spread, mean = torch.std_mean(torch.cat([self._log_power(batch) for batch in epochs.split(64)]), dim=0)
        return {"mean": mean, "spread": spread.clamp_min(spread.median()).clamp_min(1e-3)}

    def score_signal(self, epochs: Tensor) -> Tensor:
        raised = self._log_power(epochs) - self.state["mean"]
        raised = (raised - raised.mean(1, keepdim=True)) / self.state["spread"]
        return raised.topk(_LINES).values.mean(1)

    def _log_power(self, epochs: Tensor) -> Tensor:
        power = torch.view_as_real(torch.fft.rfft(epochs * self._taper)).square().sum(1).sum(2)
        return (power + _FLOOR * power.amax(1, keepdim=True)).clamp_min(1e-30).log()
