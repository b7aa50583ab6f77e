"""The imprint of a signed-gradient attack above the pass band.

Where PGD has converged, its perturbation is the sign of the model's gradient at the attacked epoch, which the guard
can compute too. Taking a sign adds harmonics that the model ignores and that a brain has no reason to make. A matched
filter finds them far below the noise. An attacker who knows this can cancel them.
"""

import torch
from torch import Tensor
from torch.nn import functional

from streamguard.detectors.detector import Evidence
from streamguard.detectors.skirt import SkirtDetector
from streamguard.models.classifier import Forward

_RIVALS = 3
"""The true class is unknown, so this many runners-up are each tried as it."""


class Imprint(SkirtDetector):
    """The largest z-score among the rivals' templates."""

    name = "imprint"
    phrase = "the trace of a gradient attack"
    needs = frozenset({"gradients"})
    differentiates = True

    def score(self, evidence: Evidence) -> Tensor:
        seen, templates = self.bands(evidence.forward.epochs), self.bands(self._templates(evidence.forward))
        filters = self.precision(seen) @ templates
        spread = (filters * templates).sum((2, 3, 4)).clamp_min(1e-20).sqrt()
        return torch.amax((filters * seen).sum((2, 3, 4)) / spread, 0)

    def _templates(self, forward: Forward) -> Tensor:
        """(rivals, batch, channels, times), as they would come out of the filter."""
        logits = forward.logits.detach()
        rivals = logits.topk(min(_RIVALS + 1, logits.shape[1])).indices[:, 1:]
        losses = logits.softmax(1) - functional.one_hot(rivals.T, logits.shape[1])
        gradients = torch.stack([forward.gradient_at_epochs(loss) for loss in losses])
        return self.filtered(torch.fft.irfft(torch.fft.rfft(gradients, self.span) * self.response.conj()).sign())
