"""A trained decoder, and the radius that it proves for an epoch: docs/proof.md, steps 5 and 6."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.path.bandpass import FORGOTTEN
from streamguard.preprocessing.soundness.screen import LARGEST_UV
from streamguard.recordings import Array
from streamguard.witness.decoder import Bound, Decoder, as_tensor
from streamguard.witness.path import Path
from streamguard.witness.waveform import Waveform
from streamguard_client.decision import Proof

_ROUNDING = 2.0**-23
"""Of an epoch's peak: half for storing filtered samples in 32 bits, and half for the 64-bit sums around that."""
_FORGOTTEN_UV = 16 * LARGEST_UV * FORGOTTEN
"""What the signal before the filter's memory can still add, whatever restarts it caused."""


@dataclass(frozen=True, eq=False)
class Witness:
    decoder: Decoder
    weights: dict[str, Tensor]
    epsilon: float = 0.0
    """The size that it was trained for."""
    _bounds: dict[tuple[float, bool], Bound] = field(default_factory=dict, init=False)

    def equals(self, other: "Witness | None") -> bool:
        return other is not None and torch.equal(self.weights["head"], other.weights["head"])

    def bound(self, sfreq: float, in_torch: bool) -> Bound:
        if (sfreq, in_torch) not in self._bounds:
            path = Path(self.decoder.config, sfreq)
            self._bounds[sfreq, in_torch] = self.decoder.bound(path, as_tensor if in_torch else np.asarray)
        return self._bounds[sfreq, in_torch]


@dataclass(frozen=True)
class Reading:
    projections: Array
    logits: Array
    doubt: float
    """The most that rounding can have moved a lead."""


@dataclass(frozen=True)
class Template:
    """A linear lead's weights on what an attacker controls."""

    weights: Array
    """(raw samples, electrodes), for an epsilon of 1. They begin a fixed number of samples before the epoch."""
    leak: float
    """The most that all older samples add."""
    size: float
    """The L1 norm of both."""

    @classmethod
    def of(cls, weights: Array, n_waves: int) -> "Template":
        """From (electrodes, inputs), as `Path.back` orders them."""
        return cls(weights[:, :-n_waves].T.copy(), np.abs(weights[:, -n_waves:]).sum(), np.abs(weights).sum())


class Prover:
    """A witness for one user's baseline and one source's rate. It never changes."""

    def __init__(self, witness: Witness, baseline: Baseline, sfreq: float) -> None:
        self._witness, self._decoder, self._sfreq = witness, witness.decoder, sfreq
        self._weights = {name: one.double().numpy() for name, one in witness.weights.items()}
        self._scale, self._budgets = 1 / baseline.amplitude_uv[:, None], baseline.budgets
        self._least_unit_uv = baseline.least_unit_uv
        self._sway = witness.bound(sfreq, in_torch=False)(self._weights, self._budgets)
        self._waves = np.ascontiguousarray(self._decoder.waves.T)
        self._step = 2 * float(self._budgets.diagonal().max())
        """The most that an epsilon of 1 changes a step between raw samples, in robust SDs."""
        self._gain = self._decoder.gain(self._weights)
        self._forgotten = _FORGOTTEN_UV * float(self._scale.max())

    def read(self, filtered: Array) -> Reading:
        """`filtered` is (channels, times) in microvolts."""
        scaled = filtered * self._scale
        projections = (scaled @ self._waves)[None]
        doubt = self._gain * (_ROUNDING * np.abs(scaled).max() + self._forgotten)
        return Reading(projections, self._decoder.logits(self._weights, projections)[0], doubt)

    def __call__(self, filtered: Array, index: int, clearance_sd: float) -> Proof:
        """`index` and `clearance_sd` are its window's."""
        reading = self.read(filtered)
        logits, leader = reading.logits, reading.logits.argmax(0, keepdims=True)
        sway, rivals = self._sway(reading.projections, leader, index), np.arange(len(logits)) != leader
        leads = np.maximum(logits[leader] - logits - reading.doubt, 0)
        # The positive root of lead = linear * r + quadratic * r**2, in the form that holds when quadratic is 0.
        roots = 2 * leads / (sway.linear + np.sqrt(sway.linear**2 + 4 * sway.quadratic * leads) + 1e-300)
        return self.proof(float(roots[0, rivals].min()), clearance_sd, self._decoder.config.epochs.labels[leader[0]])

    def clear_of_restarts(self, clearance_sd: float) -> float:
        """The epsilon within which the filter restarts at the same samples."""
        return clearance_sd / self._step

    def proof(self, radius: float, clearance_sd: float, label: str) -> Proof:
        radius = min(radius, self.clear_of_restarts(clearance_sd))
        return Proof(radius, radius * self._least_unit_uv, label)

    def template(self, target: int, index: int) -> Template:
        """Of one of two classes' lead over the other, in the epoch whose first sample is `index`."""
        templates = self._templates[target]
        return templates[index % len(templates)]

    @cached_property
    def _templates(self) -> list[list[Template]]:
        assert isinstance(self._decoder, Waveform)
        path, count = Path(self._decoder.config, self._sfreq), len(self._decoder.waves)
        leads = self._decoder.leads(self._weights, self._budgets)
        by_phase = [leads @ path.back(self._decoder.waves, phase) for phase in range(path.n_phases)]
        return [[Template.of(one[target, 1 - target], count) for one in by_phase] for target in (0, 1)]

    def room(self, filtered: Tensor, labels: Tensor, radius: float) -> Tensor:
        """For an attacker, differentiably: how far each epoch is beyond proving its label by `radius`, in epsilon."""
        weights, projections = self._witness.weights, self._decoder.project(filtered * as_tensor(self._scale))
        logits = self._decoder.logits(weights, projections)
        sway = self._witness.bound(self._sfreq, in_torch=True)(weights, as_tensor(self._budgets))(
            projections, labels, 0
        )
        is_own = torch.nn.functional.one_hot(labels, logits.shape[1]).bool()
        rooms = (logits.gather(1, labels[:, None]) - logits - sway.at(radius)) / (sway.linear.detach() + is_own + 1e-12)
        return torch.amin(rooms.masked_fill(is_own, torch.inf), 1)
