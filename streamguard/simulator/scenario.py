"""A recording with its attack and faults, ready to be played."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardWarning
from streamguard.evaluation.pairs import commands_by_intention, pair_up
from streamguard.evaluation.truth import Truth
from streamguard.recordings import Recording
from streamguard.simulator.faults import apply_fault, parse_fault
from streamguard.simulator.injection import AttackPlan, inject
from streamguard.simulator.replay import origin, replay
from streamguard.simulator.script import Script
from streamguard.simulator.takeover import TAKEOVERS, tamper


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
        if bundle and plan and plan.name in TAKEOVERS and injected.truth.attack:
            tamper(script, TAKEOVERS[plan.name], injected.truth.attack.spans, bundle.config.commands.start_markers)
        for fault in parsed:
            apply_fault(script, fault)
        used_for = bundle.learnt_from(recording) if bundle else None
        facts = {"faults": parsed, "used_for": used_for, "scenario": script.digest(injected.epoch_changes)}
        if plan and injected.truth.attack and not injected.truth.attack.spans:
            warnings.warn(
                f"nothing is attacked: --attack-from is {plan.from_s:g} s of {recording.duration_s:.0f} s, "
                f"--fraction {plan.fraction:g} and --epsilon {plan.epsilon:g}",
                StreamGuardWarning,
                stacklevel=2,
            )
        return cls(script, injected.truth.model_copy(update=facts), injected.epoch_changes)

    def compared(self, recording: Recording, bundle: Bundle, seed: int) -> "Scenario":
        """Its truth also says what the guard gives on the clean `recording`, with the same faults and seed."""
        if self.truth.attack is None:
            return self
        script = Script.of(recording)
        for fault in self.truth.faults:
            apply_fault(script, fault)
        with warnings.catch_warnings(action="ignore", category=StreamGuardWarning):
            decisions = list(replay(bundle, script, seed))
        pairs = pair_up(decisions, self.truth.model_copy(update={"origin": origin(script)}))
        return replace(self, truth=self.truth.beside(commands_by_intention(pairs, self.truth)))
