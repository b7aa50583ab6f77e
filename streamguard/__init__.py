"""StreamGuard: accept or reject each command of an EEG classifier.

Importing this package loads neither torch nor MNE; each function loads what it needs.
"""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from streamguard.config import Config, StreamGuardError, StreamGuardWarning, load_config
from streamguard.config.files import AnyPath
from streamguard_client import Decision, Status

if TYPE_CHECKING:
    from streamguard.bundle import Bundle
    from streamguard.bundle.provenance import Check
    from streamguard.guard.guard import Guard
    from streamguard.recordings import Event, Recording, read_recording
    from streamguard.rules.verdict import Verdict

__all__ = [
    "Bundle",
    "Check",
    "Config",
    "Decision",
    "Event",
    "Guard",
    "Recording",
    "Status",
    "StreamGuardError",
    "StreamGuardWarning",
    "Verdict",
    "calibrate",
    "fit",
    "load",
    "load_config",
    "read_recording",
    "tune",
    "verified",
    "verify",
]
_HOMES = {
    "Bundle": "bundle",
    "Check": "bundle.provenance",
    "Guard": "guard.guard",
    "Verdict": "rules.verdict",
    "Event": "recordings",
    "Recording": "recordings",
    "read_recording": "recordings",
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return importlib.import_module("streamguard.models")
    if name in _HOMES:
        return getattr(importlib.import_module(f"streamguard.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'streamguard' has no attribute {name!r}")


def load(
    bundle: Bundle | AnyPath,
    channels: Sequence[str] | None = None,
    sfreq: float | None = None,
    unit: str = "uV",
    seed: int | None = None,
    *,
    hop_s: float | None = None,
    key: bytes | None = None,
    check_hours: float = 12,
    ignore_no_go: bool = False,
) -> Guard:
    """A guard for a source with these channels, rate and unit; by default, the fitted ones.

    Dropout's seed is secret and fresh unless given. With `hop_s` it judges sliding windows instead of cues. With a
    `key` it hears only markers that are sealed with it from now on. As under `run`, it gives no command after a no-go
    unless told to ignore that, and a stated rate's check lasts `check_hours`.
    """
    from streamguard.guard.check_status import CheckRules
    from streamguard.guard.guard import Guard

    bundle, check_rules = _bundle(bundle), CheckRules(heeds_no_go=not ignore_no_go, check_hours=check_hours)
    return Guard(
        bundle.with_hop(hop_s),
        channels,
        sfreq,
        unit,
        seed,
        key=key,
        check_rules=check_rules,
    )


def fit(
    config: Config | AnyPath,
    recordings: Sequence[Recording | AnyPath],
    *,
    model: object = None,
    robust: bool | None = None,
    seed: int = 0,
) -> Bundle:
    """Make a guard. `model` is a built-in network's name, or your own trained model as an object or a file."""
    from streamguard.fitting import fit as fitting

    config, own = fitting.with_model(config if isinstance(config, Config) else load_config(config), model, robust)
    return fitting.fit(config, _recordings(recordings, config), own, seed)


def calibrate(
    bundle: Bundle | AnyPath,
    recordings: Sequence[Recording | AnyPath],
    *,
    seed: int = 0,
    adapt: bool = False,
    without: Sequence[str] = (),
) -> Bundle:
    """A copy of the bundle with its thresholds set on one user's clean recordings, which need no labels.

    `adapt` also fits a built-in model and the witness to their cues. `without` names channels to rebuild.
    """
    from streamguard.fitting import calibration

    bundle = _bundle(bundle)
    return calibration.calibrate(
        bundle,
        _recordings(recordings, bundle.config, without),
        seed,
        adapt=adapt,
        without=[without] if isinstance(without, str) else without,
    )


def verify(bundle: Bundle | AnyPath, recordings: Sequence[Recording | AnyPath]) -> Check:
    """Whether the decoder works on these cued recordings: the result's `verdict` is `go`, `no_go` or `too_few`."""
    from streamguard.checking import verifying

    bundle = _bundle(bundle)
    return verifying.verify(bundle, _recordings(recordings, bundle.config, bundle.rebuilt)).check


def verified(bundle: Bundle | AnyPath, recordings: Sequence[Recording | AnyPath], *, mend: bool = False) -> Bundle:
    """A copy of the bundle with the check in it, as `last_check`, and with the threshold of its stated rates.

    With `mend`, a failure that calibrating can cure is cured on half of the cues, and the check is of the rest.
    """
    from streamguard.checking import verifying

    bundle = _bundle(bundle)
    loaded = _recordings(recordings, bundle.config, bundle.rebuilt)
    if not mend:
        return verifying.verify(bundle, loaded).bundle
    from streamguard.fitting import mending

    return mending.verify_and_mend(bundle, loaded).bundle


def tune(bundle: Bundle | AnyPath, settings: Mapping[str, Any]) -> Bundle:
    """A copy of the bundle with other policy settings, such as `{"policy.guarantee": 0.1}`. Nothing is retrained."""
    from streamguard.fitting import tuning

    return tuning.tune(_bundle(bundle), settings)


def _bundle(source: Bundle | AnyPath) -> Bundle:
    from streamguard.bundle import Bundle

    return source if isinstance(source, Bundle) else Bundle.load(source)


def _recordings(sources: Sequence[Recording | AnyPath], config: Config, unread: Sequence[str] = ()) -> list[Recording]:
    from streamguard.recordings.reading import recordings_for

    return recordings_for(config, sources, unread)
