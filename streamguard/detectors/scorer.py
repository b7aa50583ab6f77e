"""The one interface to scoring, and its two forms: torch for batches and attacks, NumPy for one live epoch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from streamguard.config.registry import blamed_on
from streamguard.detectors.detector import Detector, Evidence, Seeds
from streamguard.detectors.frozen import frozen_form
from streamguard.models.classifier import Classifier


@dataclass(frozen=True)
class Scores:
    logits: Tensor
    by_detector: dict[str, Tensor]


class Scorer(Protocol):
    def __call__(self, epochs: Tensor, seeds: Seeds) -> Scores:
        """(batch, channels, times), with one dropout seed for each epoch."""


class TorchScorer:
    """Any batch. The scores carry gradients if the epochs do."""

    def __init__(self, classifier: Classifier, detectors: Mapping[str, Detector]) -> None:
        self._classifier, self._detectors = classifier, detectors
        self._traces = "gradients" in classifier.abilities and any(one.differentiates for one in detectors.values())

    def __call__(self, epochs: Tensor, seeds: Seeds) -> Scores:
        differentiable = epochs.requires_grad
        with torch.set_grad_enabled(differentiable or self._traces):
            forward = self._classifier.run(epochs if differentiable else epochs.detach().requires_grad_(self._traces))
        with torch.set_grad_enabled(differentiable):
            evidence = Evidence(self._classifier, forward, seeds)
            scores = {
                name: _score(one, evidence if one.differentiable else evidence.detached())
                for name, one in self._detectors.items()
            }
        return Scores(forward.logits if differentiable else forward.logits.detach(), scores)


class FrozenScorer:
    """One epoch and no autograd, on a classifier's NumPy form."""

    def __init__(self, classifier: Classifier, detectors: Mapping[str, Detector]) -> None:
        self._classifier, self._detectors = classifier, {name: frozen_form(one) for name, one in detectors.items()}

    def __call__(self, epochs: Tensor, seeds: Seeds) -> Scores:
        with torch.inference_mode():
            evidence = Evidence(self._classifier, self._classifier.run(epochs), seeds)
            return Scores(
                evidence.forward.logits, {name: _score(one, evidence) for name, one in self._detectors.items()}
            )


def _score(detector: Detector, evidence: Evidence) -> Tensor:
    with blamed_on(f"the detector {detector.name!r}"):
        scores = detector.score(evidence)
        if not isinstance(scores, Tensor) or scores.shape != (len(evidence.seeds),):
            found = f"the shape {tuple(scores.shape)}" if isinstance(scores, Tensor) else f"{scores!r:.40}"
            raise TypeError(f"it gave {found}, not one score for each epoch")
        return scores
