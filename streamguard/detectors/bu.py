"""Bayesian uncertainty (Feinman et al. 2017)."""

from streamguard.arrays import Values, in_64_bits, softmax
from streamguard.detectors.detector import Detector, Evidence
from streamguard.models.classifier import Masks


def bayesian_uncertainty(probabilities: Values) -> Values:
    """The paper's Eq. 9 for (batch, passes, classes), as a variance so that nothing cancels."""
    passes = probabilities.shape[1]
    deviations = probabilities - probabilities.sum(1)[:, None] / passes
    return (deviations * deviations).sum((1, 2)) / passes


class BayesianUncertainty(Detector):
    """Two-sided: PGD leaves a network too sure, and CW leaves it on the boundary."""

    name = "bu"
    phrase = "too much or too little doubt under dropout"
    suspicious = ("high", "low")
    log_scale = True
    needs = frozenset({"dropout"})
    in_numpy = True

    def score(self, evidence: Evidence) -> Values:
        passes = self.config.detectors.bu_passes
        logits = evidence.classifier.dropout_logits(evidence.forward, passes, Masks(evidence.seeds))
        return bayesian_uncertainty(softmax(in_64_bits(logits)))
