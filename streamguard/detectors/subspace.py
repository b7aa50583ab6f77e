"""Power in the spatial directions where clean EEG has little.

Neighbouring electrodes see nearly the same sources, so some combinations of channels are almost silent. A
perturbation chosen channel by channel is not.
"""

import torch
from torch import Tensor

from streamguard.config import Config
from streamguard.detectors.detector import SignalDetector, State
from streamguard.models.classifier import Classifier

_BANDS = 6
_LOWEST_HZ = 4.0
"""Below this, a cue's own slow potentials and eye movements fill the quiet directions."""
_QUIET_SHARE = 0.25
_NULL = 1e-7
"""Directions below this share of the largest hold only rounding, as after an average reference."""


class Subspace(SignalDetector):
    """The mean, over bands and each band's quietest directions, of the z-scored log power."""

    name = "subspace"
    phrase = "power where this head has none"

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        return "it needs at least three channels" if len(config.signal.channels) < 3 else None

    def fit_signal(self, epochs: Tensor) -> State:
        bands = torch.cat([self._bands(batch) for batch in epochs.split(64)])
        covariance = torch.stack([(part @ part.mT).sum(0).double() for part in bands.split(64)]).sum(0)
        variances, directions = torch.linalg.eigh(covariance)
        null = int((variances < _NULL * variances[:, -1:]).sum(1).max())
        count = max(round(_QUIET_SHARE * (epochs.shape[1] - null)), 1)
        quiet = directions[:, :, null : null + count].mT.float().contiguous()
        spread, mean = torch.std_mean(_log_power(quiet, bands), dim=0)
        return {"quiet": quiet, "mean": mean, "spread": spread.clamp_min(1e-3)}

    def score_signal(self, epochs: Tensor) -> Tensor:
        power = _log_power(self.state["quiet"], self._bands(epochs))
        return ((power - self.state["mean"]) / self.state["spread"]).mean((1, 2))

    def _bands(self, epochs: Tensor) -> Tensor:
        """(batch, bands, channels, Fourier coefficients), in equal bands across the pass band."""
        low_hz, high_hz = self.config.signal.band_hz or (4.0, min(40.0, self.config.signal.rate_hz / 2))
        low = max(self.bin_at(max(low_hz, min(_LOWEST_HZ, high_hz / 2))), 1)
        count = max(min(self.bin_at(high_hz), epochs.shape[2] // 2) - low, 1)
        n_bands = max(min(_BANDS, count // 4), 1)
        spectrum = torch.fft.rfft(epochs)[..., low : low + count // n_bands * n_bands]
        return torch.view_as_real(spectrum).reshape(*epochs.shape[:2], n_bands, -1).transpose(1, 2)


def _log_power(directions: Tensor, bands: Tensor) -> Tensor:
    return (directions @ bands).square().mean(3).clamp_min(1e-30).log()
