"""Local intrinsic dimensionality (Ma et al. 2018), against a frozen bank of clean epochs."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from streamguard.detectors.detector import CleanData, Detector, Evidence, State, bank_of
from streamguard.recordings import Array

_LEAST_DISTANCE, _LEAST_SPREAD = 1e-12, 1e-6


def nearest_distances(queries: Tensor, bank: Tensor, k: int) -> Tensor:
    """(batch, k), rising."""
    distances = torch.cdist(queries, bank, compute_mode="donot_use_mm_for_euclid_dist")
    return distances.topk(min(k, len(bank)), largest=False).values


def lid(distances: Tensor) -> Tensor:
    """The paper's Eq. 10, from the rising distances to the k nearest neighbours."""
    logs = distances.clamp_min(_LEAST_DISTANCE).log()
    return 1 / (logs[:, -1] - logs.mean(1)).clamp_min(_LEAST_SPREAD)


class LocalIntrinsicDimensionality(Detector):
    name = "lid"
    log_scale = True
    uses_layer = True

    def fit(self, clean: CleanData) -> State:
        return {"bank": bank_of(clean, self.config.detectors.bank_size)}

    def score(self, evidence: Evidence) -> Tensor:
        queries, k = self.activations(evidence.forward), self.config.detectors.lid_k
        if evidence.forward.is_frozen:
            squares = np.sort(np.square(self._columns - queries.numpy().T).sum(0))[:k]
            logs = np.log(np.maximum(squares, _LEAST_DISTANCE**2))
            return torch.from_numpy(1 / np.maximum((logs[-1:] - logs.sum() / len(logs)) / 2, _LEAST_SPREAD))
        return lid(nearest_distances(queries, self.state["bank"], k))

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.state["bank"].numpy().T)
