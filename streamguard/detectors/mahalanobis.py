"""Mahalanobis distance to the nearest class, after an input step (Lee et al. 2018)."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from streamguard.detectors.detector import CleanData, Detector, Evidence, State, class_means
from streamguard.models.classifier import Forward
from streamguard.recordings import Array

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
        step, forward = self.config.detectors.mahalanobis_step, evidence.forward
        if forward.pull_back:
            epochs = forward.epochs.numpy()
            if step:
                gradient = self._arrays[0] @ self._nearest_offset(forward)
                change = np.sign(forward.pull_back(gradient, self.config.detectors.layer == "features"))
                change *= step * epochs.std(2, ddof=1).T if self._is_unscaled else step
                forward = evidence.classifier.run(torch.from_numpy(epochs - change))
            offset = self._nearest_offset(forward)
            return torch.from_numpy(offset[None] @ offset)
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

    def _nearest_offset(self, forward: Forward) -> Array:
        """(width,), whitened, for a frozen pass."""
        whitening, centres = self._arrays
        offsets = self.activations(forward).numpy() @ whitening - centres
        return np.asarray(offsets[(offsets * offsets).sum(1).argmin()])

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        return self.state["whitening"].contiguous().numpy(), self.state["centres"].contiguous().numpy()
