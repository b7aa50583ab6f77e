"""Changing the settings of a fitted guard that nothing in it was learnt under."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from streamguard.attacks.registry import ATTACKS
from streamguard.bundle import Bundle
from streamguard.bundle.provenance import CommandTally
from streamguard.checking.estimates import estimate
from streamguard.checking.verdicts import on_rates
from streamguard.config import Config, StreamGuardError
from streamguard.config.loading import dotted, with_keys
from streamguard.detectors.fusion import Fusion
from streamguard.paradigms.registry import paradigm_of

_FREE = (
    "name",
    "source",
    "policy",
    "commands",
    "quality",
    "epochs.hop_s",
    "epochs.cue_gap_s",
    "epochs.markers",
    "epochs.marker_pattern",
    "epochs.delay_s",
    "signal.settle_s",
    "detectors.weights",
)


def tune(bundle: Bundle, settings: Mapping[str, Any]) -> Bundle:
    """`settings` has dotted keys. None gives a key its default, and a table for a section is merged into it."""
    old = bundle.config
    config = with_keys(old, settings)
    for key in dotted(settings):
        if not any(
            f"{key}.".startswith(f"{free}.") for free in (*_FREE, *(f"plugins.{name}" for name in ATTACKS.offered))
        ):
            raise _needs_fit(key, "the model or the detectors were learnt under it")
    if config.epochs.labels != old.epochs.labels:
        raise _needs_fit("epochs.markers", f"the model's classes are {', '.join(old.epochs.labels)}, in that order")
    if added := [name for name in config.detectors.weights if name not in old.detectors.weights]:
        raise _needs_fit("detectors.weights", f"{added[0]} has not been fitted")
    if config.policy.guarantee and bundle.witness is None:
        raise _needs_fit("policy.guarantee", "this guard was fitted without one, so it has no witness")
    detectors = {name: one for name, one in bundle.panel.detectors.items() if name in config.detectors.weights}
    if not detectors:
        raise StreamGuardError("detectors.weights leaves no detector that can run")
    _check_budget(config, bundle.fusion.n_windows)
    fusion = Fusion(detectors, config.detectors.weights, {name: bundle.fusion.scores[name] for name in detectors})
    panel = replace(bundle.panel, detectors=detectors)
    tuned = bundle.child(config=config, panel=panel, fusion=fusion)
    paradigm_of(config).check_witness(tuned.witness)
    return _judged_anew(tuned)


def _judged_anew(bundle: Bundle) -> Bundle:
    """Other rates are judged from the stored check. But no setting makes a no-go, or clears one."""
    last, stored, config = bundle.last_check, bundle.stored_check, bundle.config
    if not (last and last.rates and last.commands) or last.verdict == "no_go":
        return bundle
    is_same = (last.rates.risk, last.rates.false_per_hour) == (config.policy.risk, config.policy.false_per_hour)
    if is_same or not (config.needs_check and stored and stored.is_of(bundle.basis)):
        return bundle
    found = estimate(stored.scoresheet, config) or CommandTally.of(*np.zeros((2, last.commands.attempts)))
    tally = found.model_copy(update={"rest_minutes": last.commands.rest_minutes})
    judged = on_rates(config, stored, tally)
    verdict = "go" if judged.outcome.verdict == "go" else "too_few"
    facts = {"verdict": verdict, "why": judged.outcome.why, "commands": tally, "rates": judged.rates}
    return bundle.recording(last_check=last.model_copy(update=facts))


def _check_budget(config: Config, n_windows: int) -> None:
    if n_windows < (needed := math.ceil(1 / config.policy.false_reject_budget - 1e-9)):
        raise StreamGuardError(
            f"a false-reject budget of {config.policy.false_reject_budget:g} needs {needed} calibration windows, and "
            f"this guard has {n_windows}; run `streamguard calibrate` on more data first"
        )


def _needs_fit(key: str, why: str) -> StreamGuardError:
    return StreamGuardError(f"{key} needs a new fit: {why}. Set it in the config, and run `streamguard fit`")
