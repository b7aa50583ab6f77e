"""A recording with its attack and faults, ready to be played."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamguard.guard.bundle import Bundle
from streamguard.recordings import Array, Recording
from streamguard.simulator.faults import apply_fault, parse_fault
from streamguard.simulator.injection import AttackPlan, inject
from streamguard.simulator.script import Script
from streamguard.simulator.truth import Truth


@dataclass(frozen=True)
class Scenario:
    script: Script
    truth: Truth
    epoch_changes: dict[int, Array]

    @classmethod
    def of(
        cls, recording: Recording, bundle: Bundle | None, plan: AttackPlan | None, faults: Sequence[str] = ()
    ) -> "Scenario":
        parsed = [parse_fault(text, recording.duration_s) for text in faults]
        injected = inject(recording, bundle, plan)
        script = Script.of(injected.recording)
        for fault in parsed:
            apply_fault(script, fault)
        used_for = bundle.provenance.use_of(recording.fingerprint()) if bundle else None
        return cls(
            script, injected.truth.model_copy(update={"faults": parsed, "used_for": used_for}), injected.epoch_changes
        )
