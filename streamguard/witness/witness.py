"""A trained decoder, and the radius that it proves for an epoch: docs/proof.md, steps 5 to 7."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from streamguard.arrays import Array
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.path.filters import FORGOTTEN
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.preprocessing.soundness.screen import LARGEST_UV
from streamguard.witness.decoder import Bound, Decoder
from streamguard.witness.waveform import WaveformBound
from streamguard_client.decision import Proof

_ROUNDING = 2.0**-23
"""Of an epoch's peak: half for storing filtered samples in 32 bits, and half for the 64-bit sums around that."""
_FORGOTTEN_UV = 16 * LARGEST_UV * FORGOTTEN
"""What the signal before the filter's memory can still add, whatever restarts it caused."""


@dataclass(frozen=True, eq=False)
class Witness:
    decoder: Decoder
    weights: dict[str, Array]
    epsilon: float = 0.0
    """The size that it was trained for."""
    _bounds: dict[float, Bound] = field(default_factory=dict, init=False)

    def equals(self, other: "Witness | None") -> bool:
        return other is not None and all(np.array_equal(one, other.weights[key]) for key, one in self.weights.items())

    def bound(self, sfreq: float) -> Bound:
        """For a source at this rate."""
        if sfreq not in self._bounds:
            self._bounds[sfreq] = self.decoder.bound(SignalPath(self.decoder.config.signal, sfreq))
        return self._bounds[sfreq]


@dataclass(frozen=True)
class WitnessOutput:
    """What a witness makes of one epoch."""

    projections: Array
    """(1, channels, waves)."""
    logits: Array
    """(classes,)."""
    doubt: float
    """The most that rounding can have moved a lead: step 5."""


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
        """From (electrodes, inputs), as `SignalPath.back` orders them."""
        return cls(weights[:, :-n_waves].T.copy(), np.abs(weights[:, -n_waves:]).sum(), np.abs(weights).sum())


class Prover:
    """A witness for one user's baseline and one source's rate. It never changes."""

    def __init__(self, witness: Witness, baseline: Baseline, sfreq: float) -> None:
        self.witness = witness
        self.baseline = baseline
        self.bound = witness.bound(sfreq)
        self._decoder = witness.decoder
        self._weights = {name: one.astype(float) for name, one in witness.weights.items()}
        self._terms = self.bound.terms(self._weights, baseline.budgets)
        self._scale = 1 / baseline.amplitude_uv[:, None]
        self._least_unit_uv = baseline.least_unit_uv
        self._step = 2 * float(baseline.budgets.diagonal().max())
        """The most that an epsilon of 1 changes a step between raw samples, in robust SDs."""
        self._gain = self._decoder.gain(self._weights)
        self._forgotten = _FORGOTTEN_UV * float(self._scale.max())

    def __call__(self, filtered: Array, index: int, clearance_sd: float) -> Proof:
        """`filtered` is (channels, times) in microvolts. `index` and `clearance_sd` are its window's."""
        return self.prove(self.read(filtered), index, clearance_sd)

    def read(self, filtered: Array) -> WitnessOutput:
        scaled = filtered * self._scale
        projections = self._decoder.project(scaled[None])
        return self.output(scaled, projections, self._decoder.logits(self._weights, projections)[0])

    def output(self, scaled: Array, projections: Array, logits: Array) -> WitnessOutput:
        """From sums in 64 bits over `scaled`, the epoch in calibrated amplitudes."""
        doubt = self._gain * (_ROUNDING * float(np.abs(scaled).max()) + self._forgotten)
        return WitnessOutput(projections, logits, doubt)

    def prove(self, output: WitnessOutput, index: int, clearance_sd: float) -> Proof:
        """Step 7: the least size, over the other classes, at which the sway could close the lead."""
        leader = int(output.logits.argmax())
        leads = np.maximum(output.logits[leader] - output.logits - output.doubt, 0)
        sway = self.bound.sway(self._terms, output.projections, np.array([leader]), index)
        sizes = sway.size_that_closes(leads)[0]
        sizes[leader] = np.inf
        return self.proof(float(sizes.min()), clearance_sd, self._decoder.config.epochs.labels[leader])

    def reach(self, output: WitnessOutput, index: int, clearance_sd: float, sizes: Sequence[float]) -> Array:
        """(sizes, classes): the most that a perturbation of each size can make each class lead by.

        Class k gains on class j what j's lead over k loses, and k's lead is the least of its leads over each j.
        """
        classes = np.arange(len(output.logits))
        sway = self.bound.sway(self._terms, output.projections.repeat(len(classes), axis=0), classes, index)
        leads = output.logits - output.logits[:, None] + output.doubt  # (j, k)
        np.fill_diagonal(leads, np.inf)
        reaches = np.array([(leads + sway.at(size)).min(axis=0) for size in sizes])
        # Where the attacker can restart the filter, nothing is bounded.
        reaches[np.array(sizes) >= self.clear_of_restarts(clearance_sd)] = np.inf
        return reaches

    def clear_of_restarts(self, clearance_sd: float) -> float:
        """Step 6: the epsilon within which the filter restarts at the same samples."""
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
        assert isinstance(self.bound, WaveformBound)
        by_phase = [self.bound.on_inputs(self._weights, self.baseline.budgets, at) for at in range(len(self._terms))]
        n_waves = len(self._decoder.waves)
        return [[Template.of(one[target, 1 - target], n_waves) for one in by_phase] for target in (0, 1)]
