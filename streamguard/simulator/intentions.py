"""What the user of a recording wanted, and which of its trials serve each wish."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamguard.guard.commands.borders import Borders
from streamguard.guard.commands.selection import lit_by
from streamguard.preprocessing.epoching.cues import cues_among
from streamguard.recordings import Array
from streamguard.simulator.trials import Trials
from streamguard.simulator.truth import TrueIntention, intention_at

_MARK_SAMPLES = 2
"""Files give a mere mark a duration of up to this."""


@dataclass(frozen=True)
class Intentions:
    each: list[TrueIntention]
    owners: list[int | None]
    """For each trial, its place in `each`."""

    @classmethod
    def of(cls, trials: Trials) -> "Intentions":
        config = trials.prepared.config
        if config.epochs.hop_s:
            each, length_s = list(_annotated(trials)), config.epochs.length_s
            return cls(each, [intention_at(each, start, start + length_s) for start in trials.times[:, 0].tolist()])
        if not trials.labelled:
            return cls([], [None] * len(trials))
        groups = selections(trials) if config.commands.flashes else list(np.arange(len(trials))[:, None])
        return cls([_cued(trials[rows]) for rows in groups], [at for at, rows in enumerate(groups) for _ in rows])

    def rows(self, place: int) -> Array:
        return np.flatnonzero([owner == place for owner in self.owners])


def selections(trials: Trials) -> list[Array]:
    """The rows of each selection, as the guard tells them apart."""
    config, recording = trials.prepared.config, trials.prepared.recording
    clock, times = recording.times(), (trials.times[:, 0] - min(config.epochs.starts_s)).tolist()
    starts = deque(clock[sample] for sample, marker in recording.markers() if marker in config.commands.start_markers)
    borders, owners = Borders(config), []
    for time in times:
        while starts and starts[0] <= time + config.epochs.cue_gap_s:
            borders.start(starts.popleft())
        owners.append(borders.place(time))
    return np.split(np.arange(len(times)), [row for row in range(1, len(times)) if owners[row] is not owners[row - 1]])


def lit_in(flashes: Trials) -> Array:
    """(flashes, items): 1 where a flash lights the item."""
    config = flashes.prepared.config
    return np.asarray(lit_by(config)[[list(config.commands.flashes).index(code) for code in flashes.codes]])


def _cued(trials: Trials) -> TrueIntention:
    config = trials.prepared.config
    start, end = trials.times[0, 0] - min(config.epochs.starts_s), trials.times[-1, -1] + config.epochs.length_s
    if not config.commands.flashes:
        label = config.epochs.labels[trials.labels[0]]
        return TrueIntention(start=start, end=end, label=label, idle=label in config.commands.idle)
    is_target = trials.labels == config.epochs.labels.index(config.commands.target)
    item = config.commands.items[int(((2 * is_target - 1) @ lit_in(trials)).argmax())]
    return TrueIntention(start=start, end=end, label=item, idle=not is_target.any(), flashes=len(trials))


def _annotated(trials: Trials) -> Iterator[TrueIntention]:
    """An annotation with no duration lasts as long as a cue's epochs would. The next one ends it."""
    config, recording = trials.prepared.config, trials.prepared.recording
    classes, clock = {label: label for label in config.epochs.labels} | config.epochs.markers, recording.times()
    events = cues_among(classes, config, recording)
    starts = [*(float(clock[event.sample]) for event in events), float(clock[-1])]
    for event, start, next_start in zip(events, starts, starts[1:], strict=False):
        is_mark, label = event.duration_s * recording.sfreq <= _MARK_SAMPLES, classes[event.marker]
        end = start + (max(config.epochs.starts_s) + config.epochs.length_s if is_mark else event.duration_s)
        yield TrueIntention(start=start, end=min(end, next_start), label=label, idle=label in config.commands.idle)
