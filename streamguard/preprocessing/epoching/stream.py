"""The first stage: samples and markers in, due epochs out, each with its window or with why it has none."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.config.units import microvolts_per
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.epoching.cues import CueName
from streamguard.preprocessing.epoching.epocher import CueEpocher, Due, SlidingEpocher
from streamguard.preprocessing.epoching.history import LONGEST_PUSH_S, History
from streamguard.preprocessing.path.bridge import Bridge
from streamguard.preprocessing.soundness.quality import Problem

LARGEST_TIME = 1e15


@dataclass(frozen=True)
class Format:
    """What a source sends."""

    channels: tuple[str, ...]
    sfreq: float
    unit: str = "uV"
    triggers: tuple[int, ...] = ()
    """The columns that carry cues."""
    scales: tuple[float, ...] = ()
    """For each column, what turns its numbers into the unit. Empty if all are 1."""


class Stream:
    def __init__(self, config: Config, source: Format, baseline: Baseline, keep_s: float | None = None) -> None:
        """By default the history holds what a late marker could need; `keep_s` makes it hold more."""
        self._config = config
        self._baseline = baseline
        self._keep_s = keep_s
        self._epocher = SlidingEpocher(config) if config.epochs.hop_s else CueEpocher(config)
        self._last_stamp: float | None = None
        self.switch_to(source)

    def switch_to(self, source: Format) -> None:
        """Start on a source, or on its successor of another format. Samples count from zero again."""
        microvolts = microvolts_per(source.unit)
        self.history = History(self._config, source.channels, source.sfreq, self._baseline, self._keep_s)
        self.source = source
        self._bridge = Bridge(source.sfreq, self._config.quality.bridge_s)
        self._microvolts = microvolts * np.array(source.scales or 1.0)
        self.interrupt()

    def interrupt(self) -> None:
        """The next sample does not follow on from the last, whatever its stamp says."""
        self._interrupted = True
        self._bridge.restart()

    def cue(self, name: CueName, timestamp: float, is_placed: bool = True) -> None:
        """Its epochs become due, under this name. They are rejected unless its time `is_placed` for sure."""
        self._epocher.mark(name, timestamp, is_placed)

    def misplace_cues(self) -> None:
        """The epochs that wait are due at once, as rejects."""
        self._epocher.misplace()

    def push(self, samples: ArrayLike, timestamps: ArrayLike) -> Iterator[list[Due]]:
        """Takes the samples a stretch at a time. Cut each stretch's epochs from `history` before asking for more."""
        values, stamps = self._checked(samples, timestamps)
        if not len(stamps):
            yield self.ready()
            return
        whole = self._bridge(values, stamps)
        values, stamps = whole.values, whole.stamps
        period_s = 1 / self.source.sfreq
        steps = np.diff(stamps, prepend=stamps[0] - period_s if self._last_stamp is None else self._last_stamp)
        breaks = np.abs(steps - period_s) > max(self._config.quality.max_gap_s, 2 * period_s)
        breaks[0] |= self._interrupted
        self._interrupted = False
        edges = {*range(0, len(stamps), round(LONGEST_PUSH_S / period_s)), *np.flatnonzero(breaks), len(stamps)}
        for start, stop in pairwise(sorted(edges)):
            if breaks[start] and self._last_stamp is not None:
                yield self.ready() + self._epocher.broken(self.history, self._last_stamp, float(stamps[start]))
                self.history.restart()
            with np.errstate(over="ignore", invalid="ignore"):
                self.history.push(values[start:stop] * self._microvolts, stamps[start:stop], whole.is_made[start:stop])
            self._last_stamp = float(stamps[stop - 1])
            yield self.ready()

    def ready(self) -> list[Due]:
        """The epochs whose samples have all come."""
        if self._interrupted and self._last_stamp is not None and not self.history.received:
            return []
        return self._epocher.ready(self.history, self.source.sfreq)

    def samples_until_due(self, count: int) -> list[int]:
        """How many more samples each of the next epochs needs, as far as that is known."""
        history = self.history
        return [history.resampler.needed(at + history.n_times) - history.received for at in self._epocher.coming(count)]

    def overdue(self, deadline: float, problem: Problem) -> list[Due]:
        """Gives up, for this cause, the epochs that should have ended before `deadline`."""
        return self._epocher.overdue(deadline, problem)

    def remaining(self) -> list[Due]:
        return self._epocher.remaining()

    def _checked(self, samples: ArrayLike, timestamps: ArrayLike) -> tuple[Array, Array]:
        values, stamps = numbers(samples, "the samples"), numbers(timestamps, "the timestamps")
        if not values.size and not stamps.size:
            return values, stamps
        if stamps.ndim != 1 or values.shape != (len(stamps), len(self.source.channels)):
            raise StreamGuardError(
                f"got samples of shape {values.shape} and timestamps of shape {stamps.shape}; "
                f"expected (n, {len(self.source.channels)}) and (n,)"
            )
        known = np.abs(stamps) < LARGEST_TIME
        if known.all():
            return values, stamps
        # A sample with no time keeps its place, but cannot be vouched for.
        if self._last_stamp is None:
            skip = int(known.argmax()) if known.any() else len(known)
            values, stamps, known = values[skip:], stamps[skip:], known[skip:]
        position = np.arange(len(known))
        before = np.maximum.accumulate(np.where(known, position, -1))
        filled = np.append(stamps, self._last_stamp or 0.0)[before] + (position - before) / self.source.sfreq
        return np.where(known[:, None], values, np.nan), filled


def numbers(values: ArrayLike, what: str, kind: type[np.floating] = np.float64) -> Array:
    try:
        return np.asarray(values, dtype=kind)
    except (TypeError, ValueError) as error:
        raise StreamGuardError(f"{what} must be a rectangular array of numbers: {error}") from error
