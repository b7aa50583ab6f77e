"""The guard's accept rule as differentiable constraints: what a knowing attacker must satisfy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import Array, like
from streamguard.bundle import Bundle
from streamguard.guard.check_status import threshold_of
from streamguard.guard.drift import Drift
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.recordings import Recording
from streamguard.witness.witness import Prover
from streamguard_client.decision import needed_radius

_CUSHION = 0.02
_DROPOUT_CUSHION = 0.15
"""The guard's dropout seed is secret, so the attacker keeps further from the limits that depend on it."""


@dataclass(frozen=True)
class Gate:
    bundle: Bundle
    shifts: dict[str, Tensor]
    """(trials, epochs a trial) for each drifting tail."""
    prover: Prover | None
    """None where the guard asks for no proof."""

    @classmethod
    def through(cls, bundle: Bundle, recording: Recording) -> "Callable[[Array], Gate]":
        """Gives gates with the thresholds that a guard would have reached on `recording` at some epochs' starts.

        Ask in order of time.
        """
        drift, judging = Drift(bundle), bundle.for_source(recording.sfreq)
        history = prepare(recording, bundle.config, bundle.baseline).history if bundle.drifting_tails else None
        prover = bundle.prover(recording.sfreq) if bundle.config.policy.guarantee else None

        def at(starts: Array) -> Gate:
            shifts = {tail.key: torch.zeros(starts.shape, dtype=torch.float64) for tail in bundle.drifting_tails}
            if history:
                for place, start in sorted(np.ndenumerate(starts), key=lambda entry: entry[1]):
                    drift.observe(history, until=start)
                    for key, shift in (drift.shifts(start) or {}).items():
                        shifts[key][place] = shift
            return cls(judging, shifts, prover)

        return at

    def __getitem__(self, rows: Tensor) -> Self:
        return replace(self, shifts={name: values[rows] for name, values in self.shifts.items()})

    @property
    def _threshold(self) -> float:
        return self.bundle.fusion.threshold(self.bundle.config.policy.false_reject_budget)

    @property
    def least_lead(self) -> float:
        """The gap between the top two logits that the guard asks for."""
        tails = [tail for tail in self.bundle.fusion.tails if self.bundle.panel.detectors[tail.detector].is_lead]
        margin = max((tail.score_at(tail.limit(self._threshold)) for tail in tails), default=0.0)
        return 1e-3 + max(margin, 0.0 if self.prover else self._stated_lead)

    @property
    def _stated_lead(self) -> float:
        """What a stated rate asks of each single epoch."""
        config = self.bundle.config
        return paradigm_of(config).rule(config, least_lead=threshold_of(self.bundle)).demands.least_lead or 0.0

    def proof_room(self, filtered: Tensor, targets: Tensor) -> Tensor:
        """(trials, epochs): at least zero where the witness proves the target, in quarters of the guarantee."""
        assert self.prover is not None
        guarantee, labels = self.bundle.config.policy.guarantee, targets.repeat_interleave(filtered.shape[1])
        room = _room(
            self.prover,
            filtered.flatten(0, 1),
            labels,
            (1 + _CUSHION) * needed_radius(guarantee),
            (1 + _CUSHION) * self._stated_lead,
        )
        return 4 * room.view(filtered.shape[:2]) / guarantee

    def slack(self, epochs: Tensor, random: torch.Generator) -> tuple[Tensor, Tensor]:
        """Logits, and (trials, epochs, tails): the room under each limit in SDs, with fresh dropout masks."""
        draw = int(torch.randint(1 << 62, (), generator=random))
        flat = epochs.flatten(0, 1)
        scored = self.bundle.panel.score(flat, [(draw, row) for row in range(len(flat))])
        rooms = [torch.ones(epochs.shape[:2], dtype=torch.float64)]
        for tail in self.bundle.fusion.tails:
            detector = self.bundle.panel.detectors[tail.detector]
            if not detector.is_lead:
                score = scored.by_detector[tail.detector].double().view(epochs.shape[:2])
                measure = tail.measure(score, self.shifts.get(tail.key, 0.0))
                cushion = _DROPOUT_CUSHION if "dropout" in detector.needs else _CUSHION
                rooms.append((tail.limit(self._threshold) - measure) / tail.spread - cushion)
        return scored.logits.unflatten(0, epochs.shape[:2]), torch.stack(rooms, dim=2).float()


def _room(prover: Prover, filtered: Tensor, labels: Tensor, radius: float, least_lead: float) -> Tensor:
    """How far each epoch is beyond proving its label by `radius` and leading by `least_lead`, in epsilon."""
    decoder, baseline = prover.witness.decoder, prover.baseline
    weights = {name: like(one, filtered) for name, one in prover.witness.weights.items()}
    projections = decoder.project(filtered / like(baseline.amplitude_uv[:, None], filtered))
    logits = decoder.logits(weights, projections)
    sway = prover.bound.sway(prover.bound.terms(weights, like(baseline.budgets, filtered)), projections, labels, 0)
    is_own = torch.nn.functional.one_hot(labels, logits.shape[1]).bool()
    rooms = (logits.gather(1, labels[:, None]) - logits - sway.at(radius).clamp_min(least_lead)) / (
        sway.linear.detach() + is_own + 1e-12
    )
    return torch.amin(rooms.masked_fill(is_own, torch.inf), 1)
