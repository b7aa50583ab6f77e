"""A whole recording put through the streaming pipeline, for fitting and for planning attacks."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.epoching.cues import labelled_cues
from streamguard.preprocessing.epoching.history import History, Window
from streamguard.preprocessing.epoching.stream import Format, Stream
from streamguard.preprocessing.path.bridge import bridged
from streamguard.preprocessing.path.filters import Filter
from streamguard.preprocessing.path.resampler import Resampler
from streamguard.preprocessing.path.standardiser import Moments, MovingStandardiser, robust_sd
from streamguard.preprocessing.soundness.head import Shape
from streamguard.preprocessing.soundness.screen import LARGEST_UV
from streamguard.recordings import Event, Recording
from streamguard.recordings.recording import MARKED_BAD

_ATTACK_BAND_HZ = (4.0, 40.0)
_ATTACK_FILTER_ORDER = 5


@dataclass(frozen=True)
class Cue:
    event: Event
    label: int
    starts: tuple[int, ...]
    """First samples of its epochs, at the classifier's rate."""


@dataclass(frozen=True, eq=False)
class Prepared:
    config: Config
    recording: Recording
    history: History
    """Of the whole recording."""

    @property
    def picks(self) -> Array:
        """The recording's columns that the classifier uses."""
        return self.history.picks

    @property
    def resampler(self) -> Resampler:
        return self.history.resampler

    @property
    def baseline(self) -> Baseline:
        return self.history.baseline

    @property
    def amplitude_uv(self) -> Array:
        return self.baseline.amplitude_uv

    @property
    def filtered(self) -> Array:
        """(channels, n) in microvolts, at the classifier's rate."""
        return self.history.filtered[0 : self.history.produced].T

    @property
    def n_times(self) -> int:
        return self.config.epoch_shape[1]

    def measured(self, head: Shape | None, unit_uv: Array, covariance: Array) -> "Prepared":
        """The same samples, with the rest of their baseline filled in."""
        history = copy.copy(self.history)
        history.baseline = replace(self.baseline, head=head, unit_uv=unit_uv, covariance=covariance)
        return replace(self, history=history)

    def cues(self, events: Sequence[Event] | None = None) -> list[Cue]:
        """The cues whose epochs lie inside the recording. `events` have classes as markers, as the labelled cues do."""
        offsets = sorted(round(start_s * self.config.signal.rate_hz) for start_s in self.config.epochs.offsets_s)
        cues = [
            Cue(
                event,
                self.config.epochs.labels.index(event.marker),
                tuple(self.resampler.to_output(event.sample) + offset for offset in offsets),
            )
            for event in (labelled_cues(self.config, self.recording) if events is None else events)
        ]
        return [cue for cue in cues if self.holds(cue.starts[0]) and self.holds(cue.starts[-1])]

    def holds(self, start: int) -> bool:
        return 0 <= start <= self.filtered.shape[1] - self.n_times

    def is_sound(self, start: int) -> bool:
        """Whether the guard would let this epoch be judged."""
        if start not in self._soundness:
            self._soundness[start] = self.holds(start) and self.window(start).problem is None
        return self._soundness[start]

    @cached_property
    def _soundness(self) -> dict[int, bool]:
        return {}

    def window(self, start: int) -> Window:
        window = self.history.cut(start)
        assert isinstance(window, Window)
        return window

    def epochs(self, starts: Array) -> Array:
        """(len(starts), channels, times), float32."""
        cut = np.empty((len(starts), *self.config.input_shape), np.float32)
        for row, start in enumerate(starts):
            cut[row] = self.history.epoch(start)
        return cut

    @cached_property
    def moments(self) -> Moments:
        """The moving standardiser's state at each sample."""
        return MovingStandardiser(len(self.filtered)).push(self.filtered.T)

    @cached_property
    def attack_band(self) -> Array:
        samples, repair = self.recording.samples[:, self.picks].astype(float), self.baseline.repair
        return attack_band(repair(samples) if repair else samples, self.recording.sfreq)

    @cached_property
    def epsilon_unit_uv(self) -> Array:
        """What a stream epsilon of 1 is on each channel. No setting of the guard changes it."""
        return robust_sd(self.attack_band)


def attack_band(samples: Array, sfreq: float) -> Array:
    """Raw (n, channels) after the fixed filter that defines the stream attacker's unit."""
    band = (_ATTACK_BAND_HZ[0], min(_ATTACK_BAND_HZ[1], 0.499 * sfreq))
    usable = (np.abs(samples) < LARGEST_UV).all(axis=1)
    held = np.maximum.accumulate(np.where(usable, np.arange(len(samples)), usable.argmax()))
    return Filter.band_pass(band, _ATTACK_FILTER_ORDER, sfreq)(np.nan_to_num(samples[held].astype(float)))


def prepare(recording: Recording, config: Config, baseline: Baseline) -> Prepared:
    """Its `recording` has any short losses bridged, so count samples in that one."""
    recording = bridged(recording, config.quality.bridge_s)
    try:
        stream = Stream(config, Format(recording.channels, recording.sfreq), baseline, recording.duration_s + 1)
    except StreamGuardError as error:
        bad = [name for name, why in recording.left_out.items() if why == MARKED_BAD]
        hint = f". The file marks {', '.join(bad)} as bad: see `calibrate --without`, or `keep` in [source]"
        raise StreamGuardError(f"{recording.name}: {error}{hint if bad else ''}") from error
    for _ in stream.push(recording.samples, recording.times()):
        pass
    return Prepared(config, recording, stream.history)
