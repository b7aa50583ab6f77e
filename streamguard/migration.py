"""All that is known of older formats. A file is brought to today's format as it is opened."""

import importlib
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from pydantic import ValidationError

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError, StreamGuardWarning
from streamguard.models.own.class_order import class_order
from streamguard_client.decision import Decision

_SHEET = "check/scoresheet/"


def migrated_decision(decision: Decision) -> Decision:
    """The first logs tell of the alarm only by their reason."""
    return replace(decision, alarm=True) if decision.reason == "alarm" and not decision.alarm else decision


def migrate_bundle(version: int, manifest: dict[str, Any], arrays: dict[str, Array]) -> Config:
    """In place; returns its settings. A measure that was not taken then, such as the head's, stays absent."""
    manifest.setdefault("plugins", {})
    manifest.setdefault("odds", {})
    if version == 3:
        _shorten_evidence(manifest["config"].get("constants", {}))
        if _SHEET + "starts" in arrays:
            _add_sendable(manifest["config"], arrays)
    config = _within_bounds(manifest["config"])
    model = manifest["model"]
    if version <= 2 and model["kind"] == "sklearn":
        # Named, not imported: only such a bundle needs scikit-learn.
        trust = importlib.import_module("streamguard.models.own.trust")
        estimator = trust.load_estimator(arrays["model/skops"].tobytes(), config.model.trusted_types)
        model["facts"]["order"] = _order_in_format_2(np.asarray(estimator.classes_).tolist(), config)
    return config


def _within_bounds(table: dict[str, Any]) -> Config:
    """A bundle's settings. One beyond a bound that its release did not have moves to the bound, which acts the same."""
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        for finding in error.errors():
            bounds = finding.get("ctx", {})
            if (bound := bounds.get("le") or bounds.get("ge")) and finding["input"] > 0:
                *sections, key = finding["loc"]
                reduce(getitem, sections, table)[key] = bound  # type: ignore[arg-type, index]
        return Config.model_validate(table)


def _order_in_format_2(model_classes: Sequence[object], config: Config) -> list[int]:
    """A bundle of format 1 or 2 stores no order, and its detectors and witness were fitted under this one."""
    names = [str(one) for one in model_classes]
    labels = config.epochs.labels
    if set(names) != set(labels):
        names = [config.epochs.markers.get(name, name) for name in names]
    order = [names.index(label) for label in labels] if sorted(names) == sorted(labels) else list(range(len(names)))
    try:
        is_sure = class_order(model_classes, config) == order
    except StreamGuardError:
        is_sure = False
    if not is_sure:
        pairs = ", ".join(f"{model_classes[output]} as {label}" for output, label in zip(order, labels, strict=True))
        message = f"this guard reads its model's {pairs}. If that is wrong, set model.classes and fit it again"
        warnings.warn(message, StreamGuardWarning, stacklevel=2)
    return order


def _shorten_evidence(constants: dict[str, Any]) -> None:
    """Format 3 stored a default of 20 s, for which an attacker could hold a command back."""
    if constants.get("evidence_s") == 20:
        del constants["evidence_s"]


def _add_sendable(config: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Format 3 did not keep which epochs of a check passed. Their scores show it: detectors, warm-up and the proof."""
    own, witness, reach = (arrays[f"{_SHEET}leads/{name}"] for name in ("own", "witness", "reach"))
    passes = arrays[_SHEET + "is_warm"] & (arrays[_SHEET + "p_values"] > config["policy"]["false_reject_budget"])
    leads = own
    if config["policy"]["guarantee"]:
        with np.errstate(invalid="ignore"):
            leads = np.where(witness > (reach - witness) / 2, witness, -np.inf)
    is_command = own > 0
    labels = config["epochs"]["classes"] or list(dict.fromkeys(config["epochs"]["markers"].values()))
    for idle in config["commands"]["idle"]:
        is_command[:, labels.index(idle)] = False
    arrays[_SHEET + "leads/sendable"] = np.where(passes[:, None] & is_command, leads, -np.inf)
