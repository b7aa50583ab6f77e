"""The user gives commands at will. The guard judges sliding windows, and markers only say what was wanted."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.paradigms.intentions import Intention, Labelled, unlabelled
from streamguard.paradigms.paradigm import Paradigm, Rest, plain_config
from streamguard.preprocessing.epoching.cues import cues_among
from streamguard.preprocessing.epoching.epocher import hop_samples
from streamguard.recordings import Event, Recording

_MARK_SAMPLES = 2
"""Files give a mere mark a duration of up to this."""


class SelfPaced(Paradigm):
    hears_markers = False
    delay_step_s = None

    @classmethod
    def is_asked_for(cls, config: Config) -> bool:
        return config.epochs.hop_s is not None

    @property
    def epoch_spacing_s(self) -> float:
        return hop_samples(self.config) / self.config.signal.rate_hz

    def cues(self, recording: Recording) -> list[Event]:
        return []

    def intentions(self, recording: Recording, cues: Sequence[Event]) -> list[Intention]:
        """An annotation with no duration lasts as long as a cue's epochs would. The next one ends it."""
        epochs = self.config.epochs
        classes = {label: label for label in epochs.labels} | epochs.markers
        events = cues_among(classes, self.config, recording)
        starts = [*self.cue_times(recording, events), recording.times()[-1]]
        intentions = []
        for event, (start, next_start) in zip(events, pairwise(starts), strict=True):
            is_mark = event.duration_s * recording.sfreq <= _MARK_SAMPLES
            end = min(start + (epochs.reach_s if is_mark else event.duration_s), next_start)
            label = classes[event.marker]
            intentions.append(Intention(start=start, end=end, label=label, idle=label in self.config.commands.idle))
        return intentions

    def by_epochs(self) -> Config:
        return plain_config(self.config, hop_s=None)

    def for_check(self, recording: Recording, spacing_s: float) -> Labelled:
        intentions = self.intentions(recording, [])
        return Labelled(
            recording, [], sorted(intentions + unlabelled(recording, intentions), key=lambda one: one.start)
        )

    def rest_of(self, rests: Sequence[Array], spacing_s: float) -> Rest:
        """A stretch is too short to hold two commands."""
        length = self.rule(self.config).pace.apart
        cut = [piece for rows in rests for piece in enumerate(np.split(rows, range(length, len(rows), length)))]
        return Rest(
            stretches=[rows for _, rows in cut if len(rows) == length],
            series=[place % self.series_of_rest for place, rows in cut if len(rows) == length],
            stretch_s=length * self.epoch_spacing_s,
            remnants=[rows for _, rows in cut if len(rows) < length],
        )

    @cached_property
    def series_of_rest(self) -> int:
        pace, windows_in_epoch = self.rule(self.config).pace, self.config.epoch_shape[1] / hop_samples(self.config)
        return math.ceil((pace.apart + pace.before - 1 + windows_in_epoch) / pace.apart)

    @property
    def commands_in_rest(self) -> int:
        return 1

    @property
    def rest_assumption(self) -> str:
        return "the share of wrong commands holds while the user rests no more than in the check"

    def targets(self, owned: Sequence[Array], intentions: Sequence[Intention]) -> list[Array]:
        """Just enough windows for a dwell, each far enough from the last to be a new command."""
        commands, hop_s = self.config.commands, self.config.epochs.hop_s
        assert hop_s
        count = math.ceil(commands.dwell_s / hop_s) + 1
        stride = count + math.ceil((self.config.epochs.length_s + commands.refractory_s) / hop_s)
        return [
            rows[first : first + count]
            for rows in super().targets(owned, intentions)
            for first in range((len(rows) - count) % stride // 2, len(rows) - count + 1, stride)
        ]
