"""Everything that a guard has learnt."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from streamguard.arrays import Array
from streamguard.bundle.odds import Odds
from streamguard.bundle.provenance import Check, Provenance
from streamguard.bundle.scorecard import Scorecard
from streamguard.bundle.seen_eeg import SeenEeg
from streamguard.bundle.stored_check import StoredCheck
from streamguard.config import Config, StreamGuardError
from streamguard.config.registry import package_offering
from streamguard.detectors.fusion import Fusion, Tail
from streamguard.detectors.panel import Panel
from streamguard.detectors.registry import DETECTORS, skipped_checks
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.soundness.head import Gauge
from streamguard.recordings import Recording
from streamguard.witness.witness import Prover, Witness

BUNDLE_FORMAT = 4


@dataclass(frozen=True, eq=False)
class Contents:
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
    stored_check: StoredCheck | None = None
    seen_eeg: SeenEeg = field(default_factory=SeenEeg)
    known_as: str | None = None
    """The checksum by which logs know it, where that is not the checksum of these very parts.

    A file keeps its own though a later release adds settings, and so does a guard whose settings one run overrides.
    """

    @property
    def amplitude_uv(self) -> Array:
        return self.baseline.amplitude_uv

    @property
    def least_unit_uv(self) -> float:
        """An epsilon of 1 on the channel where it is least, so that a figure in microvolts holds for all."""
        return self.baseline.least_unit_uv

    @property
    def last_check(self) -> Check | None:
        return self.provenance.last_check

    @property
    def rebuilt(self) -> list[str]:
        """The channels that it goes without."""
        if self.baseline.repair is None:
            return []
        channels = zip(self.config.signal.channels, self.baseline.repair.is_kept, strict=True)
        return [name for name, is_kept in channels if not is_kept]

    @property
    def plugins(self) -> dict[str, str]:
        """The package and version of each plug-in that it needs."""
        found = {name: DETECTORS.package_of(name) for name in self.config.detectors.weights}
        classifier, architecture = self.panel.classifier, self.config.model.architecture
        if classifier.kind == "builtin" and classifier.needs_torch:
            found[architecture] = package_offering("network", architecture)
        return {name: package for name, package in found.items() if package}

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The checks that it cannot make, and why."""
        skipped = skipped_checks(self.config, self.panel.classifier)
        unfitted = set(self.config.detectors.weights) - set(self.panel.detectors) - set(skipped)
        for name in sorted(unfitted):
            if not DETECTORS[name].rate_bound:
                skipped[name] = "it was not fitted; run `fit` again"
        if obstacle := Gauge.obstacle(self.config):
            skipped["living_head"] = obstacle
        elif self.baseline.head is None:
            skipped["living_head"] = "its calibration holds no measure of the head; run `calibrate` to gain this check"
        elif not self.baseline.head_span_s and self.baseline.roughness_uv is not None:
            skipped["unplugged"] = "in calibration these channels were too like an amplifier's noise to be told from it"
        return skipped

    @cached_property
    def drifting_tails(self) -> list[Tail]:
        return [tail for tail in self.fusion.tails if tail.detector in self.panel.signal_detectors]

    def learnt_from(self, recording: Recording) -> Literal["fitted", "calibrated"] | None:
        """What it has learnt from any of a recording's EEG. Mending counts as calibrating."""
        use = self.provenance.use_of(recording.fingerprint()) or self.seen_eeg.use_of(self.config, recording)
        return None if use == "checked" else use

    def prover(self, sfreq: float) -> Prover | None:
        if self.witness is None and self.config.policy.guarantee:
            raise StreamGuardError(
                "policy.guarantee needs a witness, and this guard has none; fit it with that setting"
            )
        return Prover(self.witness, self.baseline, sfreq) if self.witness else None
