"""The imprint of a signed-gradient attack above the pass band.

Where PGD has converged, its perturbation is the sign of the model's gradient at the attacked epoch, which the guard
can compute too. Taking a sign adds harmonics that the model ignores and that a brain has no reason to make. A matched
filter finds them far below the noise. An attacker who knows this can cancel them.
"""

from functools import cached_property

import torch
from scipy import fft, signal
from torch import Tensor
from torch.nn import functional

from streamguard.config import Config
from streamguard.detectors.detector import Detector, Evidence
from streamguard.detectors.stopband import StopBand
from streamguard.models.classifier import Classifier, Pass
from streamguard.preprocessing.bandpass import BandPass

_RIVALS = 3
"""The true class is unknown, so this many runners-up are each tried as it."""
_WEAKEST_GAIN = 1e-3
"""Where the filter passes less, float32's rounding and the taper's leakage outweigh the signal."""
_BINS_A_CHANNEL = 20
_RIDGE = 1e-4


class Imprint(Detector):
    """The largest z-score among the templates. The noise is estimated from the epoch itself, so it does not drift."""

    name = "imprint"
    needs = frozenset({"gradients"})
    differentiates = True

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        if found := super().obstacle(config, classifier) or StopBand.obstacle(config, classifier):
            return found
        enough = len(cls(config)._bins.flatten()) >= 2 * len(config.signal.channels)
        return None if enough else "an epoch is too short to estimate the noise above the pass band"

    def score(self, evidence: Evidence) -> Tensor:
        seen, templates = self._bands(evidence.done.epochs), self._bands(self._templates(evidence.done))
        covariance = seen @ seen.mT / seen.shape[-1]
        ridge = _RIDGE * covariance.diagonal(dim1=-2, dim2=-1).mean(-1).clamp_min(1e-20)
        precision = torch.linalg.inv(covariance + ridge[..., None, None] * torch.eye(seen.shape[-2]))
        filters = precision @ templates
        spread = (filters * templates).sum((2, 3, 4)).clamp_min(1e-20).sqrt()
        return torch.amax((filters * seen).sum((2, 3, 4)) / spread, 0)

    def _templates(self, done: Pass) -> Tensor:
        """(templates, batch, channels, times), as they would come out of the filter.

        One for each rival, and one that is the same on every channel, as an injected square wave is.
        """
        logits, times = done.logits.detach(), done.epochs.shape[2]
        rivals = logits.topk(min(_RIVALS + 1, logits.shape[1])).indices[:, 1:]
        losses = logits.softmax(1) - functional.one_hot(rivals.T, logits.shape[1])
        slopes = torch.stack([done.slope_at_epochs(loss) for loss in losses])
        slopes = torch.cat([slopes, slopes.sum((0, 2), keepdim=True).expand_as(slopes[:1])])
        size = 2 * (len(self._response) - 1)
        signs = torch.fft.irfft(torch.fft.rfft(slopes, size) * self._response.conj()).sign()
        filtered: Tensor = torch.fft.irfft(torch.fft.rfft(signs) * self._response)
        return filtered[..., :times]

    def _bands(self, epochs: Tensor) -> Tensor:
        """(..., bands, channels, Fourier coefficients) above the pass band, with the filter's slope undone."""
        spectrum = torch.fft.rfft(epochs * self._taper)[..., self._bins] / self._gain[self._bins]
        return torch.view_as_real(spectrum).flatten(-2).transpose(-3, -2)

    @cached_property
    def _taper(self) -> Tensor:
        return torch.tensor(signal.windows.tukey(self.config.epoch_shape[1], 0.3)).float()

    def _filter_spectrum(self, size: int) -> Tensor:
        settings = self.config.signal
        response = BandPass(settings.band_hz, settings.filter_order, settings.rate_hz).impulse_response(size)
        return torch.tensor(fft.rfft(response)).to(torch.complex64)

    @cached_property
    def _response(self) -> Tensor:
        """On a longer grid than the epoch's, to leave room for the samples that lead into it."""
        return self._filter_spectrum(2 * fft.next_fast_len(round(0.6 * self.config.epoch_shape[1]), real=True))

    @cached_property
    def _gain(self) -> Tensor:
        return self._filter_spectrum(self.config.epoch_shape[1]).abs()

    @cached_property
    def _bins(self) -> Tensor:
        """(bands, bins in each)."""
        first = self.bin_at(self.config.signal.band_hz[1]) + 1
        count = int((self._gain[first:] > _WEAKEST_GAIN).cumprod(0).sum())
        bands = max(count // (_BINS_A_CHANNEL * len(self.config.signal.channels)), 1)
        return first + torch.arange(count // bands * bands).view(bands, count // bands)
