"""The registry of detectors, and a classifier with the ones that watch it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from streamguard.config import Config, StreamGuardError
from streamguard.detectors.bu import BayesianUncertainty
from streamguard.detectors.cosine import Cosine
from streamguard.detectors.cosine_knn import CosineNeighbours
from streamguard.detectors.detector import CleanData, Detector, Evidence, Seeds, SignalDetector, layer_of
from streamguard.detectors.harmonics import Harmonics
from streamguard.detectors.imprint import Imprint
from streamguard.detectors.lid import LocalIntrinsicDimensionality
from streamguard.detectors.mahalanobis import Mahalanobis
from streamguard.detectors.margin import Margin
from streamguard.detectors.stopband import StopBand
from streamguard.detectors.subspace import Subspace
from streamguard.models.classifier import Classifier

DETECTORS: dict[str, type[Detector]] = {
    detector.name: detector
    for detector in (
        BayesianUncertainty,
        LocalIntrinsicDimensionality,
        Mahalanobis,
        Margin,
        Subspace,
        StopBand,
        Imprint,
        Harmonics,
        Cosine,
        CosineNeighbours,
    )
}


def check_names(config: Config) -> None:
    if unknown := set(config.detectors.weights) - set(DETECTORS):
        raise StreamGuardError(
            f"detectors.weights names {', '.join(sorted(unknown))}; the detectors are {', '.join(DETECTORS)}"
        )


def skipped_checks(config: Config, classifier: Classifier) -> dict[str, str]:
    """What the config asks for but cannot be forward, and why."""
    check_names(config)
    obstacles = {name: DETECTORS[name].obstacle(config, classifier) for name in config.detectors.weights}
    skipped = {name: why for name, why in obstacles.items() if why}
    stepping = obstacles.get("mahalanobis", "absent") is None and config.detectors.mahalanobis_step
    if stepping and "gradients" not in classifier.abilities:
        skipped["mahalanobis_step"] = "the model offers no gradients, so mahalanobis runs without its input step"
    return skipped


@dataclass(frozen=True)
class Scores:
    logits: Tensor
    by_detector: dict[str, Tensor]


@dataclass(frozen=True)
class Panel:
    classifier: Classifier
    detectors: dict[str, Detector]

    @classmethod
    def fit(cls, config: Config, classifier: Classifier, epochs: Tensor, labels: Tensor) -> "Panel":
        with torch.no_grad():
            activations = torch.cat([layer_of(classifier.run(batch), config) for batch in epochs.split(64)])
        clean, skipped = CleanData(epochs, activations, labels), skipped_checks(config, classifier)
        kinds = {name: DETECTORS[name] for name in config.detectors.weights if name not in skipped}
        if not kinds:
            raise StreamGuardError(f"none of the detectors can run: {skipped}; add `margin`, which always can")
        return cls(classifier, {name: kind(config, kind(config).fit(clean)) for name, kind in kinds.items()})

    @property
    def signal_detectors(self) -> dict[str, SignalDetector]:
        return {name: one for name, one in self.detectors.items() if isinstance(one, SignalDetector)}

    def score(self, epochs: Tensor, seeds: Seeds) -> Scores:
        """The scores carry gradients if the epochs do."""
        differentiable = epochs.requires_grad
        if len(epochs) == 1 and not differentiable and (quick := self.classifier.for_one_epoch(epochs.shape[2])):
            with torch.inference_mode():
                evidence = Evidence(quick, quick.run(epochs), seeds)
                return Scores(
                    evidence.forward.logits, {name: one.score(evidence) for name, one in self.detectors.items()}
                )
        wanted = any(detector.differentiates for detector in self.detectors.values())
        tracing = wanted and "gradients" in self.classifier.abilities
        with torch.set_grad_enabled(differentiable or tracing):
            forward = self.classifier.run(epochs if differentiable else epochs.detach().requires_grad_(tracing))
        with torch.set_grad_enabled(differentiable):
            evidence = Evidence(self.classifier, forward, seeds)
            scores = {name: detector.score(evidence) for name, detector in self.detectors.items()}
        return Scores(forward.logits if differentiable else forward.logits.detach(), scores)

    def score_many(self, epochs: Tensor, seed: int = 0, batch_size: int = 8) -> Scores:
        """Small batches keep the dropout passes in the CPU's cache."""
        parts = [
            self.score(epochs[rows], [(seed, row) for row in rows.tolist()])
            for rows in torch.arange(len(epochs)).split(batch_size)
        ]
        scores = {name: torch.cat([part.by_detector[name] for part in parts]) for name in self.detectors}
        return Scores(torch.cat([part.logits for part in parts]), scores)
