"""The epochs of recordings that something is fitted on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.networks.decoder_training import TrainingSet
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.recorded.prepared import Prepared

MOST_EXAMPLES = 5000


@dataclass(frozen=True)
class Example:
    prepared: Prepared
    start: int
    label: int
    last_start: int
    """A jittered crop may start no later, or it would reach the calibration data."""

    @property
    def samples(self) -> slice:
        return slice(self.start, self.start + self.prepared.n_times)

    @property
    def filtered(self) -> Array:
        return self.prepared.filtered[:, self.samples]

    def moved(self, samples: int) -> "Example":
        return replace(self, start=min(max(self.start + samples, 0), self.last_start))


def stacked(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """The classifier's inputs, and the labels."""
    epochs = np.concatenate([example.prepared.epochs(np.array([example.start])) for example in examples])
    return torch.from_numpy(epochs), torch.tensor([example.label for example in examples])


def training_set(examples: Sequence[Example]) -> TrainingSet:
    """What a witness reads of them."""
    epochs = np.empty((len(examples), *examples[0].prepared.config.epoch_shape), np.float32)
    for row, one in zip(epochs, examples, strict=True):
        row[:] = one.filtered / one.prepared.amplitude_uv[:, None]
    recordings = list(dict.fromkeys(example.prepared for example in examples))
    budgets = torch.tensor(np.median([one.baseline.budgets for one in recordings], axis=0)).float()
    owners = torch.tensor([recordings.index(example.prepared) for example in examples])
    labels = torch.tensor([example.label for example in examples])
    return TrainingSet(torch.from_numpy(epochs), labels, budgets, owners)


def jittered(examples: Sequence[Example], config: Config) -> list[Example]:
    """Each example, and its crops over the range of `training.jitter_s`."""
    moves = np.unique(np.linspace(-1, 1, 5) * round(config.training.jitter_s * config.signal.rate_hz)).astype(int)
    return [example.moved(move) for example in examples for move in moves.tolist()]


def thinned(examples: Sequence[Example], most: int = MOST_EXAMPLES) -> list[Example]:
    return [examples[row] for row in np.unique(np.linspace(0, len(examples) - 1, min(most, len(examples))).astype(int))]


def cued(prepared: Prepared, first: int = 0, stop: int | None = None) -> list[Example]:
    """The sound epochs of its cues that lie between two samples."""
    last = (prepared.history.produced if stop is None else stop) - prepared.n_times
    cues = prepared.cues(paradigm_of(prepared.config).training_cues(prepared.recording))
    starts = [(start, cue.label) for cue in cues for start in cue.starts]
    return [Example(prepared, at, label, last) for at, label in starts if first <= at <= last and prepared.is_sound(at)]


def sliding(prepared: Prepared, hop: int, stop: int | None = None) -> list[Example]:
    """Its sound windows, with a label that means nothing."""
    last = (prepared.history.produced if stop is None else stop) - prepared.n_times
    return [Example(prepared, start, 0, last) for start in range(0, last, hop) if prepared.is_sound(start)]


def lacking_class(config: Config, examples: Sequence[Example], least: int = 2) -> tuple[str, int] | None:
    """A class with too few examples, and how many it has."""
    counts = Counter(example.label for example in examples)
    return next(((name, counts[at]) for at, name in enumerate(config.epochs.labels) if counts[at] < least), None)
