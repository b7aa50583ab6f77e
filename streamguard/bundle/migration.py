"""From the contents of an older bundle to today's format."""

from typing import Any

import numpy as np

from streamguard.arrays import Array

_SHEET = "check/scoresheet/"


def migrate(version: int, manifest: dict[str, Any], arrays: dict[str, Array]) -> None:
    """In place. What a format merely lacks takes its default."""
    if version == 3:
        _shorten_evidence(manifest["config"].get("constants", {}))
        if _SHEET + "starts" in arrays:
            _add_sendable(manifest["config"], arrays)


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
