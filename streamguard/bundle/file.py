"""A bundle on disk: one safetensors file with a JSON manifest. Nothing in it is code."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from streamguard.arrays import Array, as_array, bfloat16
from streamguard.bundle.contents import BUNDLE_FORMAT, Contents
from streamguard.bundle.odds import Odds
from streamguard.bundle.provenance import Provenance
from streamguard.bundle.scorecard import Scorecard
from streamguard.bundle.seen_eeg import SeenEeg
from streamguard.bundle.stored_check import StoredCheck, flattened, rebuilt
from streamguard.config import Config, StreamGuardError, limits
from streamguard.config.files import write_atomically
from streamguard.config.registry import blamed_on, package_offering
from streamguard.detectors.fusion import Fusion
from streamguard.detectors.panel import Panel
from streamguard.detectors.registry import usable
from streamguard.migration import migrate_bundle
from streamguard.models.classifier import Classifier, Stored
from streamguard.preprocessing.baseline import Baseline
from streamguard.witness.registry import DECODERS
from streamguard.witness.witness import Witness

_KEY = "streamguard"
Arrays = dict[str, Array]


def write(contents: Contents, path: Path) -> None:
    manifest, arrays = _packed(contents)
    header = {"format": BUNDLE_FORMAT, "checksum": _checksum(manifest, arrays), "manifest": manifest}
    content = safetensors.numpy.save(arrays, {_KEY: json.dumps(header)})
    _check_size(len(content), path)
    write_atomically(path, content)


def read(path: Path) -> Contents:
    _check_size(path.stat().st_size, path)
    with safetensors.safe_open(path, "np") as file:
        header: dict[str, Any] = json.loads(file.metadata()[_KEY])
        if header["format"] not in range(1, BUNDLE_FORMAT + 1):
            raise StreamGuardError(
                f"its format is {header['format']!r:.20} and the newest known is {BUNDLE_FORMAT}; upgrade StreamGuard"
            )
        keys = file.keys()
        if any(file.get_slice(key).get_dtype() == "BF16" for key in keys):
            bfloat16()
        # Copied out of the mapped file, which may be overwritten while a guard runs.
        arrays = {key: np.array(file.get_tensor(key)) for key in keys}
    if _checksum(header["manifest"], arrays) != header["checksum"]:
        raise StreamGuardError("its checksum does not match, so it is damaged or was edited; fit it again")
    return _unpacked(header, arrays)


def checksum_of(contents: Contents) -> str:
    return _checksum(*_packed(contents))


def basis_of(contents: Contents) -> bytes:
    """A digest of all that a check's scores depend on: everything but the stated rates, names and history.

    Settings at their defaults are left out, so that a release which adds one voids no check.
    """
    _, arrays = _packed(replace(contents, stored_check=None, scorecard=None, seen_eeg=SeenEeg()))
    unread: dict[str, Any] = {"name": True, "policy": {"risk", "false_per_hour", "alarm_hold"}}
    settings = contents.config.model_dump(mode="json", exclude_defaults=True, exclude=unread)
    facts = [
        {key: one for key, one in settings.items() if one},
        asdict(contents.odds),
        contents.panel.classifier.store().facts,
    ]
    return _checksum(json.dumps(facts), arrays).encode()


def _checksum(manifest: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(manifest.encode())
    for key, value in sorted(arrays.items()):
        # The format has torch's names for the types.
        digest.update(f"{key} torch.{value.dtype.name} {list(value.shape)}".encode())
        digest.update(value.tobytes())
    return f"sha256:{digest.hexdigest()}"


def _check_size(size: int, path: Path) -> None:
    if size > limits.MAX_BUNDLE_BYTES:
        raise StreamGuardError(f"{path} has {size} bytes; the limit is {limits.MAX_BUNDLE_BYTES}")


def _packed(contents: Contents) -> tuple[str, Arrays]:
    panel, witness = contents.panel, contents.witness
    model = panel.classifier.store()
    manifest = {
        "config": contents.config.model_dump(mode="json"),
        "provenance": contents.provenance.model_dump(mode="json"),
        "model": {"kind": panel.classifier.kind, "facts": model.facts},
        "odds": asdict(contents.odds),
        "plugins": contents.plugins,
    }
    arrays = contents.baseline.arrays() | _prefixed("model/", model.arrays)
    if contents.scorecard:
        arrays |= _prefixed("scorecard/", vars(contents.scorecard))
    if contents.stored_check:
        arrays |= flattened(contents.stored_check, "check")
    if len(contents.seen_eeg.landmarks):
        arrays |= _prefixed("met/", vars(contents.seen_eeg))
    if witness:
        decoder = witness.decoder
        manifest["witness"] = {
            "kind": decoder.name,
            "epsilon": witness.epsilon,
            "frequencies_hz": decoder.frequencies_hz,
        }
        arrays |= _prefixed("witness/", witness.weights)
    for name, detector in panel.detectors.items():
        arrays |= _prefixed(f"detector/{name}/", detector.state)
        arrays[f"calibration/{name}"] = contents.fusion.scores[name]
    return json.dumps(manifest), {key: np.asarray(as_array(value), order="C") for key, value in arrays.items()}


def _unpacked(header: dict[str, Any], arrays: Arrays) -> Contents:
    manifest = json.loads(header["manifest"])
    config = migrate_bundle(header["format"], manifest, arrays)
    for name, package in manifest["plugins"].items():
        if not (package_offering("detector", name) or package_offering("network", name)):
            raise StreamGuardError(f"it needs the plug-in {name!r:.80} of {package!s:.80}; install that package")
    panel = _panel(config, manifest["model"], arrays)
    witness = None
    if described := manifest.get("witness"):
        decoder = DECODERS[described["kind"]](config, described["frequencies_hz"])
        witness = Witness(decoder, _under("witness/", arrays), described["epsilon"])
    scorecard = _under("scorecard/", arrays)
    return Contents(
        config=config,
        panel=panel,
        fusion=Fusion(panel.detectors, config.detectors.weights, _under("calibration/", arrays)),
        baseline=Baseline.of(arrays),
        provenance=Provenance.model_validate(manifest["provenance"]),
        witness=witness,
        scorecard=Scorecard(**scorecard) if scorecard else None,
        format=header["format"],
        odds=Odds(**manifest["odds"]),
        stored_check=rebuilt(StoredCheck, "check", arrays) if "check/basis" in arrays else None,
        seen_eeg=SeenEeg(**_under("met/", arrays)),
        known_as=header["checksum"],
    )


def _panel(config: Config, model: dict[str, Any], arrays: Arrays) -> Panel:
    with blamed_on(f"the model {config.model.architecture!r}"):
        classifier = Classifier.named(model["kind"]).restore(Stored(model["facts"], _under("model/", arrays)), config)
    detectors = {}
    for name, kind in usable(config, classifier).items():
        # A model may allow more now than it did in the release that fitted it.
        if f"calibration/{name}" in arrays:
            with blamed_on(f"the detector {name!r}"):
                detectors[name] = kind.restored(config, _under(f"detector/{name}/", arrays))
    return Panel(config, classifier, detectors)


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + key: value for key, value in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {key.removeprefix(prefix): value for key, value in arrays.items() if key.startswith(prefix)}
