"""Bayesian uncertainty (Feinman et al. 2017)."""

import torch
from torch import Tensor

from streamguard.detectors.detector import Detector, Evidence
from streamguard.models.classifier import Masks


def bayesian_uncertainty(probabilities: Tensor) -> Tensor:
    """The paper's Eq. 9 for (batch, passes, classes), as a variance so that nothing cancels."""
    return probabilities.var(1, correction=0).sum(1)


class BayesianUncertainty(Detector):
    """Two-sided: PGD leaves a network too sure, and CW leaves it on the boundary."""

    name = "bu"
    phrase = "the model's doubt under dropout"
    suspicious = ("high", "low")
    log_scale = True
    needs = frozenset({"dropout"})

    def score(self, evidence: Evidence) -> Tensor:
        return bayesian_uncertainty(self.dropout_logits(evidence).softmax(2, torch.float64))

    def dropout_logits(self, evidence: Evidence) -> Tensor:
        passes = self.config.detectors.bu_passes
        return evidence.classifier.dropout_logits(evidence.forward, passes, Masks(evidence.seeds))
