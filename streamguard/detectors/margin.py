"""The gap between the two largest logits."""

from streamguard.arrays import Values, smallest
from streamguard.detectors.detector import Detector, Evidence


class Margin(Detector):
    """Catches the attack that steps just across the boundary, and the user who gave no clear command."""

    name = "margin"
    phrase = "two classes nearly tie"
    suspicious = ("low",)
    log_scale = True
    reason = "low_confidence"
    is_lead = True
    in_numpy = True

    def score(self, evidence: Evidence) -> Values:
        negated = smallest(-evidence.logits, 2)
        return negated[:, 1] - negated[:, 0]
