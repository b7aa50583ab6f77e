"""The two places where an attacker can add a perturbation, behind one interface.

A perturbation is (trials, channels, length) in units of epsilon. A trial is one cue with all its epochs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.networks.twin import Spans, Twin
from streamguard.preprocessing.path.repair import Repair
from streamguard.preprocessing.recorded.prepared import Prepared

LEAD_S = 1.0
"""A stream attack begins this long before its first epoch, to make use of the filter's memory."""


@dataclass(frozen=True)
class Surface:
    labels: Tensor
    """(trials,): the class to move away from."""
    signal: Tensor
    """The clean signal under the perturbation, in the same unit."""
    firsts: Tensor
    """(trials,): where each perturbation begins in its recording."""
    sfreq: float

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor) -> Self:
        parts = {name: part[rows] for name, part in vars(self).items() if isinstance(part, Tensor | Spans)}
        return replace(self, **parts)  # type: ignore[arg-type]

    def epochs(self, perturbation: Tensor | None = None) -> Tensor:
        """What the classifier sees: (trials, epochs a trial, channels, times)."""
        raise NotImplementedError

    def filtered(self, perturbation: Tensor) -> Tensor:
        """What a witness sees: the same in microvolts."""
        raise NotImplementedError


@dataclass(frozen=True)
class EpochSurface(Surface):
    """The paper's setting: the perturbation is added to the classifier's input."""

    unit: Tensor
    """(trials, channels, 1): an epsilon of 1 in the input's units."""
    clean_uv: Tensor

    @classmethod
    def of(cls, epochs: Tensor, labels: Tensor) -> Self:
        """From standardised epochs that belong to no recording."""
        return cls(labels, epochs, torch.zeros_like(labels), 1.0, torch.ones(*epochs.shape[:2], 1), epochs)

    @classmethod
    def cut(cls, prepared: Prepared, starts: Array, labels: Array) -> Self:
        settings = prepared.config.signal
        if settings.bank_hz:
            raise StreamGuardError("a guard with a filter bank is attacked before it, so this needs --inject stream")
        unit = torch.ones(len(starts), len(prepared.picks), 1)
        if settings.standardise == "none":
            unit *= torch.tensor(prepared.amplitude_uv * settings.gain).float()[:, None]
        signal = torch.from_numpy(prepared.epochs(starts)) / unit
        clean_uv = torch.from_numpy(np.stack([prepared.filtered[:, at : at + prepared.n_times] for at in starts]))
        return cls(torch.tensor(labels), signal, torch.tensor(starts), settings.rate_hz, unit, clean_uv)

    def epochs(self, perturbation: Tensor | None = None) -> Tensor:
        return ((self.signal if perturbation is None else self.signal + perturbation) * self.unit)[:, None]

    def filtered(self, perturbation: Tensor) -> Tensor:
        return (self.clean_uv + in_microvolts(perturbation, self.signal, self.clean_uv))[:, None]


@dataclass(frozen=True)
class StreamSurface(Surface):
    """The perturbation is added to the raw samples, and reaches the classifier through the twin."""

    twin: Twin
    spans: Spans
    unit_uv: Tensor
    """(trials, channels, length): an epsilon of 1, and zero where the trial may not be touched."""
    repair: Repair | None = None

    @classmethod
    def cut(
        cls, prepared: Prepared, starts: Array, labels: Array, earliest: Array | None = None, unit: Array | None = None
    ) -> Self:
        """`starts` is (trials, epochs a trial). No sample before `earliest` (trials,) is touched.

        `unit` is an epsilon of 1 in microvolts; by default the recording's own.
        """
        recording = prepared.recording
        twin = Twin(prepared.config, recording.sfreq, (starts[0] - starts[0, 0]).tolist(), LEAD_S)
        spans = twin.spans(prepared, starts[:, 0])
        index = spans.firsts.numpy()[:, None] + np.arange(twin.length)
        ends = np.array([prepared.resampler.needed(int(last) + prepared.n_times) for last in starts[:, -1]])
        allowed = (index >= (0 if earliest is None else earliest[:, None])) & (index < ends[:, None])
        unit = prepared.epsilon_unit_uv if unit is None else unit
        signal = (prepared.attack_band[index.clip(0, len(recording.samples) - 1)] / unit).swapaxes(1, 2)
        return cls(
            torch.tensor(labels),
            torch.tensor(np.ascontiguousarray(signal)).float(),
            spans.firsts,
            recording.sfreq,
            twin,
            spans,
            torch.tensor(allowed[:, None] * unit[:, None]).float(),
            prepared.baseline.repair,
        )

    def epochs(self, perturbation: Tensor | None = None) -> Tensor:
        return self.twin(self.spans, None if perturbation is None else self._reaching(perturbation))

    def filtered(self, perturbation: Tensor) -> Tensor:
        return self.twin.filtered(self.spans, self._reaching(perturbation))

    def _reaching(self, perturbation: Tensor) -> Tensor:
        change_uv = perturbation * self.unit_uv
        return torch.tensor(self.repair.mixing).float() @ change_uv if self.repair else change_uv


def in_microvolts(change: Tensor, epochs: Tensor, filtered: Tensor) -> Tensor:
    """An attacker inside the guard reaches the witness too, by the same share of each channel."""
    return change * filtered.std(-1, keepdim=True) / epochs.std(-1, keepdim=True).clamp_min(1e-30)


def join(surfaces: Sequence[Surface]) -> Surface:
    """The trials of several recordings of one format."""
    parts: dict[str, Tensor | Spans] = {}
    for name, first in vars(surfaces[0]).items():
        same = [getattr(surface, name) for surface in surfaces]
        if isinstance(first, Tensor | Spans):
            parts[name] = torch.cat(same) if isinstance(first, Tensor) else Spans.join(same)
    return replace(surfaces[0], **parts)  # type: ignore[arg-type]
