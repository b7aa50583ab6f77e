"""`streamguard inspect`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamguard.cli import options
from streamguard.cli.output import show_rows
from streamguard.config import kinds

if TYPE_CHECKING:
    from streamguard.bundle import Bundle

_MOST_GAPS = 12


def inspect(
    *,
    path: Annotated[Path, typer.Argument(help="A recording or a bundle.")],
    as_json: options.Json = False,
    source: options.Files,
) -> None:
    """Describe a recording or a bundle."""
    extras: dict[str, Any] = {}
    if path.suffix == ".sg" or (path.is_file() and kinds.kind_of(path) == kinds.BUNDLE):
        bundle = options.load_bundle(path, None)
        facts, check = _bundle(bundle), bundle.provenance.last_check
        extras = {"last_check": check.summary if check else "none"}
    else:
        facts, extras = _recording(path, source)
    if as_json:
        print(json.dumps(facts))
    else:
        show_rows((key, _text(value)) for key, value in (facts | extras).items())


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {one}" for key, one in value.items()) or "none"
    return (", ".join(map(str, value)) or "none") if isinstance(value, list | tuple) else str(value)


def _recording(path: Path, source: options.Files) -> tuple[dict[str, Any], dict[str, Any]]:
    import numpy as np

    from streamguard.preprocessing.path.standardiser import robust_sd

    (recording,) = source.read([path])
    times = recording.times().tolist()
    facts = {
        "channels": list(recording.channels),
        "sfreq": recording.sfreq,
        "n_samples": len(recording.samples),
        "events": recording.event_counts(),
        "flash_codes": sorted(
            {event.code for event in recording.events if event.code}, key=lambda code: (len(code), code)
        ),
        "events_from": recording.events_from,
        "left_out": dict(recording.left_out),
        "gaps": [{"at_s": round(times[at] - lost_s, 3), "lost_s": round(lost_s, 3)} for at, lost_s in recording.gaps],
    }
    whole = recording.samples[np.isfinite(recording.samples).all(axis=1)]
    gaps = [f"{lost_s:.3g} s at {times[at] - lost_s:.2f} s" for at, lost_s in recording.gaps]
    return facts, {
        "duration_s": f"{recording.duration_s:.1f}",
        "robust_sd_uv": [f"{spread:.4g}" for spread in robust_sd(whole)] if len(whole) else "n/a",
        "gaps": gaps if len(gaps) <= _MOST_GAPS else [*gaps[:_MOST_GAPS], f"{len(gaps)} in all"],
        "non_finite_samples": len(recording.samples) - len(whole),
    }


def _bundle(bundle: "Bundle") -> dict[str, Any]:
    from streamguard.guard.check_status import threshold_of

    config, kind = bundle.config, bundle.panel.classifier.kind
    return {
        "format": bundle.format,
        "checksum": bundle.checksum,
        "name": config.name,
        "model": config.model.architecture if kind == "builtin" else kind,
        "robust": config.training.robust,
        "channels": config.signal.channels,
        "sfreq": bundle.provenance.sfreq,
        "band_hz": config.signal.band_hz,
        "epoch_shape": config.epoch_shape,
        "classes": config.epochs.labels,
        "markers": config.epochs.markers,
        "hop_s": config.epochs.hop_s,
        "commands": config.choices,
        "command_rule": config.commands.model_dump(mode="json", exclude_defaults=True, exclude={"flashes"}),
        "flashes": list(config.commands.flashes),
        "detectors": list(bundle.panel.detectors),
        "plugins": bundle.plugins,
        "skipped": bundle.skipped,
        "false_reject_budget": config.policy.false_reject_budget,
        "guarantee": config.policy.guarantee,
        "guarantee_uv": round(config.policy.guarantee * bundle.least_unit_uv, 6) if bundle.witness else None,
        "risk": config.policy.risk,
        "false_per_hour": config.policy.false_per_hour,
        "secret": config.commands.secret,
        "threshold": threshold_of(bundle),
        "witness": bundle.witness.decoder.name if bundle.witness else None,
        "calibration_s": round(bundle.provenance.calibration_s, 1),
        "rebuilt": bundle.rebuilt,
        "data": bundle.provenance.data,
        **bundle.provenance.model_dump(
            mode="json", include={"fitted", "calibrated", "parent", "adapted", "last_check"}
        ),
    }
