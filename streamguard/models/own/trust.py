"""Loading a skops file, which may build only types that are known to be safe or that the user has listed."""

import importlib
import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import skops.io
from sklearn.base import BaseEstimator

from streamguard.config import StreamGuardError

_LIBRARIES = ("sklearn", "pyriemann", "mne")
_TREE = "sklearn.tree._tree.Tree"
_HELPERS = (
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.utils._bunch.Bunch",
    "mne.decoding.transformer._ConstantScaler",
    # These three follow stored indices unchecked, so `_make_safe` checks the first and drops the others.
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
        _make_safe(estimator, np.inf, set())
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


def _make_safe(part: Any, n_features: float, seen: set[int]) -> None:
    if id(part) in seen:
        return
    seen.add(id(part))
    if type(part).__name__ == "Tree":
        is_split = part.children_left != -1
        own, features = np.flatnonzero(is_split), part.feature[is_split]
        children = np.stack([part.children_left[is_split], part.children_right[is_split]])
        is_within = ((own < children) & (children < part.node_count)).all() and (features >= 0).all()
        if not (part.node_count and is_within and (features < min(n_features, part.n_features)).all()):
            raise StreamGuardError("one of its decision trees points outside itself, so the file is damaged or forged")
    if isinstance(part, BaseEstimator):
        n_features = min(n_features, vars(part).get("n_features_in_", np.inf))
        if vars(part).get("_fit_method") in ("kd_tree", "ball_tree"):
            vars(part).update(_fit_method="brute", _tree=None)
    for inner in _inside(part):
        _make_safe(inner, n_features, seen)


def _inside(part: Any) -> Iterator[Any]:
    if isinstance(part, dict):
        yield from part.values()
    elif isinstance(part, list | tuple):
        yield from part
    elif isinstance(part, np.ndarray):
        yield from part.flat if part.dtype == object else ()
    elif not callable(part):
        yield from getattr(part, "__dict__", {}).values()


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
