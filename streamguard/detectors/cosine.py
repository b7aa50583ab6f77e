"""Cosine distance to the nearest class mean."""

from torch import Tensor
from torch.nn.functional import normalize

from streamguard.detectors.detector import CleanData, Detector, Evidence, State, class_means


class Cosine(Detector):
    name = "cosine"
    phrase = "points away from every class"
    uses_layer = True

    def fit(self, clean: CleanData) -> State:
        return {"means": normalize(class_means(clean))}

    def score(self, evidence: Evidence) -> Tensor:
        return 1 - (normalize(self.activations(evidence.forward)) @ self.state["means"].T).amax(1)
