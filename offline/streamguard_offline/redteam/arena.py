"""The real guard, stopped before each trial so that any perturbation can be tried from the same state."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from streamguard.arrays import Array
from streamguard.attacks.gate import Gate
from streamguard.attacks.job import Job
from streamguard.attacks.stand_in import knowledge_of
from streamguard.attacks.surface import StreamSurface, Surface
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.guard.pipeline import CallTime, Pipeline, Step
from streamguard.preprocessing.epoching.stream import Format
from streamguard.recordings import Recording
from streamguard.simulator.replay import epoch_attack
from streamguard.simulator.trials import Inject, Trials


def pipeline_for(bundle: Bundle, recording: Recording, seed: int, holds: bool) -> Pipeline:
    held = bundle.run_with(policy={"alarm_hold": holds})
    return Pipeline(held, Format(recording.channels, recording.sfreq), seed, simulated=True)


@dataclass(frozen=True)
class _Stop:
    pipeline: Pipeline
    first: int
    stop: int


class Arena:
    """`state` is what the guard has been sent up to each trial: the recording itself, or a poisoned copy."""

    def __init__(
        self,
        bundle: Bundle,
        trials: Trials,
        inject: Inject,
        seed: int,
        memo: dict[str, object],
        state: Recording | None = None,
        unit_uv: Array | None = None,
    ) -> None:
        self._known, self._memo = knowledge_of(bundle, trials.prepared, memo).bundle, memo
        self._bundle, self.trials, self._inject, self._seed = bundle, trials, inject, seed
        self._recording = recording = trials.prepared.recording
        self._times, state = recording.times(), state or recording
        self.surface: Surface = trials.surface(inject, unit_uv=unit_uv)
        starts = trials.starts if inject == "stream" else trials.starts.reshape(-1, 1)
        self._gate = Gate.through(self._known, state)(starts)
        bounds = trials.bounds()
        firsts = self.surface.firsts.numpy().clip(0) if inject == "stream" else bounds[:, 0]
        pipeline, self._stops, at = pipeline_for(bundle, recording, seed, holds=False), [], 0
        for first, stop in zip(firsts.tolist(), bounds[:, 1].tolist(), strict=True):
            list(pipeline.push(state.samples[at:first], self._times[at:first], CallTime()))
            at = max(at, first)
            self._stops.append(_Stop(pipeline.fork(), at, stop))

    def job(self, epsilon: float, practice: Surface | None, effort: float = 1.0) -> Job:
        random = torch.Generator().manual_seed(self._seed)
        return Job(
            self.surface, self._known.panel.classifier, epsilon, random, self._gate, practice, effort, self._memo
        )

    def judge(self, perturbation: Tensor | None) -> list[Step]:
        """The guard's decision on each epoch of each trial, in order."""
        return [step for row in range(len(self._stops)) for step in self._judge_trial(row, perturbation)]

    def splice(self, row: int, donor: int) -> list[Step]:
        """The decisions on a trial whose samples are replaced by another trial's."""
        here, there = self._stops[row], self._stops[donor]
        taken = self._recording.samples[there.first : there.stop][-(here.stop - here.first) :]
        samples = self._recording.samples[here.first : here.stop].copy()
        # Joined at the same level, as an attacker would, so that the filter does not ring.
        samples[-len(taken) :] = taken - taken[0] + samples[-len(taken)]
        return self._send(row, samples, {})

    def _judge_trial(self, row: int, perturbation: Tensor | None) -> list[Step]:
        stop, changes = self._stops[row], {}
        samples = self._recording.samples[stop.first : stop.stop].astype(float)
        if perturbation is not None and isinstance(self.surface, StreamSurface):
            change_uv = (perturbation[row] * self.surface.unit_uv[row]).T.numpy()
            skip = stop.first - int(self.surface.firsts[row])
            samples[:, self.trials.prepared.picks] += change_uv[skip : skip + len(samples)]
        elif perturbation is not None:
            starts = self.trials.starts[row].tolist()
            rows = slice(row * len(starts), (row + 1) * len(starts))
            moved = self.surface.epochs(perturbation)[rows, 0] - self.surface.epochs()[rows, 0]
            changes = dict(zip(starts, moved.numpy(), strict=True))
        return self._send(row, samples, changes)

    def _send(self, row: int, samples: Array, changes: dict[int, Array]) -> list[Step]:
        stop, settings = self._stops[row], self._bundle.config.epochs
        pipeline = stop.pipeline.fork()
        pipeline.transform = epoch_attack(changes)
        label = settings.labels[self.trials.labels[row]]
        marker = next(marker for marker, name in settings.markers.items() if name == label)
        pipeline.mark(marker, self.trials.times[row, 0] - min(settings.offsets_s))
        return [*pipeline.push(samples, self._times[stop.first : stop.stop], CallTime()), *pipeline.flush(CallTime())]


def after_warmup(bundle: Bundle, recording: Recording) -> Trials:
    trials = Trials.of(bundle, recording)
    kept = np.flatnonzero(trials.times[:, 0] + bundle.config.epochs.length_s > bundle.config.policy.warmup_s)
    if not len(kept):
        raise StreamGuardError(f"{recording.name} has no cue after the guard's warm-up")
    return trials[kept]
