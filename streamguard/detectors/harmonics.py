"""The odd harmonics of a square wave injected at a stimulus frequency (Bian et al. 2022). A sine has none."""

from functools import cached_property

import torch
from torch import Tensor

from streamguard.config import Config
from streamguard.detectors.detector import Evidence, cached_tensor
from streamguard.detectors.skirt import SkirtDetector
from streamguard.models.classifier import Classifier

_PHASES = 16
"""Over half a cycle; the other half only changes the sign."""


class Harmonics(SkirtDetector):
    """The largest z-score over frequencies and phases, of a wave that is equal on all channels or has any gains."""

    name = "harmonics"
    phrase = "a square wave's overtones"

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        if found := super().obstacle(config, classifier):
            return found
        return None if cls(config).orders else "model.frequencies_hz has none with an odd harmonic above the pass band"

    def score(self, evidence: Evidence) -> Tensor:
        seen, templates = self.bands(evidence.forward.epochs), self._templates
        precision, channels = self.precision(seen), seen.shape[-2]
        matches = torch.einsum("nbck,fpbk->nfcp", precision @ seen, templates)
        information = torch.einsum("nbcd,fb->nfcd", precision, templates.square().sum(3).mean(1))
        equal = matches.sum(2).abs().amax(2) / information.sum((2, 3)).sqrt()
        chi_square = (matches * torch.linalg.solve(information, matches)).sum(2).amax(2)
        # Wilson and Hilferty's cube root puts a chi-square on the scale of a z-score.
        variance = 2 / (9 * channels)
        free = ((chi_square / channels).clamp_min(1e-20) ** (1 / 3) - 1 + variance) / variance**0.5
        return torch.maximum(equal, free).amax(1)

    @cached_property
    def orders(self) -> dict[float, list[int]]:
        """For each frequency, its odd harmonics on the skirt."""
        first, last = int(self.bins.min()), int(self.bins.max())
        orders = {
            hz: [k for k in range(3, 32, 2) if first <= self.bin_at(k * hz) <= last]
            for hz in self.config.model.frequencies_hz
        }
        return {hz: found for hz, found in orders.items() if found}

    @cached_tensor
    def _templates(self) -> Tensor:
        """(frequencies, phases, bands, Fourier coefficients)."""
        lead = self.span - self.config.epoch_shape[1]
        times = ((torch.arange(self.span) + lead) % self.span).double() / self.config.signal.rate_hz
        phases = torch.arange(_PHASES)[:, None] / (2 * _PHASES)
        waves = [
            torch.stack([torch.sin(2 * torch.pi * k * (hz * times + phases)) / k for k in orders]).sum(0)
            for hz, orders in self.orders.items()
        ]
        return self.bands(self.filtered(torch.stack(waves).float())[:, :, None])[..., 0, :]
