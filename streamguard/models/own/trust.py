"""Loading a skops file, which may build only types that are known to be safe or that the user has listed."""

import importlib
import io
import json
import zipfile
from typing import Any

import skops.io
from sklearn.base import BaseEstimator

from streamguard.config import StreamGuardError
from streamguard.models.own.trees import make_safe

_LIBRARIES = ("sklearn", "pyriemann", "mne")
_TREE = "sklearn.tree._tree.Tree"
_HELPERS = (
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.utils._bunch.Bunch",
    "mne.decoding.transformer._ConstantScaler",
    # These three follow stored indices unchecked, so `make_safe` checks the first and drops the others.
    _TREE,
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
)
_HARMLESS_MODULES = (
    "sklearn.model_selection._split",
    "sklearn.metrics._scorer",
    "sklearn.metrics._classification",
    "sklearn.metrics._ranking",
    "sklearn.metrics._dist_metrics",
    "sklearn.neural_network._stochastic_optimizers",
)
"""What these define only computes on numbers: splitters, scores, distances and optimisers."""


def untrusted_types(content: bytes, trusted: tuple[str, ...] = ()) -> list[str]:
    names = skops.io.get_untrusted_types(data=_without_info(content))
    return [name for name in names if name not in (*trusted, *_HELPERS) and not _is_safe(name)]


def load_estimator(content: bytes, trusted: tuple[str, ...] = ()) -> Any:
    if unknown := untrusted_types(content, trusted):
        raise StreamGuardError(
            f"it would run {', '.join(unknown)}. That is none of the estimators and helpers of scikit-learn, pyRiemann "
            "and MNE that are known only to compute, so it could do anything; if you trust that code, list it in "
            "model.trusted_types"
        )
    content = _without_info(content)
    estimator = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    if _TREE not in trusted:
        make_safe(estimator)
    return estimator


def _is_safe(name: str) -> bool:
    """Other functions are never trusted by default, even these libraries': some read files or fetch URLs."""
    module, _, attribute = name.rpartition(".")
    if module.split(".")[0] not in _LIBRARIES:
        return False
    try:
        found = getattr(importlib.import_module(module), attribute, None)
    except ImportError as error:
        raise StreamGuardError(f"it needs {error.name}, which is not installed") from error
    # A module also holds all that it has imported.
    is_defined_there = module in _HARMLESS_MODULES and getattr(found, "__module__", None) == module
    return is_defined_there or (isinstance(found, type) and issubclass(found, BaseEstimator))


def _without_info(content: bytes) -> bytes:
    """skops can save MNE's `Info` but not load it. A fitted step, such as `Scaler`, no longer needs it."""

    def emptied(node: dict[str, Any]) -> dict[str, Any]:
        if (node.get("__module__"), node.get("__class__")) != ("mne._fiff.meas_info", "Info"):
            return node
        return {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode", "content": "null"}

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        schema = archive.read("schema.json")
        if b"mne._fiff.meas_info" not in schema:
            return content
        with zipfile.ZipFile(rewritten := io.BytesIO(), "w") as copy:
            copy.writestr("schema.json", json.dumps(json.loads(schema, object_hook=emptied)))
            for name in set(archive.namelist()) - {"schema.json"}:
                copy.writestr(name, archive.read(name))
    return rewritten.getvalue()
