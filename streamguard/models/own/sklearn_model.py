"""A user's scikit-learn or pyRiemann pipeline, kept in skops's format, which builds only types that are trusted."""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import skops.io
from sklearn.base import BaseEstimator

from streamguard.arrays import Values, as_array, like
from streamguard.config import Config, StreamGuardError
from streamguard.models.classifier import Classifier, Forward, Stored
from streamguard.models.own import foreign
from streamguard.models.own.class_order import class_order, order_in_format_2

_LIBRARIES = ("sklearn", "pyriemann", "mne")
_HELPERS = ("numpy.dtype", "sklearn.calibration._CalibratedClassifier", "sklearn.utils._bunch.Bunch")


def _is_estimator(name: str) -> bool:
    """Functions are never trusted by default, even these libraries': some read files or fetch URLs."""
    module, _, attribute = name.rpartition(".")
    if module.split(".")[0] not in _LIBRARIES:
        return False
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError as error:
        raise StreamGuardError(f"it needs {error.name}, which is not installed") from error
    return isinstance(found, type) and issubclass(found, BaseEstimator)


def load_estimator(content: bytes, trusted: tuple[str, ...] = ()) -> Any:
    names = skops.io.get_untrusted_types(data=content)
    if unknown := [name for name in names if name not in (*trusted, *_HELPERS) and not _is_estimator(name)]:
        raise StreamGuardError(
            f"it would run {', '.join(unknown)}; if you trust that code, list it in model.trusted_types"
        )
    return skops.io.loads(content, trusted=names)


class SklearnModel(Classifier):
    kind = "sklearn"

    def __init__(self, content: bytes, config: Config, order: Callable[[Any, Config], list[int]]) -> None:
        self._content = content
        self.estimator = load_estimator(content, config.model.trusted_types)
        self._classes = np.asarray(self.estimator.classes_)
        self.order = order(self._classes.tolist(), config)

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        return cls(model.read_bytes() if isinstance(model, Path) else skops.io.dumps(model), config, class_order)

    def run(self, epochs: Values) -> Forward:
        inputs = as_array(epochs).astype(float)
        has_probabilities = hasattr(self.estimator, "predict_proba")
        score = self.estimator.predict_proba if has_probabilities else self.estimator.decision_function
        # A step may work in place, as MNE's filters do, so each call has an array of its own.
        logits = foreign.as_logits(np.array(score(inputs.copy())), has_probabilities)
        predicted = (np.asarray(self.estimator.predict(inputs))[:, None] == self._classes).argmax(1)
        # An SVC's probabilities can disagree with its prediction. The prediction stands, with no margin.
        rows = np.flatnonzero(logits.argmax(1) != predicted)
        logits[rows, predicted[rows]] = logits[rows].max(1) + 1e-5
        return Forward(epochs, like(logits[:, self.order], epochs))

    def store(self) -> Stored:
        return Stored({"order": self.order}, {"skops": np.frombuffer(self._content, np.uint8)})

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        content = stored.arrays["skops"].tobytes()
        if "order" not in stored.facts:
            return cls(content, config, order_in_format_2)
        return cls(content, config, lambda *_: list(stored.facts["order"]))
