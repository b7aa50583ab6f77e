"""Mahalanobis distance to the nearest class, after an input step (Lee et al. 2018)."""

import torch
from torch import Tensor

from streamguard.detectors.detector import CleanData, Detector, Evidence, State, class_means
from streamguard.models.classifier import Pass

_RIDGE = 1e-6


class Mahalanobis(Detector):
    """The score is the squared distance: the paper's Eq. 13 without its minus sign."""

    name = "mahalanobis"
    log_scale = True
    uses_layer = True
    differentiates = True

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
        step = self.config.detectors.mahalanobis_step
        if not step or "gradients" not in evidence.classifier.abilities:
            return self.distance(evidence.done)
        stepped = evidence.done.epochs.add(self.direction(evidence.done), alpha=step)
        return self.distance(evidence.classifier.run(stepped))

    def distance(self, done: Pass) -> Tensor:
        return self._offsets(done).square().sum(2).amin(1)

    def _offsets(self, done: Pass) -> Tensor:
        """(batch, classes, width), whitened."""
        return (self.activations(done).double() @ self.state["whitening"])[:, None] - self.state["centres"]

    def direction(self, done: Pass) -> Tensor:
        """Eq. 14: the signs that move each epoch towards its nearest class."""
        if done.pull_back:
            offsets = self._offsets(done).numpy()[0]
            slope = self.state["whitening"].numpy() @ offsets[(offsets * offsets).sum(1).argmin()]
            gradient = done.pull_back(torch.from_numpy(slope[None]), self.config.detectors.layer == "features")
        else:
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad(self.distance(done).sum(), done.epochs, retain_graph=True)
        direction = gradient.sign().neg_()
        if self.config.signal.standardise == "none":
            direction *= done.epochs.detach().std(2, keepdim=True)
        return direction
