"""A classifier with the detectors that watch it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from streamguard.arrays import Array, Values, as_tensor, library, load_torch, one_torch_thread
from streamguard.config import Config
from streamguard.config.registry import blame
from streamguard.detectors.detector import CleanData, Detector, Evidence, Seeds, SignalDetector, layer_of
from streamguard.detectors.registry import usable
from streamguard.models.classifier import Classifier, Forward


@dataclass(frozen=True)
class Scores:
    logits: Values
    by_detector: dict[str, Values]
    forward: Forward | None = None
    """The pass that gave them, for one epoch in NumPy."""


@dataclass(frozen=True)
class Panel:
    config: Config
    classifier: Classifier
    detectors: dict[str, Detector]

    @classmethod
    def fit(cls, config: Config, classifier: Classifier, epochs: Values, labels: Values) -> "Panel":
        clean = clean_data(config, classifier, epochs, labels)
        kinds = usable(config, classifier)
        return cls(config, classifier, {name: kind(config).refitted(clean) for name, kind in kinds.items()})

    @cached_property
    def signal_detectors(self) -> dict[str, SignalDetector]:
        return {name: one for name, one in self.detectors.items() if isinstance(one, SignalDetector)}

    def score_one(self, epoch: Array, seed: Sequence[int]) -> Scores:
        """What a guard does. torch runs only for a model or a plug-in that needs it."""
        if self.classifier.needs_torch:
            with one_torch_thread():
                return self.score(as_tensor(epoch[None]), [seed])
        evidence = Evidence(self.classifier, self.classifier.run(epoch[None]), [seed])
        scores = {}
        for name, detector in self.detectors.items():
            if detector.in_numpy:
                scores[name] = _checked(detector, detector.score, evidence, 1)
            else:
                with one_torch_thread(), load_torch().no_grad():
                    scores[name] = _checked(detector, detector.score, evidence.as_plain_tensors(), 1)
        return Scores(evidence.logits, scores, evidence.forward)

    def score_signal(self, epoch: Array) -> dict[str, float]:
        """One epoch's scores from the detectors that need no model."""
        scores = {}
        for name, detector in self.signal_detectors.items():
            if detector.in_numpy:
                scores[name] = _checked(detector, detector.score_signal, epoch[None], 1).item()
            else:
                with one_torch_thread():
                    scores[name] = _checked(detector, detector.score_signal, as_tensor(epoch[None]), 1).item()
        return scores

    def score(self, epochs: Values, seeds: Seeds) -> Scores:
        """A tensor of (batch, channels, times), with a dropout seed for each. The scores carry gradients if it does."""
        torch = library(epochs)
        is_attacked = epochs.requires_grad
        is_traced = "gradients" in self.classifier.abilities and any(
            one.differentiates for one in self.detectors.values()
        )
        with torch.set_grad_enabled(is_attacked or is_traced):
            forward = self.classifier.run(epochs if is_attacked else epochs.detach().requires_grad_(is_traced))
        evidence = Evidence(self.classifier, forward, seeds)
        scores = {}
        with torch.set_grad_enabled(is_attacked):
            for name, detector in self.detectors.items():
                shown = evidence if detector.differentiable else evidence.as_plain_tensors()
                scores[name] = _checked(detector, detector.score, shown, len(epochs))
        return Scores(forward.logits if is_attacked else forward.logits.detach(), scores)

    def score_many(self, epochs: Values, seed: int = 0, batch_size: int = 8) -> Scores:
        """Small batches keep the dropout passes in the CPU's cache."""
        torch = library(epochs)
        parts = [
            self.score(epochs[rows], [(seed, row) for row in rows.tolist()])
            for rows in torch.arange(len(epochs)).split(batch_size)
        ]
        scores = {name: torch.cat([part.by_detector[name] for part in parts]) for name in self.detectors}
        return Scores(torch.cat([part.logits for part in parts]), scores)


def _checked(detector: Detector, score: Callable[[Values], Values], argument: Values, count: int) -> Values:
    try:
        scores = score(argument)
        if getattr(scores, "shape", None) != (count,):
            found = f"the shape {tuple(scores.shape)}" if hasattr(scores, "shape") else f"{scores!r:.40}"
            raise TypeError(f"it gave {found}, not one score for each epoch")
    except (Exception, SystemExit) as error:
        raise blame(f"the detector {detector.name!r}", error) from error
    return scores


def clean_data(config: Config, classifier: Classifier, epochs: Values, labels: Values | None = None) -> CleanData:
    """From tensors. Without labels, the classifier's own."""
    torch = library(epochs)
    with torch.no_grad():
        outputs = [(layer_of(forward, config), forward.logits) for forward in map(classifier.run, epochs.split(64))]
    activations, logits = map(torch.cat, zip(*outputs, strict=True))
    return CleanData(epochs, activations, logits.argmax(1) if labels is None else labels)
