"""A classifier with the detectors that watch it."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from streamguard.config import Config
from streamguard.detectors.detector import CleanData, Detector, Seeds, SignalDetector, layer_of
from streamguard.detectors.registry import usable
from streamguard.detectors.scorer import FrozenScorer, Scorer, Scores, TorchScorer
from streamguard.models.classifier import Classifier


@dataclass(frozen=True)
class Panel:
    config: Config
    classifier: Classifier
    detectors: dict[str, Detector]

    @classmethod
    def fit(cls, config: Config, classifier: Classifier, epochs: Tensor, labels: Tensor) -> "Panel":
        clean, kinds = clean_data(config, classifier, epochs, labels), usable(config, classifier)
        return cls(config, classifier, {name: kind(config).refitted(clean) for name, kind in kinds.items()})

    @property
    def signal_detectors(self) -> dict[str, SignalDetector]:
        return {name: one for name, one in self.detectors.items() if isinstance(one, SignalDetector)}

    def score(self, epochs: Tensor, seeds: Seeds) -> Scores:
        """The scores carry gradients if the epochs do."""
        return (self._single if len(epochs) == 1 and not epochs.requires_grad else self._batched)(epochs, seeds)

    def score_many(self, epochs: Tensor, seed: int = 0, batch_size: int = 8) -> Scores:
        """Small batches keep the dropout passes in the CPU's cache."""
        parts = [
            self.score(epochs[rows], [(seed, row) for row in rows.tolist()])
            for rows in torch.arange(len(epochs)).split(batch_size)
        ]
        scores = {name: torch.cat([part.by_detector[name] for part in parts]) for name in self.detectors}
        return Scores(torch.cat([part.logits for part in parts]), scores)

    @cached_property
    def _batched(self) -> Scorer:
        return TorchScorer(self.classifier, self.detectors)

    @cached_property
    def _single(self) -> Scorer:
        frozen = self.classifier.for_one_epoch(self.config.epoch_shape[1])
        return FrozenScorer(frozen, self.detectors) if frozen else self._batched


def clean_data(config: Config, classifier: Classifier, epochs: Tensor, labels: Tensor | None = None) -> CleanData:
    """Without labels, the classifier's own."""
    with torch.no_grad():
        outputs = [(layer_of(forward, config), forward.logits) for forward in map(classifier.run, epochs.split(64))]
    activations, logits = map(torch.cat, zip(*outputs, strict=True))
    return CleanData(epochs, activations, logits.argmax(1) if labels is None else labels)
