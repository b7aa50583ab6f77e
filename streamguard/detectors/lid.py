"""Local intrinsic dimensionality (Ma et al. 2018), against a frozen bank of clean epochs."""

from functools import cached_property

import numpy as np

from streamguard.arrays import Array, Values, is_array, library, like, smallest
from streamguard.detectors.detector import CleanData, Detector, Evidence, State, bank_of

_LEAST_DISTANCE = 1e-12
_LEAST_SPREAD = 1e-6


def nearest_distances(queries: Values, bank: Values, k: int) -> Values:
    """(batch, width) and (n, width) to (batch, k), rising."""
    if is_array(queries):
        return np.sqrt(smallest(np.square(bank.T - queries[:, :, None]).sum(1), k))
    # The same without the array of all differences, which a batch of wide features could not hold.
    return smallest(library(queries).cdist(queries, bank, compute_mode="donot_use_mm_for_euclid_dist"), k)


def lid(distances: Values) -> Values:
    """The paper's Eq. 10, from the rising distances to the k nearest neighbours: 1 / mean(log(r_k / r_i))."""
    logs = library(distances).log(distances.clip(min=_LEAST_DISTANCE))
    return 1 / (logs[:, -1] - logs.sum(1) / logs.shape[1]).clip(min=_LEAST_SPREAD)


class LocalIntrinsicDimensionality(Detector):
    name = "lid"
    phrase = "far from all clean examples"
    log_scale = True
    uses_layer = True
    in_numpy = True

    def fit(self, clean: CleanData) -> State:
        return {"bank": bank_of(clean, self.config.detectors.bank_size)}

    def score(self, evidence: Evidence) -> Values:
        queries = self.activations(evidence.forward)
        return lid(nearest_distances(queries, like(self._bank, queries), self.config.detectors.lid_k))

    @cached_property
    def _bank(self) -> Array:
        """Column by column in memory, since logits have few columns."""
        return np.asfortranarray(self.state["bank"])
