"""The guard: samples and markers in, one decision for each due epoch out. It does no I/O."""

import copy
import math
import secrets
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from streamguard.config import StreamGuardError, limits
from streamguard.config.units import microvolts_per
from streamguard.guard.alarm import Alarm
from streamguard.guard.bundle import Bundle
from streamguard.guard.drift import Drift
from streamguard.guard.verdict import Verdict, judge
from streamguard.messages.decision import Decision, EpochSpan, Mode
from streamguard.messages.status import AlarmState
from streamguard.preprocessing.epocher import CueEpocher, Due, SlidingEpocher
from streamguard.preprocessing.history import LONGEST_PUSH_S, History, Window
from streamguard.preprocessing.quality import Problem
from streamguard.recordings import Array
from streamguard.recordings.names import marker_text

_LARGEST_TIME = 1e15
_STREAM_CHECKS = ("signal_quality", "timing", "drift", "alarm")


class Guard:
    """Use one from one thread at a time. `streamguard.load` makes it."""

    def __init__(
        self,
        bundle: Bundle,
        channels: Sequence[str] | None = None,
        sfreq: float | None = None,
        unit: str = "uV",
        seed: int | None = None,
        *,
        guard_id: str = "default",
        mode: Mode = "enforce",
    ) -> None:
        config = bundle.config
        self._bundle, self._id, self._mode = bundle, guard_id, mode
        self._seed = secrets.randbits(128) if seed is None else seed % 2**128
        self._run, self._seq = secrets.token_hex(4), 0
        hop_s = config.epochs.hop_s
        self._epocher = SlidingEpocher(config, hop_s) if hop_s else CueEpocher(config)
        self._drift, self._alarm = Drift(bundle), Alarm(config)
        self._holds = config.policy.alarm_hold
        self._observer: Callable[[Decision, Window | None], None] | None = None
        self._last_stamp: float | None = None
        self._interrupted = False
        self._now = -math.inf
        """The stream's clock as last told; without it nothing is late."""
        self._entered = time.perf_counter()
        self._counts_own_time = True
        """Off in a replay, whose decisions must not depend on the machine's speed."""
        self._set_format(
            config.signal.channels if channels is None else channels,
            bundle.provenance.sfreq if sfreq is None else sfreq,
            unit,
        )

    @property
    def channels(self) -> list[str]:
        """The columns that `push` expects."""
        return list(self._channels)

    @property
    def sfreq(self) -> float:
        return self._sfreq

    @property
    def epoch_shape(self) -> tuple[int, int]:
        """The (channels, times) that `check` expects."""
        return self._bundle.config.epoch_shape

    @property
    def alarm(self) -> AlarmState:
        return self._alarm.state

    def mark(self, marker: object, timestamp: float) -> None:
        """Announce a cue, before or after its samples. Unknown markers and duplicates are ignored."""
        text = marker_text(marker)
        if len(text) > limits.MAX_MARKER_CHARS:
            raise StreamGuardError(f"a marker has {len(text)} characters; the limit is {limits.MAX_MARKER_CHARS}")
        if not abs(timestamp) < _LARGEST_TIME:
            raise StreamGuardError(f"marker {text!r} has the timestamp {timestamp}; expected seconds")
        if text in self._bundle.config.epochs.markers:
            self._epocher.mark(text, float(timestamp))

    def push(self, samples: ArrayLike, timestamps: ArrayLike, *, now: float | None = None) -> list[Decision]:
        """Take (n, channels) samples and their n times in seconds.

        With `now`, the present in the stream's clock, an epoch that ended too long ago is `late`.
        """
        values, stamps = self._checked(samples, timestamps)
        self._enter(now)
        if not len(stamps):
            return self._decide_ready()
        steps = np.diff(stamps, prepend=stamps[0] - 1 / self._sfreq if self._last_stamp is None else self._last_stamp)
        breaks = np.abs(steps - 1 / self._sfreq) > max(self._bundle.config.quality.max_gap_s, 2 / self._sfreq)
        breaks[0] |= self._interrupted
        self._interrupted = False
        edges = {*range(0, len(stamps), round(LONGEST_PUSH_S * self._sfreq)), *np.flatnonzero(breaks), len(stamps)}
        decisions = []
        for start, stop in pairwise(sorted(edges)):
            if breaks[start] and self._last_stamp is not None:
                decisions += self._decide_ready()
                lost = self._epocher.broken(self._history, self._last_stamp, float(stamps[start]))
                decisions += map(self._decide, lost)
                self._history.restart()
            with np.errstate(over="ignore", invalid="ignore"):
                self._history.push(values[start:stop] * self._microvolts, stamps[start:stop])
            self._last_stamp = float(stamps[stop - 1])
            self._drift.observe(self._history)
            decisions += self._decide_ready()
        return decisions

    def tick(self, now: float) -> list[Decision]:
        """Reject the epochs whose samples are overdue at `now`, in the stream's clock."""
        self._enter(now)
        ready = self._decide_ready()
        return ready + [self._decide(due) for due in self._epocher.overdue(now - self._bundle.config.policy.ttl_s)]

    def flush(self) -> list[Decision]:
        """Reject the epochs that still wait, since their samples will never come."""
        self._enter(None)
        ready = self._decide_ready()
        return ready + [self._decide(due) for due in self._epocher.remaining()]

    def check(self, epoch: ArrayLike) -> Verdict:
        """Judge one preprocessed epoch, without the checks that need a stream. Changes nothing."""
        with np.errstate(over="ignore"):
            values = _numbers(epoch, "the epoch", np.float32).copy()
        if values.shape != self.epoch_shape:
            raise StreamGuardError(f"the epoch has shape {values.shape}; expected {self.epoch_shape}")
        if not np.isfinite(values).all():
            return Verdict("bad_signal", "the epoch has a NaN or infinite value", skipped=list(self._skipped))
        verdict = judge(self._active, values, (self._seed, zlib.crc32(values.data)), {})
        verdict.skipped.extend(self._skipped)
        return verdict

    # The rest is for StreamGuard's own live, replay and evaluation code.

    def _set_format(self, channels: Sequence[str], sfreq: float, unit: str) -> None:
        """Start on a source, or on its successor of another format. The count, drift and alarm carry on."""
        microvolts = microvolts_per(unit)
        self._history = History(self._bundle.config, channels, sfreq, self._bundle.amplitude_uv)
        self._channels, self._sfreq, self._microvolts = tuple(channels), float(sfreq), microvolts
        self._active = self._bundle.for_source(sfreq)
        self._dropped = [name for name in self._bundle.panel.detectors if name not in self._active.panel.detectors]
        self._skipped = [*self._bundle.skipped, *self._dropped, *_STREAM_CHECKS]
        self._drift.renumber()
        self._interrupt()

    def _interrupt(self) -> None:
        """The next sample does not follow on from the last, whatever its stamp says."""
        self._interrupted = True

    def _fork(self) -> "Guard":
        """An independent guard in the same state."""
        shared = (
            self._bundle,
            self._active,
            self._bundle.config,
            self._bundle.config.policy,
            self._bundle.config.epochs,
        )
        return copy.deepcopy(self, {id(part): part for part in shared})

    def _window(self, index: int) -> Window | Problem:
        """An `epoch` attack replaces this, to reach between the preprocessing and the classifier."""
        return self._history.cut(index)

    def _enter(self, now: float | None) -> None:
        if now is not None:
            if not abs(now) < _LARGEST_TIME:
                raise StreamGuardError(f"the time is {now}; expected seconds")
            self._now = now
        self._entered = time.perf_counter()

    def _checked(self, samples: ArrayLike, timestamps: ArrayLike) -> tuple[Array, Array]:
        values, stamps = _numbers(samples, "the samples"), _numbers(timestamps, "the timestamps")
        if not values.size and not stamps.size:
            return values, stamps
        if stamps.ndim != 1 or values.shape != (len(stamps), len(self._channels)):
            raise StreamGuardError(
                f"got samples of shape {values.shape} and timestamps of shape {stamps.shape}; "
                f"expected (n, {len(self._channels)}) and (n,)"
            )
        known = np.abs(stamps) < _LARGEST_TIME
        if known.all():
            return values, stamps
        # A sample with no time keeps its place, but cannot be vouched for.
        if self._last_stamp is None:
            skip = int(known.argmax()) if known.any() else len(known)
            values, stamps, known = values[skip:], stamps[skip:], known[skip:]
        position = np.arange(len(known))
        before = np.maximum.accumulate(np.where(known, position, -1))
        filled = np.append(stamps, self._last_stamp or 0.0)[before] + (position - before) / self._sfreq
        return np.where(known[:, None], values, np.nan), filled

    def _decide_ready(self) -> list[Decision]:
        if self._interrupted and self._last_stamp is not None and not self._history.received:
            return []
        return [self._decide(due) for due in self._epocher.ready(self._history, self._sfreq)]

    def _age_s(self, end: float) -> float:
        return self._now + (time.perf_counter() - self._entered) * self._counts_own_time - end

    def _decide(self, due: Due) -> Decision:
        config = self._bundle.config
        end, ttl_s = due.start + config.epochs.length_s, config.policy.ttl_s
        window = None
        if isinstance(due.place, Problem):
            verdict = Verdict(due.place.reason, due.place.detail)
        elif self._age_s(end) > ttl_s:
            verdict = Verdict("late", self._lateness(end))
        elif isinstance(cut := self._window(due.place), Problem):
            verdict = Verdict(cut.reason, cut.detail)
        else:
            window, verdict = cut, self._judge(cut, due.start)
        age_s = self._age_s(end)
        if verdict.reason == "ok" and age_s > ttl_s:
            verdict = replace(verdict, reason="late", detail=self._lateness(end))
        accepted = verdict.prediction if verdict.reason == "ok" else None
        issued_at = time.time()
        decision = Decision(
            guard=self._id,
            run=self._run,
            seq=self._seq,
            mode=self._mode,
            decision="accept" if accepted else "reject",
            reason=verdict.reason,
            detail=verdict.detail,
            command=accepted.label if accepted else None,
            prediction=verdict.prediction,
            p_value=verdict.p_value,
            detectors=verdict.detectors,
            epoch=EpochSpan(due.start, end, due.marker),
            issued_at=issued_at,
            expires_at=issued_at + ttl_s - max(age_s, 0.0),
            latency_ms=1000 * (time.perf_counter() - self._entered),
            bundle=self._bundle.checksum[:23],
        )
        self._seq += 1
        if self._observer:
            self._observer(decision, window)
        return decision

    def _lateness(self, end: float) -> str:
        return (
            f"the epoch ended {self._age_s(end):.2f} s ago: its samples or marker were held up, "
            "scoring is too slow, or the source's clock is behind"
        )

    def _judge(self, window: Window, start: float) -> Verdict:
        if window.problem:
            return Verdict(window.problem.reason, window.problem.detail)
        config, shifts = self._bundle.config, self._drift.shifts(window.index)
        verdict = judge(self._active, window.epoch, (self._seed, window.index), shifts or {})
        if verdict.surprise is None:
            return verdict
        if shifts is None:
            detail = f"learning the signal's level over the first {config.policy.warmup_s:g} s"
            return replace(verdict, reason="warming_up", detail=detail)
        artefact = window.levels.artefact(config.signal.channels, config.quality.artefact_peak)
        if verdict.reason == "attack" and artefact:
            return replace(verdict, reason=artefact.reason, detail=f"{artefact.detail}; {verdict.detail}")
        self._alarm.observe(start, verdict.surprise, is_clean=verdict.reason == "ok")
        if self._alarm.raised and self._holds and verdict.reason == "ok":
            return replace(verdict, reason="alarm", detail="held: recent epochs add up to an attack")
        return verdict


def _numbers(values: ArrayLike, what: str, kind: type[np.floating] = np.float64) -> Array:
    try:
        return np.asarray(values, dtype=kind)
    except (TypeError, ValueError) as error:
        raise StreamGuardError(f"{what} must be a rectangular array of numbers: {error}") from error
