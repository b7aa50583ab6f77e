"""The signal above the pass band, where the harmonics of a two-valued perturbation meet little EEG."""

import torch
from scipy import fft, signal
from torch import Tensor

from streamguard.config import Config
from streamguard.detectors.detector import Detector, cached_tensor
from streamguard.detectors.stopband import StopBand
from streamguard.models.classifier import Classifier
from streamguard.preprocessing.path.bandpass import BandPass

_WEAKEST_GAIN = 1e-3
"""Where the filter passes less, float32's rounding and the taper's leakage outweigh the signal."""
_BINS_A_CHANNEL = 20
_RIDGE = 1e-4


class SkirtDetector(Detector):
    """A matched filter on the band-pass's upper skirt. The noise is estimated from each epoch, so it does not drift."""

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        if found := super().obstacle(config, classifier) or StopBand.obstacle(config, classifier):
            return found
        enough = cls(config).bins.numel() >= 2 * len(config.signal.channels)
        return None if enough else "an epoch is too short to estimate the noise above the pass band"

    def bands(self, epochs: Tensor) -> Tensor:
        """(..., bands, channels, Fourier coefficients), with the filter's slope undone."""
        spectrum = torch.fft.rfft(epochs * self._taper)[..., self.bins] / self._gain[self.bins]
        return torch.view_as_real(spectrum).flatten(-2).transpose(-3, -2)

    @staticmethod
    def precision(bands: Tensor) -> Tensor:
        """(..., bands, channels, channels)."""
        covariance = bands @ bands.mT / bands.shape[-1]
        ridge = _RIDGE * covariance.diagonal(dim1=-2, dim2=-1).mean(-1).clamp_min(1e-20)
        inverse: Tensor = torch.linalg.inv(covariance + ridge[..., None, None] * torch.eye(bands.shape[-2]))
        return inverse

    def filtered(self, waves: Tensor) -> Tensor:
        """Waves of `span` samples, as an epoch would hold them after the band-pass."""
        out: Tensor = torch.fft.irfft(torch.fft.rfft(waves) * self.response)
        return out[..., : self.config.epoch_shape[1]]

    @property
    def span(self) -> int:
        """Longer than an epoch. The filtering is circular, so the extra samples lead into the epoch."""
        return int(2 * fft.next_fast_len(round(0.6 * self.config.epoch_shape[1]), real=True))

    @cached_tensor
    def response(self) -> Tensor:
        return self._filter_spectrum(self.span)

    @cached_tensor
    def bins(self) -> Tensor:
        """(bands, bins in each)."""
        first = self.bin_at(self.config.signal.band_hz[1]) + 1
        count = int((self._gain[first:] > _WEAKEST_GAIN).cumprod(0).sum())
        bands = max(count // (_BINS_A_CHANNEL * len(self.config.signal.channels)), 1)
        return first + torch.arange(count // bands * bands).view(bands, count // bands)

    @cached_tensor
    def _taper(self) -> Tensor:
        return torch.tensor(signal.windows.tukey(self.config.epoch_shape[1], 0.3)).float()

    @cached_tensor
    def _gain(self) -> Tensor:
        return self._filter_spectrum(self.config.epoch_shape[1]).abs()

    def _filter_spectrum(self, size: int) -> Tensor:
        settings = self.config.signal
        response = BandPass(settings.band_hz, settings.filter_order, settings.rate_hz).impulse_response(size)
        return torch.tensor(fft.rfft(response)).to(torch.complex64)
