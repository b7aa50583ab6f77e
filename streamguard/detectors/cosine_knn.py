"""Mean cosine distance to the ten nearest clean epochs."""

from torch import Tensor
from torch.nn.functional import normalize

from streamguard.detectors.detector import CleanData, Detector, Evidence, State, bank_of

_NEIGHBOURS = 10


class CosineNeighbours(Detector):
    name = "cosine_knn"
    phrase = "points away from clean examples"
    uses_layer = True

    def fit(self, clean: CleanData) -> State:
        return {"bank": normalize(bank_of(clean, self.config.detectors.bank_size))}

    def score(self, evidence: Evidence) -> Tensor:
        likeness = normalize(self.activations(evidence.forward)) @ self.state["bank"].T
        return 1 - likeness.topk(min(_NEIGHBOURS, likeness.shape[1])).values.mean(1)
