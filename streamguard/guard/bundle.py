"""Everything that a guard has learnt, as one safetensors file with a JSON manifest. Nothing in it is code."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from pydantic import ValidationError
from torch import Tensor

from streamguard.config import Config, StreamGuardError, limits, revised
from streamguard.config.errors import explain
from streamguard.config.files import AnyPath, write_atomically
from streamguard.config.loading import stored_config
from streamguard.config.registry import blamed_on
from streamguard.config.settings import CommandSettings
from streamguard.detectors.fusion import Fusion, Tail
from streamguard.detectors.panel import Panel
from streamguard.detectors.registry import DETECTORS, skipped_checks, usable
from streamguard.guard.odds import Odds
from streamguard.guard.provenance import Provenance
from streamguard.guard.scorecard import Scorecard
from streamguard.models.builtin import NETWORKS
from streamguard.models.classifier import Stored
from streamguard.models.loading import restore_classifier
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.soundness.head import Gauge
from streamguard.recordings import Array
from streamguard.witness.registry import DECODERS
from streamguard.witness.waveform import Waveform
from streamguard.witness.witness import Prover, Witness

BUNDLE_FORMAT = 3
"""Earlier formats lack the parts that are optional here, and open as they are."""
_KEY = "streamguard"


@dataclass(frozen=True, eq=False)
class Bundle:
    config: Config
    panel: Panel
    fusion: Fusion
    baseline: Baseline
    provenance: Provenance
    witness: Witness | None = None
    scorecard: Scorecard | None = None
    """From the trials that `fit` held out."""
    format: int = BUNDLE_FORMAT
    """Of the file that it was read from."""
    odds: Odds = field(default_factory=Odds)

    @property
    def amplitude_uv(self) -> Array:
        return self.baseline.amplitude_uv

    @property
    def least_unit_uv(self) -> float:
        """An epsilon of 1 on the channel where it is least, so that a figure in microvolts holds for all."""
        return self.baseline.least_unit_uv

    @property
    def rebuilt(self) -> list[str]:
        """The channels that it goes without."""
        repair, names = self.baseline.repair, self.config.signal.channels
        return [name for name, is_kept in zip(names, repair.is_kept, strict=True) if not is_kept] if repair else []

    def prover(self, sfreq: float) -> Prover | None:
        if self.witness is None and self.config.policy.guarantee:
            raise StreamGuardError(
                "policy.guarantee needs a witness, and this guard has none; fit it with that setting"
            )
        if self.witness and self.config.commands.flashes and not isinstance(self.witness.decoder, Waveform):
            raise StreamGuardError(
                f"a selection needs a waveform witness, and this guard's is {self.witness.decoder.name}; "
                'fit it with witness.kind = "waveform"'
            )
        return Prover(self.witness, self.baseline, sfreq) if self.witness else None

    @property
    def head_obstacle(self) -> str | None:
        """Why it cannot tell a living head from a bridged, empty or noisy headset, if it cannot."""
        if obstacle := Gauge.obstacle(self.config):
            return obstacle
        return (
            None
            if self.baseline.head
            else "it was calibrated by an earlier release; run `calibrate` to gain this check"
        )

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The checks that it cannot make, and why."""
        skipped = skipped_checks(self.config, self.panel.classifier)
        unfitted = set(self.config.detectors.weights) - set(self.panel.detectors) - set(skipped)
        skipped |= {
            name: "it was not fitted; run `fit` again" for name in sorted(unfitted) if not DETECTORS[name].rate_bound
        }
        if why := self.head_obstacle:
            skipped["living_head"] = why
        elif not self.baseline.head_span_s and self.baseline.roughness_uv is not None:
            skipped["unplugged"] = "in calibration these channels were too like an amplifier's noise to be told from it"
        return skipped

    @cached_property
    def drifting_tails(self) -> list[Tail]:
        return [tail for tail in self.fusion.tails if tail.detector in self.panel.signal_detectors]

    @cached_property
    def checksum(self) -> str:
        return _checksum(*self._contents())

    def with_hop(self, hop_s: float | None) -> "Bundle":
        """The same guard on sliding windows, or on cues."""
        return self.run_with(epochs={"hop_s": hop_s})

    @property
    def plugins(self) -> dict[str, str]:
        """The package and version of each plug-in that it needs."""
        found = {name: DETECTORS.package_of(name) for name in self.config.detectors.weights}
        if self.panel.classifier.kind == "builtin":
            found[self.config.model.architecture] = NETWORKS.package_of(self.config.model.architecture)
        return {name: package for name, package in found.items() if package}

    def on_cues(self) -> "Bundle":
        """The same guard with a command of its own for each cue's epoch, as scoring against cues needs."""
        return self.run_with(epochs={"hop_s": None}, commands=CommandSettings().model_dump())

    def child(self, **parts: Any) -> "Bundle":
        """A bundle made from this one, which it names as its parent."""
        return replace(self, format=BUNDLE_FORMAT, **parts).recording(parent=self.checksum)

    def recording(self, **facts: Any) -> "Bundle":
        """With these facts in its provenance."""
        return replace(self, provenance=self.provenance.model_copy(update=facts))

    def run_with(self, **sections: dict[str, Any]) -> "Bundle":
        """The same guard, under the same checksum, with settings that one run overrides."""
        return self._under_own_checksum(replace(self, config=revised(self.config, **sections)))

    def for_source(self, sfreq: float) -> "Bundle":
        """The same guard without the detectors whose thresholds do not carry over to a source at this rate."""
        kept = {name: one for name, one in self.panel.detectors.items() if not one.rate_bound}
        if math.isclose(sfreq, self.provenance.sfreq, rel_tol=0.01) or len(kept) in (0, len(self.panel.detectors)):
            return self
        fusion = Fusion(kept, self.config.detectors.weights, self.fusion.scores)
        return self._under_own_checksum(replace(self, panel=replace(self.panel, detectors=kept), fusion=fusion))

    def _under_own_checksum(self, variant: "Bundle") -> "Bundle":
        vars(variant)["checksum"] = self.checksum
        return variant

    def save(self, path: AnyPath) -> None:
        manifest, tensors = self._contents()
        header = {"format": BUNDLE_FORMAT, "checksum": _checksum(manifest, tensors), "manifest": manifest}
        content = safetensors.torch.save(tensors, {_KEY: json.dumps(header)})
        _check_size(len(content), Path(path))
        write_atomically(Path(path), content)

    @staticmethod
    def load(path: AnyPath) -> "Bundle":
        path = Path(path)
        if not path.is_file():
            raise StreamGuardError(f"bundle {path} does not exist; `streamguard fit` makes one")
        _check_size(path.stat().st_size, path)
        try:
            return _read(path)
        except StreamGuardError as error:
            raise StreamGuardError(f"bundle {path}: {error}") from error
        except ValidationError as error:
            raise StreamGuardError(f"bundle {path} has invalid settings: {explain(error)}") from error
        except Exception as error:  # Whatever a damaged file makes of the parsers, the answer is the same.
            cause = " ".join(str(error).split())[:200]
            raise StreamGuardError(f"{path} is not a StreamGuard bundle, or is damaged ({cause})") from error

    def _contents(self) -> tuple[str, dict[str, Tensor]]:
        model = self.panel.classifier.store()
        manifest = {
            "config": self.config.model_dump(mode="json"),
            "provenance": self.provenance.model_dump(mode="json"),
            "model": {"kind": self.panel.classifier.kind, "facts": model.facts},
            "odds": asdict(self.odds),
            "plugins": self.plugins,
        }
        tensors = {key: torch.tensor(value) for key, value in self.baseline.arrays().items()}
        if self.scorecard:
            tensors |= {f"scorecard/{key}": torch.tensor(value) for key, value in vars(self.scorecard).items()}
        if self.witness:
            manifest["witness"] = {
                "kind": self.witness.decoder.name,
                "epsilon": self.witness.epsilon,
                "frequencies_hz": self.witness.decoder.frequencies_hz,
            }
            tensors |= {f"witness/{key}": value for key, value in self.witness.weights.items()}
        tensors |= {f"model/{key}": value for key, value in model.tensors.items()}
        for name, detector in self.panel.detectors.items():
            tensors |= {f"detector/{name}/{key}": value for key, value in detector.state.items()}
            tensors[f"calibration/{name}"] = torch.tensor(self.fusion.scores[name])
        return json.dumps(manifest), {key: value.detach().contiguous().clone() for key, value in tensors.items()}


