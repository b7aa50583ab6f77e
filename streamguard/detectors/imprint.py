"""The imprint of a signed-gradient attack above the pass band.

Where PGD has converged, its perturbation is the sign of the model's gradient at the attacked epoch, which the guard
can compute too. Taking a sign adds harmonics that the model ignores and that a brain has no reason to make. A matched
filter finds them far below the noise. An attacker who knows this can cancel them.
"""

import numpy as np

from streamguard.arrays import Values, as_array, in_32_bits, library, like, softmax
from streamguard.detectors.detector import Evidence
from streamguard.detectors.transition_band import TransitionBandDetector
from streamguard.models.classifier import Forward

_RIVALS = 3
"""The true class is unknown, so this many runners-up are each tried as it."""


class Imprint(TransitionBandDetector):
    """The largest z-score among the rivals' templates."""

    name = "imprint"
    phrase = "the trace of a gradient attack"
    needs = frozenset({"gradients"})
    differentiates = True

    def score(self, evidence: Evidence) -> Values:
        seen = self.bands(evidence.epochs)
        templates = self.bands(self._templates(evidence.forward))  # (rivals, batch, bands, channels, coefficients)
        filters = self.precision(seen) @ templates
        spreads = (filters * templates).sum((2, 3, 4)).clip(min=1e-20) ** 0.5
        return library(seen).amax((filters * seen).sum((2, 3, 4)) / spreads, 0)

    def _templates(self, forward: Forward) -> Values:
        """(rivals, batch, channels, times), as they would come out of the filter."""
        logits = as_array(forward.logits)
        rivals = np.argsort(-logits, axis=1)[:, 1 : _RIVALS + 1]
        # The cross-entropy's gradient at the logits, had each rival been the true class.
        at_logits = softmax(logits) - np.eye(logits.shape[1])[rivals.T]
        gradients = [forward.gradient_at_epochs(like(one, forward.logits)) for one in at_logits]
        at_samples = self.filtered(in_32_bits(library(forward.logits).stack(gradients)), is_transposed=True)
        return self.as_epoch(library(at_samples).sign(at_samples))
