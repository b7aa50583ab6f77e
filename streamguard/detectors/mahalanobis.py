"""Mahalanobis distance to the nearest class, after an input step (Lee et al. 2018)."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from streamguard.detectors.detector import CleanData, Detector, Evidence, State, class_means
from streamguard.models.classifier import Pass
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
        step, done = self.config.detectors.mahalanobis_step, evidence.done
        if done.pull_back:
            epochs = done.epochs.numpy()
            if step:
                slope = self._arrays[0] @ self._nearest_offset(done)
                change = np.sign(done.pull_back(slope, self.config.detectors.layer == "features"))
                change *= step * epochs.std(2, ddof=1).T if self._is_unscaled else step
                done = evidence.classifier.run(torch.from_numpy(epochs - change))
            offset = self._nearest_offset(done)
            return torch.from_numpy(offset[None] @ offset)
        if step and "gradients" in evidence.classifier.abilities:
            done = evidence.classifier.run(done.epochs.add(self.direction(done), alpha=step))
        return self.distance(done)

    def distance(self, done: Pass) -> Tensor:
        whitened = self.activations(done).double() @ self.state["whitening"]
        return (whitened[:, None] - self.state["centres"]).square().sum(2).amin(1)

    def direction(self, done: Pass) -> Tensor:
        """Eq. 14: the signs that move each epoch towards its nearest class."""
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(self.distance(done).sum(), done.epochs, retain_graph=True)
        direction = gradient.sign().neg_()
        return direction * done.epochs.detach().std(2, keepdim=True) if self._is_unscaled else direction

    @property
    def _is_unscaled(self) -> bool:
        """Then the step is in units of each channel's SD."""
        return self.config.signal.standardise == "none"

    def _nearest_offset(self, done: Pass) -> Array:
        """(width,), whitened, for a frozen pass."""
        whitening, centres = self._arrays
        offsets = self.activations(done).numpy() @ whitening - centres
        return np.asarray(offsets[(offsets * offsets).sum(1).argmin()])

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        return self.state["whitening"].contiguous().numpy(), self.state["centres"].contiguous().numpy()
