"""A trained decoder, and the radius that it proves for an epoch: docs/proof.md, steps 5 and 6."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from streamguard.messages.decision import Proof
from streamguard.preprocessing.bandpass import FORGOTTEN
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.screen import LARGEST_UV
from streamguard.recordings import Array
from streamguard.witness.decoder import Bound, Decoder, as_tensor
from streamguard.witness.path import Path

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

    def bound(self, sfreq: float, in_torch: bool) -> Bound:
        if (sfreq, in_torch) not in self._bounds:
            path = Path(self.decoder.config, sfreq)
            self._bounds[sfreq, in_torch] = self.decoder.bound(path, as_tensor if in_torch else np.asarray)
        return self._bounds[sfreq, in_torch]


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

    def __call__(self, filtered: Array, index: int, clearance_sd: float) -> Proof:
        """`filtered` is (channels, times) in microvolts; `index` and `clearance_sd` are its window's."""
        scaled = filtered * self._scale
        projections = (scaled @ self._waves)[None]
        logits = self._decoder.logits(self._weights, projections)[0]
        leader = logits.argmax(keepdims=True)
        doubt = self._gain * (_ROUNDING * np.abs(scaled).max() + self._forgotten)
        sway, rivals = self._sway(projections, leader, index), np.arange(len(logits)) != leader
        leads = np.maximum(logits[leader] - logits - doubt, 0)
        # The positive root of lead = linear * r + quadratic * r**2, in the form that holds when quadratic is 0.
        roots = 2 * leads / (sway.linear + np.sqrt(sway.linear**2 + 4 * sway.quadratic * leads) + 1e-300)
        radius = float(min(roots[0, rivals].min(), clearance_sd / self._step))
        return Proof(radius, radius * self._least_unit_uv, self._decoder.config.epochs.labels[leader[0]])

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
