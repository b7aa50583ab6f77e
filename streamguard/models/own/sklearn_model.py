"""A user's scikit-learn or pyRiemann pipeline, kept in skops's format."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import skops.io

from streamguard.arrays import Values, as_array, like
from streamguard.config import Config, StreamGuardError
from streamguard.models.classifier import Classifier, Forward, Stored
from streamguard.models.own import foreign
from streamguard.models.own.class_order import class_order
from streamguard.models.own.trust import load_estimator


class SklearnModel(Classifier):
    kind = "sklearn"

    def __init__(self, content: bytes, config: Config, order: list[int] | None = None) -> None:
        self._content = content
        self.estimator = load_estimator(content, config.model.trusted_types)
        if not any(hasattr(self.estimator, name) for name in ("predict_proba", "decision_function")):
            raise StreamGuardError(
                "it has only `predict`, and the guard must know how sure each answer is. Give it `predict_proba` or "
                '`decision_function`: for a VotingClassifier, use voting="soft"'
            )
        self._config = config
        self._classes = np.asarray(self.estimator.classes_)
        self.order = order or class_order(self._classes.tolist(), config)

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        return cls(model.read_bytes() if isinstance(model, Path) else skops.io.dumps(model), config)

    def run(self, epochs: Values) -> Forward:
        inputs = foreign.in_bands(as_array(epochs), self._config).astype(float, order="C")
        has_probabilities = hasattr(self.estimator, "predict_proba")
        score = self.estimator.predict_proba if has_probabilities else self.estimator.decision_function
        # A step may work in place, as MNE's filters do, so each call has an array of its own.
        logits = foreign.as_logits(np.array(score(inputs.copy())), has_probabilities)
        predicted = (np.asarray(self.estimator.predict(inputs))[:, None] == self._classes).argmax(1)
        return Forward(epochs, like(foreign.led_by(logits, predicted)[:, self.order], epochs))

    def store(self) -> Stored:
        return Stored({"order": self.order}, {"skops": np.frombuffer(self._content, np.uint8)})

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        return cls(stored.arrays["skops"].tobytes(), config, stored.facts["order"])
