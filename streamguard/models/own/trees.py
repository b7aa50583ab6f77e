"""scikit-learn's compiled trees follow stored indices unchecked, so a damaged file could crash the guard, or worse."""

from collections.abc import Iterator
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.ensemble._forest import BaseForest
from sklearn.ensemble._gb import BaseGradientBoosting
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import Tree

from streamguard.config import StreamGuardError

_ENSEMBLES = (BaseForest, BaseGradientBoosting, IsolationForest)
"""These check the input's width themselves, and tell their trees not to. Any other wrapper leaves it to the tree."""


def make_safe(estimator: Any) -> None:
    """Checks the decision trees, and drops the search trees of nearest neighbours, which only save time."""
    parts = _parts(estimator, {})
    owned = {id(part.tree_) for part in parts.values() if isinstance(part, BaseDecisionTree) and hasattr(part, "tree_")}
    for key, part in parts.items():
        if (isinstance(part, Tree) and key not in owned) or not _is_sound(part):
            raise StreamGuardError("one of its decision trees points outside itself, so the file is damaged or forged")
        if getattr(part, "__dict__", {}).get("_fit_method") in ("kd_tree", "ball_tree"):
            vars(part).update(_fit_method="brute", _tree=None)


def _is_sound(part: Any) -> bool:
    """A search or a wrapper also holds estimators that were never fitted."""
    if isinstance(part, BaseDecisionTree) and hasattr(part, "tree_"):
        return _stays_within(part.tree_, _checked_width(part))
    if not (isinstance(part, _ENSEMBLES) and hasattr(part, "estimators_")):
        return True
    members = np.array(list(part.estimators_), object)
    widths = [_checked_width(part), *map(len, vars(part).get("estimators_features_", ()))]
    if isinstance(part, BaseGradientBoosting):
        n_classes = vars(part).get("n_classes_", 1)
        # Its first tree checks the input for all, and each column writes one class's score.
        widths.append(_checked_width(members.flat[0]))
        if members.shape[1:] != (n_classes if n_classes > 2 else 1,):
            return False
    return all(isinstance(one, BaseDecisionTree) and _stays_within(one.tree_, min(widths)) for one in members.flat)


def _checked_width(estimator: Any) -> int:
    """How many features it demands of its input. 0 if the file has removed that check, or replaced a method."""
    width = vars(estimator).get("n_features_in_")
    has_own_methods = not any(callable(getattr(type(estimator), name, None)) for name in vars(estimator))
    return int(width) if isinstance(width, int | np.integer) and has_own_methods else 0


def _stays_within(tree: Any, n_features: int) -> bool:
    if not (isinstance(tree, Tree) and 0 < tree.node_count <= tree.capacity and tree.n_outputs and tree.max_n_classes):
        return False
    splits = np.flatnonzero(tree.children_left != -1)
    children, features = np.stack([tree.children_left[splits], tree.children_right[splits]]), tree.feature[splits]
    leads_down = ((splits < children) & (children < tree.node_count)).all()
    return bool(leads_down and ((features >= 0) & (features < n_features)).all())


def _parts(part: Any, found: dict[int, Any]) -> dict[int, Any]:
    """It and all that it holds, by identity."""
    if id(part) not in found:
        found[id(part)] = part
        for inner in _inside(part):
            _parts(inner, found)
    return found


def _inside(part: Any) -> Iterator[Any]:
    if isinstance(part, dict):
        yield from part.values()
    elif isinstance(part, list | tuple | set) or (isinstance(part, np.ndarray) and part.dtype == object):
        yield from part.flat if isinstance(part, np.ndarray) else part
    elif isinstance(part, MethodType):
        yield part.__self__
    elif isinstance(part, partial):
        yield from (part.func, part.args, part.keywords)
    if not isinstance(part, type | FunctionType | MethodType | ModuleType):
        yield from getattr(part, "__dict__", {}).values()
