"""The trials of a recording that an attack can aim at."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from streamguard.arrays import Array
from streamguard.attacks.surface import EpochSurface, StreamSurface, Surface, join
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.paradigms.intentions import Labelled
from streamguard.paradigms.paradigm import Paradigm
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.epoching.epocher import hop_samples
from streamguard.preprocessing.recorded.prepared import Prepared, prepare
from streamguard.recordings import Recording
from streamguard.recordings.sealed import refuse_sealed

Inject = Literal["stream", "epoch"]


@dataclass(frozen=True, eq=False)
class Trials:
    """Cues with their epochs, or sliding windows one by one."""

    prepared: Prepared
    starts: Array
    """(trials, epochs a trial): first samples, at the classifier's rate."""
    times: Array
    """The same in seconds, as the guard's decisions give them."""
    labels: Array
    """The true class; for a sliding window, which has none, the class predicted on the clean signal."""
    cues: Array
    """Each one's `Event`, or None for a sliding window."""
    paradigm: Paradigm

    @classmethod
    def of(cls, bundle: Bundle, recording: Recording) -> "Trials":
        config, prepared = bundle.config, prepare(recording, bundle.config, bundle.baseline)
        recording = prepared.recording
        clock, paradigm = recording.times(), paradigm_of(config)
        if not paradigm.hears_markers:
            starts = np.arange(0, prepared.filtered.shape[1] - prepared.n_times + 1, hop_samples(config))
            if not len(starts):
                raise StreamGuardError(f"{recording.name} is shorter than one epoch")
            batches = np.array_split(starts, -(-len(starts) // 64))
            logits = [bundle.panel.classifier.logits(torch.from_numpy(prepared.epochs(b))) for b in batches]
            times = clock[[prepared.resampler.to_input(int(start)) for start in starts]]
            predicted = torch.cat(logits).argmax(1).numpy()
            return cls(prepared, starts[:, None], times[:, None], predicted, np.full(len(starts), None), paradigm)
        cues = prepared.cues(paradigm.cues(recording))
        if not cues:
            refuse_sealed(recording)
            raise StreamGuardError(
                f"{recording.name} has no whole epoch after any of the guard's markers "
                f"({paradigm.cue_names}); it has {recording.some_markers}"
            )
        times = clock[[cue.event.sample for cue in cues]][:, None] + np.sort(config.epochs.offsets_s)
        starts, labels = np.array([cue.starts for cue in cues]), np.array([cue.label for cue in cues])
        return cls(prepared, starts, times, labels, np.array([cue.event for cue in cues]), paradigm)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> "Trials":
        return replace(self, **{name: part[rows] for name, part in vars(self).items() if isinstance(part, np.ndarray)})  # type: ignore[arg-type]

    def labelled(self) -> Labelled:
        """With each attempt, whether or not the recording says what was wanted in it."""
        recording, cues = self.prepared.recording, [cue for cue in self.cues if cue]
        return Labelled(recording, cues, self.paradigm.intentions(recording, cues))

    def as_one(self) -> "Trials":
        """A single trial that has all these epochs."""
        starts, times = np.sort(self.starts.reshape(1, -1)), np.sort(self.times.reshape(1, -1))
        return replace(self[np.arange(1)], starts=starts, times=times)

    def bounds(self) -> Array:
        """(trials, 2): the source samples that each trial's epochs are made of."""
        resampler, n_times = self.prepared.resampler, self.prepared.n_times
        pairs = [(resampler.to_input(int(s[0])), resampler.needed(int(s[-1]) + n_times)) for s in self.starts]
        return np.array(pairs, dtype=int).reshape(-1, 2)

    def apart(self) -> "Trials":
        """Without the trials that overlap an earlier one: two perturbations cannot share samples."""
        kept, free = [], 0
        for row, (first, stop) in enumerate(self.bounds()):
            if first >= free:
                kept.append(row)
                free = stop
        return self[np.array(kept, dtype=int)]

    def surface(self, inject: Inject, earliest: Array | None = None, unit_uv: Array | None = None) -> Surface:
        """At the `epoch` point each epoch is a trial of its own."""
        if inject == "epoch":
            return EpochSurface.cut(self.prepared, self.starts.ravel(), self.labels.repeat(self.starts.shape[1]))
        return StreamSurface.cut(self.prepared, self.starts, self.labels, earliest, unit_uv)


def practice_surface(bundle: Bundle, recordings: tuple[Recording, ...], inject: Inject, sfreq: float) -> Surface | None:
    """The attacker's own data."""
    for recording in recordings:
        if inject == "stream" and recording.sfreq != sfreq:
            raise StreamGuardError(
                f"--attack-data {recording.name} is at {recording.sfreq:g} Hz but the attacked recording is at "
                f"{sfreq:g} Hz; a stream attack needs the same rate"
            )
    every = [Trials.of(bundle, recording) for recording in recordings]
    thinned = [trials[np.arange(0, len(trials), -(-len(trials) // 200))] for trials in every]
    return join([trials.surface(inject) for trials in thinned]) if recordings else None
