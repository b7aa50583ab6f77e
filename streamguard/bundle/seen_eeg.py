"""The EEG that a guard has met, by its landmarks, so that none of it passes for a fresh check."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.preprocessing.path.channels import match_channels
from streamguard.recordings import Recording
from streamguard.recordings.landmarks import N_BYTES, landmarks, shared

Use = Literal["fitted", "calibrated", "checked"]
_USES: tuple[Use, ...] = get_args(Use)
_MOST_KEPT = 20_000
"""Of each use but fitting: about eleven hours. The oldest go first."""


@dataclass(frozen=True, eq=False)
class SeenEeg:
    landmarks: Array = field(default_factory=lambda: np.zeros((0, N_BYTES), np.uint8))
    uses: Array = field(default_factory=lambda: np.zeros(0, np.int8))
    """(landmarks,): places in `_USES`."""
    times: Array = field(default_factory=lambda: np.zeros(0))
    """(landmarks,): the Unix time by which that EEG is known to have been recorded."""

    def having(self, use: Use, config: Config, recordings: Sequence[Recording]) -> "SeenEeg":
        """The same, once these recordings have been put to that use."""
        found = [landmarks_of(config, one) for one in recordings]
        times = [np.full(len(own), self.recorded_at(config, one)) for one, own in zip(recordings, found, strict=True)]
        uses = np.append(self.uses, np.full(sum(map(len, found)), _USES.index(use), np.int8))
        is_kept = np.ones(len(uses), bool)
        if use != "fitted":
            is_kept[np.flatnonzero(uses == _USES.index(use))[:-_MOST_KEPT]] = False
        every = np.concatenate([self.landmarks, *found])
        return SeenEeg(every[is_kept], uses[is_kept], np.concatenate([self.times, *times])[is_kept])

    def use_of(self, config: Config, recording: Recording) -> Use | None:
        """The first in `Use` to which any of its EEG has been put."""
        uses = self.uses[shared(self.landmarks, landmarks_of(config, recording))]
        return _USES[uses.min()] if len(uses) else None

    def recorded_at(self, config: Config, recording: Recording) -> float:
        """The earliest of now, the date in its file, and when the guard first met it."""
        first_met = self.times[shared(self.landmarks, landmarks_of(config, recording))].min(initial=math.inf)
        return min(time.time(), recording.recorded_at or math.inf, float(first_met))


def landmarks_of(config: Config, recording: Recording) -> Array:
    """Of the guard's own channels, so that their order in a file, and its other channels, do not matter."""
    try:
        picks = match_channels(config.signal.channels, recording.channels)
    except StreamGuardError:  # Whatever goes on to read it names the file and the cause.
        return SeenEeg().landmarks
    return landmarks(recording.samples[:, picks], recording.sfreq)
