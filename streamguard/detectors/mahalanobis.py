"""Mahalanobis distance to the nearest class, after an input step (Lee et al. 2018)."""

import torch
from torch import Tensor

from streamguard.config import Config
from streamguard.detectors.detector import CleanData, Detector, Evidence, State, class_means
from streamguard.models.classifier import Classifier, Forward

_RIDGE = 1e-6


class Mahalanobis(Detector):
    """The score is the squared distance: the paper's Eq. 13 without its minus sign."""

    name = "mahalanobis"
    phrase = "far from every class's centre"
    log_scale = True
    uses_layer = True
    differentiates = True

    @classmethod
    def omissions(cls, config: Config, classifier: Classifier) -> dict[str, str]:
        if config.detectors.mahalanobis_step and "gradients" not in classifier.abilities:
            return {"mahalanobis_step": "the model offers no gradients, so mahalanobis runs without its input step"}
        return {}

    def fit(self, clean: CleanData) -> State:
        means = class_means(clean).double()
        residuals = clean.activations.double() - means[clean.labels.unique(return_inverse=True)[1]]
        count, width = residuals.shape
        covariance = residuals.T @ residuals / count  # Eq. 12
        # A wide layer has too few examples for its covariance, so it is drawn towards a sphere.
        shrinkage = width / (width + count) if width > 16 else _RIDGE
        sphere = (covariance.trace() / width).clamp_min(1e-12) * torch.eye(width)
        variances, directions = torch.linalg.eigh((1 - shrinkage) * covariance + shrinkage * sphere)
        whitening = directions * variances.rsqrt()
        return {"whitening": whitening, "centres": means @ whitening}

    def score(self, evidence: Evidence) -> Tensor:
        step, forward = self.config.detectors.mahalanobis_step, evidence.forward
        if step and "gradients" in evidence.classifier.abilities:
            forward = evidence.classifier.run(forward.epochs.add(self.direction(forward), alpha=step))
        return self.distance(forward)

    def distance(self, forward: Forward) -> Tensor:
        whitened = self.activations(forward).double() @ self.state["whitening"]
        return (whitened[:, None] - self.state["centres"]).square().sum(2).amin(1)

    def direction(self, forward: Forward) -> Tensor:
        """Eq. 14: the signs that move each epoch towards its nearest class."""
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(self.distance(forward).sum(), forward.epochs, retain_graph=True)
        direction = gradient.sign().neg_()
        return direction * forward.epochs.detach().std(2, keepdim=True) if self._is_unscaled else direction

    @property
    def _is_unscaled(self) -> bool:
        """Then the step is in units of each channel's SD."""
        return self.config.signal.standardise == "none"
