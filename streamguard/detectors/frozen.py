"""Detectors' sums for one epoch in NumPy, whose cost for each call is lower than torch's.

A detector needs no form here. The torch forms are these ones' test oracles.
"""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from streamguard.detectors.bu import BayesianUncertainty
from streamguard.detectors.detector import Detector, Evidence
from streamguard.detectors.lid import LEAST_DISTANCE, LEAST_SPREAD, LocalIntrinsicDimensionality
from streamguard.detectors.mahalanobis import Mahalanobis
from streamguard.models.classifier import Forward
from streamguard.models.frozen.base import FrozenForward
from streamguard.recordings import Array


class _Uncertainty(BayesianUncertainty):
    def score(self, evidence: Evidence) -> Tensor:
        odds = self.dropout_logits(evidence).numpy()[0].T.astype(float, order="C")
        passes = odds.shape[1]
        odds = np.exp(odds - odds.max(0))
        odds /= odds.sum(0)
        odds -= odds.sum(1, keepdims=True) / passes
        return torch.from_numpy(np.vdot(odds, odds)[None] / passes)


class _Dimensionality(LocalIntrinsicDimensionality):
    def score(self, evidence: Evidence) -> Tensor:
        query = self.activations(evidence.forward).numpy().T
        squares = np.sort(np.square(self._columns - query).sum(0))[: self.config.detectors.lid_k]
        logs = np.log(np.maximum(squares, LEAST_DISTANCE**2))
        return torch.from_numpy(1 / np.maximum((logs[-1:] - logs.sum() / len(logs)) / 2, LEAST_SPREAD))

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.state["bank"].numpy().T)


class _Mahalanobis(Mahalanobis):
    def score(self, evidence: Evidence) -> Tensor:
        step, forward = self.config.detectors.mahalanobis_step, evidence.forward
        assert isinstance(forward, FrozenForward)
        if step:
            epochs, gradient = forward.epochs.numpy(), self._arrays[0] @ self._nearest_offset(forward)
            change = np.sign(forward.pull_back(gradient, self.config.detectors.layer == "features"))
            change *= step * epochs.std(2, ddof=1).T if self._is_unscaled else step
            forward = evidence.classifier.run(torch.from_numpy(epochs - change))
        offset = self._nearest_offset(forward)
        return torch.from_numpy(offset[None] @ offset)

    def _nearest_offset(self, forward: Forward) -> Array:
        """(width,), whitened."""
        whitening, centres = self._arrays
        offsets = self.activations(forward).numpy() @ whitening - centres
        return np.asarray(offsets[(offsets * offsets).sum(1).argmin()])

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        return self.state["whitening"].contiguous().numpy(), self.state["centres"].contiguous().numpy()


_FORMS = {form.__base__: form for form in (_Uncertainty, _Dimensionality, _Mahalanobis)}


def frozen_form(detector: Detector) -> Detector:
    form = _FORMS.get(type(detector))
    return form(detector.config, detector.state) if form else detector