def _check_size(size: int, path: Path) -> None:
    if size > limits.MAX_BUNDLE_BYTES:
        raise StreamGuardError(f"bundle {path} has {size} bytes; the limit is {limits.MAX_BUNDLE_BYTES}")


def _checksum(manifest: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(manifest.encode())
    for key, value in sorted(tensors.items()):
        digest.update(f"{key} {value.dtype} {list(value.shape)}".encode())
        digest.update(value.flatten().view(torch.uint8).numpy().data)
    return f"sha256:{digest.hexdigest()}"


def _read(path: Path) -> Bundle:
    with safetensors.safe_open(path, "pt") as file:
        header: dict[str, Any] = json.loads(file.metadata()[_KEY])
        if header["format"] not in range(1, BUNDLE_FORMAT + 1):
            raise StreamGuardError(
                f"its format is {header['format']!r:.20} and the newest known is {BUNDLE_FORMAT}; upgrade StreamGuard"
            )
        # Copied out of the mapped file, which may be overwritten while a guard runs.
        tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
    if _checksum(header["manifest"], tensors) != header["checksum"]:
        raise StreamGuardError("its checksum does not match, so it is damaged or was edited; fit it again")

    def under(prefix: str) -> dict[str, Tensor]:
        return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

    manifest = json.loads(header["manifest"])
    config = stored_config(manifest["config"])
    for name, package in manifest.get("plugins", {}).items():
        if name not in DETECTORS and name not in NETWORKS:
            raise StreamGuardError(f"it needs the plug-in {name!r:.80} of {package!s:.80}; install that package")
    stored = Stored(manifest["model"]["facts"], under("model/"))
    with blamed_on(f"the model {config.model.architecture!r}"):
        classifier = restore_classifier(manifest["model"]["kind"], stored, config)
    # A model may allow more now than it did in the release that fitted it.
    kinds = {name: kind for name, kind in usable(config, classifier).items() if f"calibration/{name}" in tensors}
    detectors = {}
    for name, kind in kinds.items():
        with blamed_on(f"the detector {name!r}"):
            detectors[name] = kind(config, under(f"detector/{name}/"))
    panel = Panel(config, classifier, detectors)
    scores = {name: tensors[f"calibration/{name}"].numpy() for name in kinds}
    baseline = Baseline.of({key: value.numpy() for key, value in tensors.items() if not key.startswith("model/")})
    _check_shapes(config, panel, scores, baseline)
    fusion = Fusion(panel.detectors, config.detectors.weights, scores)
    witness, card = None, {key: value.numpy() for key, value in under("scorecard/").items()}
    if described := manifest.get("witness"):
        witness = Witness(
            DECODERS[described["kind"]](config, described["frequencies_hz"]), under("witness/"), described["epsilon"]
        )
    provenance = Provenance.model_validate(manifest["provenance"])
    scorecard, odds = Scorecard(**card) if card else None, Odds(**manifest.get("odds", {}))
    bundle = Bundle(config, panel, fusion, baseline, provenance, witness, scorecard, header["format"], odds)
    if (prove := bundle.prover(config.signal.rate_hz)) and not prove(np.ones(config.epoch_shape), 0, 1.0).radius >= 0:
        raise StreamGuardError("its witness gives no finite radius")
    # A later version may add settings with defaults; the file keeps the name that its logs know it by.
    vars(bundle)["checksum"] = header["checksum"]
    return bundle


def _check_shapes(config: Config, panel: Panel, scores: dict[str, Array], baseline: Baseline) -> None:
    if not baseline.fits(config.epoch_shape[0]):
        raise StreamGuardError("its channel amplitudes or other measures do not fit its channels")
    least = 1 / config.policy.false_reject_budget - 1
    if not all(one.ndim == 1 and len(one) >= least and np.isfinite(one).all() for one in scores.values()):
        raise StreamGuardError("its calibration scores are too few or not finite")
    probe = torch.randn(1, *config.epoch_shape, generator=torch.Generator().manual_seed(0))
    with blamed_on(f"the model {config.model.architecture!r}"):
        result = panel.score(probe, [(0,)])
    if result.logits.shape != (1, len(config.epochs.labels)):
        raise StreamGuardError("its model's outputs do not fit its classes")
