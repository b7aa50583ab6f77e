"""The preprocessed recent past of a stream, from which epochs are cut and vouched for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.config import Config
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.epoching.chain import Chain
from streamguard.preprocessing.path.standardiser import zscore
from streamguard.preprocessing.ring import Ring
from streamguard.preprocessing.soundness import timing
from streamguard.preprocessing.soundness.head import Gauge
from streamguard.preprocessing.soundness.loops import LoopFinder
from streamguard.preprocessing.soundness.quality import Levels, Problem, flaw_problem, repeat_problem
from streamguard.preprocessing.soundness.screen import Flaw
from streamguard.preprocessing.soundness.structure import NO_HEAD, Structure

LATE_MARKER_S = 30.0
LONGEST_PUSH_S = 5.0
_REPEAT_LOOKBACK_S = 10.0
_JITTER_LOOKBACK_S = 2.0
_STRUCTURE_HOP_S = 0.5
_NEVER = -(2**62)


@dataclass(frozen=True)
class Window:
    """One epoch's signal."""

    index: int
    """Its first sample, counted at the classifier's rate from the start of the stream."""
    epoch: Array
    """(channels, times), the classifier's input."""
    filtered: Array
    """The same in microvolts, before standardisation."""
    clearance_sd: float
    """The least change of a raw step that would have altered where the filter restarted, in robust SDs."""
    problem: Problem | None = None
    first: int = 0
    """The first source sample that the resampler makes it of."""
    restart: int = _NEVER
    """The last source sample at which the filter restarted; far below zero if it remembers none."""
    bridged_s: float = 0.0
    """How much of it was lost, and has been filled in."""


