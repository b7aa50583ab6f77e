"""Cosine distances to clean activations: the direction of an epoch's outputs, whatever their size."""

from streamguard.arrays import Values, library, like, smallest
from streamguard.detectors.detector import CleanData, Detector, Evidence, State, bank_of, class_means

_NEIGHBOURS = 10


class Cosine(Detector):
    """To the nearest class mean."""

    name = "cosine"
    phrase = "points away from every class"
    uses_layer = True
    in_numpy = True

    def fit(self, clean: CleanData) -> State:
        return {"means": _directions(class_means(clean))}

    def score(self, evidence: Evidence) -> Values:
        queries = _directions(self.activations(evidence.forward))
        return smallest(1 - queries @ like(self.state["means"], queries).T, 1)[:, 0]


class CosineNeighbours(Detector):
    """The mean over the ten nearest clean epochs."""

    name = "cosine_knn"
    phrase = "points away from clean examples"
    uses_layer = True
    in_numpy = True

    def fit(self, clean: CleanData) -> State:
        return {"bank": _directions(bank_of(clean, self.config.detectors.bank_size))}

    def score(self, evidence: Evidence) -> Values:
        queries = _directions(self.activations(evidence.forward))
        return smallest(1 - queries @ like(self.state["bank"], queries).T, _NEIGHBOURS).mean(1)


def _directions(rows: Values) -> Values:
    return rows / library(rows).sqrt((rows * rows).sum(1).clip(min=1e-24))[:, None]
