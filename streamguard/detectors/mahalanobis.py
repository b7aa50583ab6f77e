"""Mahalanobis distance to the nearest class, after an input step (Lee et al. 2018)."""

import numpy as np

from streamguard.arrays import Values, detached, in_32_bits, in_64_bits, library, like
from streamguard.config import Config
from streamguard.detectors.detector import CleanData, Detector, Evidence, State, class_means, reads_features
from streamguard.models.classifier import Classifier, Forward

_RIDGE = 1e-6


class Mahalanobis(Detector):
    """The score is the squared distance: the paper's Eq. 13 without its minus sign."""

    name = "mahalanobis"
    phrase = "far from every class's centre"
    log_scale = True
    uses_layer = True
    differentiates = True
    in_numpy = True

    @classmethod
    def omissions(cls, config: Config, classifier: Classifier) -> dict[str, str]:
        if config.detectors.mahalanobis_step and "gradients" not in classifier.abilities:
            return {"mahalanobis_step": "the model offers no gradients, so mahalanobis runs without its input step"}
        return {}

    def fit(self, clean: CleanData) -> State:
        means = class_means(clean).astype(float)
        residuals = clean.activations - means[np.unique(clean.labels, return_inverse=True)[1]]
        count, width = residuals.shape
        covariance = residuals.T @ residuals / count  # Eq. 12
        # A wide layer has too few examples for its covariance, so it is drawn towards a sphere.
        shrinkage = width / (width + count) if width > 16 else _RIDGE
        sphere = max(covariance.trace() / width, 1e-12) * np.eye(width)
        variances, directions = np.linalg.eigh((1 - shrinkage) * covariance + shrinkage * sphere)
        whitening = directions / np.sqrt(variances)
        return {"whitening": whitening, "centres": means @ whitening}

    def score(self, evidence: Evidence) -> Values:
        step = self.config.detectors.mahalanobis_step
        forward = evidence.forward
        if step and "gradients" in evidence.classifier.abilities:
            forward = evidence.classifier.run(forward.epochs + step * self.direction(forward))
        return self.distance(forward)

    def distance(self, forward: Forward) -> Values:
        offsets = self._nearest_offsets(forward)
        return (offsets * offsets).sum(1)

    def direction(self, forward: Forward) -> Values:
        """Eq. 14: the signs that move each epoch towards its nearest class."""
        offsets = detached(self._nearest_offsets(forward))
        towards = -offsets @ like(self.state["whitening"], offsets).T
        gradient = forward.gradient_at_epochs(towards, reads_features(forward, self.config))
        signs = in_32_bits(library(gradient).sign(gradient))
        if self.config.signal.standardise != "none":
            return signs
        # The input is unscaled, so the step is in units of each channel's SD.
        return signs * library(signs).std(detached(forward.epochs), axis=2, correction=1, keepdims=True)

    def _nearest_offsets(self, forward: Forward) -> Values:
        """(batch, width): from the nearest class's centre, whitened."""
        activations = in_64_bits(self.activations(forward))
        whitened = activations @ like(self.state["whitening"], activations)
        centres = like(self.state["centres"], whitened)
        offsets = whitened[:, None] - centres  # (batch, classes, width)
        return whitened - centres[(offsets * offsets).sum(2).argmin(1)]