class History:
    def __init__(
        self, config: Config, channels: Sequence[str], sfreq: float, baseline: Baseline, keep_s: float | None = None
    ) -> None:
        self._config = config
        self._sfreq = sfreq
        self.baseline = baseline
        self._chain = Chain(config, channels, sfreq, baseline)
        self._kept = tuple(config.signal.channels[channel] for channel in self._chain.kept)
        self.picks = self._chain.picks
        self.path = self._chain.path
        self.resampler = self.path.resampler
        n_channels, self.n_times = config.epoch_shape

        starts = config.epochs.offsets_s
        lookback_s = max(_REPEAT_LOOKBACK_S, config.signal.settle_s)
        reach_s = config.epochs.length_s + max(*starts, 0) - min(*starts, 0)
        keep_s = max(keep_s or 0, LATE_MARKER_S + max(lookback_s, baseline.head_span_s) + reach_s)
        self._lookback = round(lookback_s * sfreq)

        # One entry for each source sample.
        keep = round(keep_s * sfreq)
        self._stamps = Ring(keep)
        self._digests = Ring(keep, dtype=np.uint64)
        self._flaws = Ring(keep, dtype=np.int8)
        self._culprits = Ring(keep, dtype=np.int16)
        self._made = Ring(keep, dtype=bool)
        self._clearances = Ring(keep + self.path.filter.memory)
        self._restarts = Ring(keep + self.path.filter.memory, dtype=bool)

        # One entry for each sample at the classifier's rate.
        keep = round(keep_s * config.signal.rate_hz)
        self.filtered = Ring(keep, (n_channels,), np.float32)
        self.standardised = Ring(keep, config.input_shape[:1], np.float32)

        self._loops = LoopFinder(len(self._kept), sfreq, config, keep_s) if config.quality.loop_s else None
        self._gauge = Gauge(config)
        span_s = baseline.head_span_s if config.quality.check_head else 0.0
        self._structure = Structure(config, sfreq, span_s) if span_s else None
        self._last_structure = 0, 0.0
        """Where the span that was last measured ends, and its structure."""

    @property
    def received(self) -> int:
        """Source samples so far."""
        return self._stamps.count

    @property
    def produced(self) -> int:
        """Samples so far at the classifier's rate."""
        return self.filtered.count

    def restart(self) -> None:
        self._chain.restart()

    def push(self, samples_uv: Array, stamps: Array, is_made: Array) -> None:
        """Take up to `LONGEST_PUSH_S` of samples with no break among them."""
        processed = self._chain.push(samples_uv)
        if self._loops:
            self._loops.push(processed.raw)
        self._stamps.append(stamps)
        self._made.append(is_made)
        self._flaws.append(processed.screened.flaws)
        self._culprits.append(processed.screened.culprits)
        self._clearances.append(processed.screened.clearances)
        self._restarts.append(processed.screened.flaws >= Flaw.WILD)
        self._digests.append(processed.screened.digests)
        self.filtered.append(processed.filtered)
        self.standardised.append(processed.standardised)

    def stamp(self, sample: int) -> float:
        return float(self._stamps[sample : sample + 1][0])

    def locate(self, time: float, ahead: int) -> int | Problem | None:
        """The source sample at `time`, or None until `ahead` samples from there on have come.

        Only those samples are consulted, so the answer does not depend on the chunking.
        """
        oldest = self._stamps.oldest
        stamps = self._stamps[oldest : self.received]
        breaks = np.flatnonzero(self._flaws[oldest : self.received] == Flaw.BREAK)
        edges = sorted({0, *breaks.tolist(), len(stamps)})
        half = 0.5 / self._sfreq
        # After a clock has stepped back, two segments hold the time: the newer is meant.
        for start, stop in zip(edges[-2::-1], edges[:0:-1], strict=True):
            segment = stamps[start:stop]
            if time < segment[0] - half:
                continue
            reached = segment >= time - half
            is_current = stop == len(stamps)
            if not reached.any():
                return (
                    None
                    if is_current
                    else Problem("stream_gap", Cause.BREAK, "the marker falls in a gap of the stream")
                )
            near = int(reached.argmax())
            if is_current and near + ahead > len(segment):
                return None
            first = max(near - round(timing.BLOCK_S * self._sfreq), 0)
            return oldest + start + first + timing.locate(time, segment[first : near + ahead], self._sfreq)
        if not len(stamps):
            return None
        if oldest:
            return Problem("late", Cause.EXPIRED, "the marker is older than the samples that the guard still holds")
        return Problem("stream_gap", Cause.NO_SAMPLES, "the marker precedes the stream's first sample")

    def cut(self, index: int) -> Window | Problem:
        """The epoch whose first sample is `index`. Its last must have been produced."""
        first = self.resampler.to_input(index)
        stop = self.resampler.needed(index + self.n_times)
        if index < 0:
            return Problem("stream_gap", Cause.NO_SAMPLES, "the epoch starts before the stream's first sample")
        if index < self.filtered.oldest or max(first - self._lookback, 0) < self._stamps.oldest:
            return Problem("late", Cause.EXPIRED, "the epoch is older than the samples that the guard still holds")
        filtered = np.ascontiguousarray(self.filtered[index : index + self.n_times].T)
        levels = Levels.of(filtered, self.baseline.amplitude_uv)
        problem = self._sample_problem(first, stop) or levels.problem(self._config) or self._head_problem(filtered)
        problem = problem or self._noise_problem(index + self.n_times)
        bridged_s = int(self._made[first:stop].sum()) / self._sfreq if self._config.quality.bridge_s else 0.0
        if not problem and bridged_s > self._config.constants.most_bridged * self._config.epochs.length_s:
            problem = Problem(
                "stream_gap", Cause.LOSS, f"{1000 * bridged_s:.0f} ms of samples are lost: too much to bridge"
            )
        first -= self.resampler.reach
        oldest = max(first - self.path.filter.memory, self._clearances.oldest)
        clearances = self._clearances[oldest:stop]
        restarts = np.flatnonzero(self._restarts[oldest:stop])
        restart = oldest + int(restarts[-1]) if len(restarts) else _NEVER
        return Window(index, self.epoch(index), filtered, float(clearances.min()), problem, first, restart, bridged_s)

    def newest_problem(self) -> Problem | None:
        """What would spoil an epoch that ended now. Nothing, until there are enough samples for one."""
        if self.produced < self.n_times:
            return None
        window = self.cut(self.produced - self.n_times)
        return window if isinstance(window, Problem) else window.problem

    def epoch(self, index: int) -> Array:
        """The classifier's input, (channels, times)."""
        epoch = np.ascontiguousarray(self.standardised[index : index + self.n_times].T)
        return zscore(epoch) if self._config.signal.standardise == "zscore" else epoch

    def _sample_problem(self, first: int, stop: int) -> Problem | None:
        def since(seconds: float) -> int:
            return max(first - round(seconds * self._sfreq), 0)

        config = self._config
        # The resampler looks back too, and must not reach across a restart.
        start = min(since(config.signal.settle_s), max(first - self.resampler.reach, 0))
        flaws = self._flaws[start:stop]
        culprits = self._culprits[start:stop]
        if config.signal.settle_s == 0 and flaws[0] == Flaw.BREAK:
            flaws = np.concatenate([[Flaw.NONE], flaws[1:]])
        if problem := flaw_problem(flaws, culprits, first - start, self._kept):
            return problem
        start = since(_JITTER_LOOKBACK_S)
        start += int(np.flatnonzero(self._flaws[start : first + 1] == Flaw.BREAK).max(initial=0))
        tolerance = config.quality.rate_tolerance
        if problem := timing.timing_problem(self._stamps[start:stop], first - start, self._sfreq, tolerance):
            return problem
        start = since(_REPEAT_LOOKBACK_S)
        return repeat_problem(self._digests[start:stop], first - start) or self._loop_problem(first, stop)

    def _loop_problem(self, first: int, stop: int) -> Problem | None:
        if not (loop := self._loops and self._loops.within(first, stop)):
            return None
        detail = (
            f"{self._kept[loop.channel]} repeats what it sent {loop.lag_s:.1f} s earlier: "
            "look for a driver that loops its buffer, a recording being played, or a test signal"
        )
        return Problem("bad_signal", Cause.LOOP, detail)

    def _head_problem(self, filtered: Array) -> Problem | None:
        head = self.baseline.head if self._config.quality.check_head else None
        return self._gauge.problem(self._gauge.shape(filtered, self.baseline.amplitude_uv), head) if head else None

    def _noise_problem(self, stop: int) -> Problem | None:
        """Judges the span before an epoch's end. Spans end on a grid, so that overlapping epochs share the work."""
        if self._structure is None:
            return None
        stop -= stop % max(round(_STRUCTURE_HOP_S * self._config.signal.rate_hz), 1)
        if (start := stop - self._structure.n_times) < self.filtered.oldest:
            return None  # The stream's first seconds, which warm-up covers.
        if self._last_structure[0] != stop:
            self._last_structure = stop, self._structure(self.filtered[start:stop].T)
        return NO_HEAD if self._last_structure[1] < self._config.constants.noise_structure else None
