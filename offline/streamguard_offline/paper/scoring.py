"""Every detector's scores for a set of epochs, over the whole grid of its hyperparameter."""

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.detectors.lid import lid, nearest_distances
from streamguard.detectors.mahalanobis import Mahalanobis
from streamguard.detectors.panel import Panel
from streamguard.models.classifier import Classifier

LID_BATCH = 100
LID_KS = (50, 60, 70, 80, 90)
_PARTS = 5


def lid_grid(queries: Tensor, references: Tensor, drop_nearest: bool) -> Tensor:
    """(queries, len(LID_KS)). With fewer than 100 references, k shrinks in proportion."""
    distances = nearest_distances(queries, references, len(references))[:, int(drop_nearest) :]
    if distances.shape[1] < 2:
        return torch.full((len(queries), len(LID_KS)), torch.nan)
    ks = [max(round(k * len(references) / LID_BATCH), 2) for k in LID_KS]
    return torch.stack([lid(distances[:, :k]) for k in ks], dim=1)


def paired_lid(queries: Array, benign: Array) -> Array:
    """The reference code's rule: against the benign versions of the query's own batch, less the nearest."""
    batches = torch.arange(len(queries)).tensor_split(max(-(-len(queries) // LID_BATCH), 1))
    own, twins = torch.from_numpy(queries), torch.from_numpy(benign)
    return torch.cat([lid_grid(own[rows], twins[rows], drop_nearest=True) for rows in batches]).numpy()


class Scorer:
    """The guard's own detectors, fitted on clean training epochs in random order. The first are LID's bank."""

    def __init__(
        self, config: Config, classifier: Classifier, epochs: Tensor, labels: Tensor, steps: tuple[float, ...]
    ) -> None:
        self._panel, self._steps = Panel.fit(config, classifier, epochs, labels), steps
        self._bank = classifier.logits(epochs[:LID_BATCH])
        self._calls = 0

    def __call__(self, epochs: Tensor, rows: Tensor | None = None) -> dict[str, Array]:
        self._calls += 1
        scored = self._panel.score_many(epochs, seed=self._calls)
        scores = scored.by_detector | {
            "logits": scored.logits,
            "lid_grid": lid_grid(scored.logits, self._bank, drop_nearest=False),
            "mahalanobis_grid": torch.cat([self._mahalanobis_grid(batch) for batch in epochs.split(32)]),
        }
        return {name: np.asarray(values.numpy()) for name, values in scores.items()}

    def _mahalanobis_grid(self, epochs: Tensor) -> Tensor:
        detector, classifier = self._panel.detectors["mahalanobis"], self._panel.classifier
        assert isinstance(detector, Mahalanobis)
        direction = detector.direction(classifier.run(epochs.clone().requires_grad_()))
        return torch.stack([detector.distance(classifier.run(epochs + s * direction)) for s in self._steps], dim=1)


class CrossFitted:
    """Scores training epochs, each by detectors that were fitted on the four fifths of the set that it is not in.

    The parts are drawn without regard to the target's answers, so each fit is a fair sample for Eq. 11 and 12.
    """

    def __init__(
        self, config: Config, classifier: Classifier, epochs: Tensor, labels: Tensor, steps: tuple[float, ...]
    ) -> None:
        others = [torch.arange(len(epochs)) % _PARTS != part for part in range(_PARTS)]
        self._scorers = [Scorer(config, classifier, epochs[rows], labels[rows], steps) for rows in others]

    def __call__(self, epochs: Tensor, rows: Tensor) -> dict[str, Array]:
        """`rows` says which training epoch each one is, or was made from."""
        parts = rows % _PARTS
        scored = [self._scorers[part](epochs[parts == part]) for part in parts.unique().tolist()]
        places = parts.argsort(stable=True).argsort().numpy()
        return {name: np.concatenate([one[name] for one in scored])[places] for name in scored[0]}
