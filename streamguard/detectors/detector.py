"""What every detector is: fitted on clean data, and then a differentiable score for each epoch of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from streamguard.arrays import Array, Values, as_array, as_tensor
from streamguard.config import Config
from streamguard.config.registry import settings_for
from streamguard.models.classifier import Ability, Classifier, Forward

Seeds = Sequence[Sequence[int]]
State = dict[str, Values]


@dataclass(frozen=True)
class Evidence:
    """A batch, with the forward pass that all detectors share."""

    classifier: Classifier
    forward: Forward
    seeds: Seeds
    """One for each epoch, for dropout."""

    @property
    def epochs(self) -> Values:
        return self.forward.epochs

    @property
    def logits(self) -> Values:
        return self.forward.logits

    def as_plain_tensors(self) -> "Evidence":
        """With no gradients, for a plug-in."""
        parts = (self.epochs, self.logits, self.forward.features)
        tensors = [None if part is None else as_tensor(as_array(part)).float() for part in parts]
        return replace(self, forward=Forward(*tensors))


@dataclass(frozen=True)
class CleanData:
    epochs: Values
    activations: Values
    """(n, width), from the layer that the settings name."""
    labels: Values

    def __getitem__(self, rows: Values) -> "CleanData":
        return CleanData(self.epochs[rows], self.activations[rows], self.labels[rows])

    def as_arrays(self) -> "CleanData":
        return CleanData(as_array(self.epochs), as_array(self.activations), as_array(self.labels))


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
    trips_on_bridges: ClassVar[bool] = False
    """Whether samples that were filled in look like an attack to it, so that it is not heard on such an epoch."""
    is_lead: ClassVar[bool] = False
    """Whether its score is the lead of the predicted class, which an attacker aims at directly."""
    differentiable: ClassVar[bool] = True
    """If not, it is given tensors without gradients, and `adaptive` cannot follow its score."""
    in_numpy: ClassVar[bool] = False
    """A built-in detector is fitted on NumPy arrays and scores either kind. A plug-in is only ever given tensors."""

    def __init__(self, config: Config, state: State | None = None) -> None:
        self.config = config
        self.state = state or {}
        self.settings = settings_for(self, self.name, config)

    @classmethod
    def restored(cls, config: Config, arrays: dict[str, Array]) -> Self:
        return cls(config, arrays if cls.in_numpy else {key: as_tensor(one) for key, one in arrays.items()})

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
        return type(self)(self.config, self.fit(clean.as_arrays() if self.in_numpy else clean))

    def score(self, evidence: Evidence) -> Values:
        """(batch,)."""
        raise NotImplementedError

    def activations(self, forward: Forward) -> Values:
        return layer_of(forward, self.config)

    def bin_at(self, frequency_hz: float) -> int:
        """The index of a frequency in an epoch's real FFT."""
        return round(frequency_hz * self.config.epoch_shape[1] / self.config.signal.rate_hz)


class SignalDetector(Detector):
    """Looks at the signal alone. It belongs to one head and one day: `calibrate` refits it, and it drifts."""

    def fit_signal(self, epochs: Values) -> State:
        return {}

    def score_signal(self, epochs: Values) -> Values:
        raise NotImplementedError

    def fit(self, clean: CleanData) -> State:
        return self.fit_signal(clean.epochs)

    def score(self, evidence: Evidence) -> Values:
        return self.score_signal(evidence.forward.epochs)


def layer_of(forward: Forward, config: Config) -> Values:
    return forward.features if reads_features(forward, config) else forward.logits


def reads_features(forward: Forward, config: Config) -> bool:
    return config.detectors.layer == "features" and forward.features is not None


def class_means(clean: CleanData) -> Array:
    """The paper's Eq. 11, for the classes present."""
    return np.stack([clean.activations[clean.labels == label].mean(0) for label in np.unique(clean.labels)])


def bank_of(clean: CleanData, size: int) -> Array:
    """At most `size` activations, spread evenly over the data."""
    count = len(clean.activations)
    return np.array(clean.activations[np.linspace(0, count - 1, min(size, count)).astype(int)])
