"""The gap between the two largest logits."""

from torch import Tensor

from streamguard.detectors.detector import Detector, Evidence


class Margin(Detector):
    """Catches the attack that steps just across the boundary, and the user who gave no clear command."""

    name = "margin"
    phrase = "two classes nearly tie"
    suspicious = ("low",)
    log_scale = True
    reason = "low_confidence"
    is_lead = True

    def score(self, evidence: Evidence) -> Tensor:
        top = evidence.forward.logits.topk(2).values
        return top[:, 0] - top[:, 1]
