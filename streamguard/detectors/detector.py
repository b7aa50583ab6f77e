"""What every detector is: fitted on clean data, and then a differentiable score for each epoch of a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor

from streamguard.config import Config
from streamguard.config.registry import settings_for
from streamguard.models.classifier import Ability, Classifier, Forward

Seeds = Sequence[Sequence[int]]
State = dict[str, Tensor]


@dataclass(frozen=True)
class Evidence:
    """A batch, with the forward pass that all detectors share."""

    classifier: Classifier
    forward: Forward
    seeds: Seeds
    """One for each epoch, for dropout."""

    @property
    def epochs(self) -> Tensor:
        return self.forward.epochs

    @property
    def logits(self) -> Tensor:
        return self.forward.logits

    def detached(self) -> "Evidence":
        parts = {name: part.detach() for name, part in vars(self.forward).items() if isinstance(part, Tensor)}
        return replace(self, forward=replace(self.forward, **parts))


@dataclass(frozen=True)
class CleanData:
    epochs: Tensor
    activations: Tensor
    """(n, width), from the layer that the settings name."""
    labels: Tensor

    def __getitem__(self, rows: Tensor) -> "CleanData":
        return CleanData(self.epochs[rows], self.activations[rows], self.labels[rows])


class Detector:
    name: ClassVar[str]
    phrase: ClassVar[str] = ""
    """What it finds, in a few words for an operator."""
    suspicious: ClassVar[tuple[Literal["high", "low"], ...]] = ("high",)
    """Which end of the score rejects."""
    log_scale: ClassVar[bool] = False
    """Whether the score is positive and spans orders of magnitude."""
    reason: ClassVar[Literal["attack", "low_confidence"]] = "attack"
    needs: ClassVar[frozenset[Ability]] = frozenset()
    uses_layer: ClassVar[bool] = False
    differentiates: ClassVar[bool] = False
    """Whether it takes gradients of the shared pass, if the model offers them."""
    rate_bound: ClassVar[bool] = False
    """Whether its thresholds hold only for a source at the calibration's rate."""
    is_lead: ClassVar[bool] = False
    """Whether its score is the lead of the predicted class, which an attacker aims at directly."""
    differentiable: ClassVar[bool] = True
    """If not, it is given tensors without gradients, and `adaptive` cannot follow its score."""

    def __init__(self, config: Config, state: State | None = None) -> None:
        self.config, self.state = config, state or {}
        self.settings = settings_for(self, self.name, config)

    @classmethod
    def obstacle(cls, config: Config, classifier: Classifier) -> str | None:
        """Why this detector cannot run, if it cannot."""
        needs = cls.needs | ({"features"} if cls.uses_layer and config.detectors.layer == "features" else set())
        lacking = needs - classifier.abilities
        return f"the model offers no {' and no '.join(sorted(lacking))}" if lacking else None

    @classmethod
    def omissions(cls, config: Config, classifier: Classifier) -> dict[str, str]:
        """The parts of it that it must run without, and why."""
        return {}

    def fit(self, clean: CleanData) -> State:
        return {}

    def refitted(self, clean: CleanData) -> Self:
        return type(self)(self.config, self.fit(clean))

    def score(self, evidence: Evidence) -> Tensor:
        """(batch,)."""
        raise NotImplementedError

    def activations(self, forward: Forward) -> Tensor:
        return layer_of(forward, self.config)

    def bin_at(self, frequency_hz: float) -> int:
        """The index of a frequency in an epoch's real FFT."""
        return round(frequency_hz * self.config.epoch_shape[1] / self.config.signal.rate_hz)


class SignalDetector(Detector):
    """Looks at the signal alone. It belongs to one head and one day: `calibrate` refits it, and it drifts."""

    def fit_signal(self, epochs: Tensor) -> State:
        return {}

    def score_signal(self, epochs: Tensor) -> Tensor:
        raise NotImplementedError

    def fit(self, clean: CleanData) -> State:
        return self.fit_signal(clean.epochs)

    def score(self, evidence: Evidence) -> Tensor:
        return self.score_signal(evidence.forward.epochs)


def cached_tensor(make: Callable[[Any], Tensor]) -> cached_property[Tensor]:
    """A cached property that attacks can differentiate through, even if a verdict in inference mode asks first."""
    return cached_property(torch.inference_mode(False)(make))


def layer_of(forward: Forward, config: Config) -> Tensor:
    return forward.features if config.detectors.layer == "features" and forward.features is not None else forward.logits


def class_means(clean: CleanData) -> Tensor:
    """The paper's Eq. 11, for the classes present."""
    return torch.stack([clean.activations[clean.labels == label].mean(0) for label in clean.labels.unique()])


def bank_of(clean: CleanData, size: int) -> Tensor:
    """At most `size` activations, spread evenly over the data."""
    count = len(clean.activations)
    return clean.activations[torch.linspace(0, count - 1, min(size, count)).long()].clone()
