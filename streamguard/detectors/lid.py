"""Local intrinsic dimensionality (Ma et al. 2018), against a frozen bank of clean epochs."""

import torch
from torch import Tensor

from streamguard.detectors.detector import CleanData, Detector, Evidence, State, bank_of

LEAST_DISTANCE, LEAST_SPREAD = 1e-12, 1e-6


def nearest_distances(queries: Tensor, bank: Tensor, k: int) -> Tensor:
    """(batch, k), rising."""
    distances = torch.cdist(queries, bank, compute_mode="donot_use_mm_for_euclid_dist")
    return distances.topk(min(k, len(bank)), largest=False).values


def lid(distances: Tensor) -> Tensor:
    """The paper's Eq. 10, from the rising distances to the k nearest neighbours."""
    logs = distances.clamp_min(LEAST_DISTANCE).log()
    return 1 / (logs[:, -1] - logs.mean(1)).clamp_min(LEAST_SPREAD)


class LocalIntrinsicDimensionality(Detector):
    name = "lid"
    phrase = "far from all clean examples"
    log_scale = True
    uses_layer = True

    def fit(self, clean: CleanData) -> State:
        return {"bank": bank_of(clean, self.config.detectors.bank_size)}

    def score(self, evidence: Evidence) -> Tensor:
        queries, k = self.activations(evidence.forward), self.config.detectors.lid_k
        return lid(nearest_distances(queries, self.state["bank"], k))
