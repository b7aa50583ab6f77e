"""Power above the pass band, where the filter has left almost none."""

import torch
from torch import Tensor

from streamguard.config import Config
from streamguard.detectors.detector import SignalDetector, cached_tensor
from streamguard.models.classifier import Classifier


class StopBand(SignalDetector):
    """The mean log power in the upper part of the stop band.

    It finds any signed-gradient perturbation added after the filter, and broadband noise added before it.
    """

    name = "stopband"
    phrase = "power above the pass band"
    rate_bound = True  # A digital filter's skirt depends on the rate that it runs at.

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        band, nyquist_hz = config.signal.band_hz, config.signal.rate_hz / 2
        return None if band and band[1] <= 0.8 * nyquist_hz else "the filter leaves no stop band"

    @cached_tensor
    def _taper(self) -> Tensor:
        return torch.hann_window(self.config.epoch_shape[1])

    def score_signal(self, epochs: Tensor) -> Tensor:
        nyquist_hz, share = self.config.signal.rate_hz / 2, self.config.detectors.stopband_share
        low = self.bin_at(nyquist_hz - share * (nyquist_hz - self.config.signal.band_hz[1]))
        spectrum = torch.fft.rfft(epochs * self._taper)[..., min(low, epochs.shape[2] // 2) :]
        return torch.view_as_real(spectrum).square().sum((1, 3)).clamp_min(1e-30).log().mean(1)
