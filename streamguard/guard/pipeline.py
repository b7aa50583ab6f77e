"""The stages composed: samples -> stream -> window -> judge -> verdict -> policy -> command rule -> decision.

Live use, replay, evaluation and the public `Guard` all run this. Each method is a generator and does its work as
it is read, so that a decision can leave before the next is made.
"""

import math
import secrets
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.causes import Cause
from streamguard.config import StreamGuardError, limits
from streamguard.guard.check_status import CheckRules, CheckStatus, Hold, promise_of, threshold_of
from streamguard.guard.judge import Judge
from streamguard.guard.policy import Policy
from streamguard.markers.reader import Marker, MarkerReader
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.preprocessing.epoching.history import LONGEST_PUSH_S, Window
from streamguard.preprocessing.epoching.stream import LARGEST_TIME, Format, Stream
from streamguard.preprocessing.soundness.quality import Problem
from streamguard.recordings import Recording
from streamguard.recordings.markers import marker_text
from streamguard.rules.verdict import Verdict
from streamguard_client.decision import REPLAY_PREFIX, Decision, EpochSpan, Mode
from streamguard_client.status import AlarmState

OVERDUE = Problem("stream_gap", Cause.OVERDUE, "the epoch's samples did not arrive in time")
_UNJUDGED = Verdict("ok", "")
_MOST_ARRIVALS = 10_000


@dataclass(frozen=True)
class CallTime:
    """When a call is made."""

    now: float | None = None
    """In the stamps' clock. Until it has been told once, only a sealed epoch can be late."""
    to_source_s: float = 0.0
    """Added to an epoch's times in its decision, where the stamps have been moved from the source's own clock."""
    waited_s: float = 0.0
    """How long the call's samples have been on this machine."""


@dataclass(frozen=True)
class Step:
    """One due epoch."""

    decision: Decision
    verdict: Verdict
    """The judge's, before the policy and the rule."""
    attempt: Hashable | None = None
    """The same for all the epochs of one cue or selection. None where only labels could tell attempts apart."""


@dataclass(frozen=True)
class Condition:
    """How the stages stand, for a status."""

    is_warm: bool
    alarm: AlarmState
    dropped: list[str]
    """The detectors that cannot run at the source's rate."""
    hold: Hold | None
    expires_at: float
    """The Unix time at which the check stops counting, which may be never."""
    stimulus_problems: dict[str, str]


class Pipeline:
    def __init__(
        self,
        bundle: Bundle,
        source: Format | None = None,
        seed: int | None = None,
        *,
        guard_id: str = "default",
        mode: Mode = "enforce",
        simulated: bool = False,
        scenario: str = "",
        check_rules: CheckRules | None = None,
        key: bytes | None = None,
    ) -> None:
        """With `simulated`, the time spent on scoring makes nothing late: the machine's speed must not matter.

        `scenario` is the digest of what is replayed, which the run's name carries.
        """
        self.bundle = bundle
        self.run = _run_name(simulated, scenario)
        self.paradigm = paradigm_of(bundle.config)
        self.paradigm.check_witness(bundle.witness)
        self.marker_reader = MarkerReader(bundle.config.epochs.marker_pattern, self.paradigm.is_cue, key)
        self.promise = promise_of(bundle.config, self.marker_reader.has_key)
        """What is enforced now."""
        self.transform: Callable[[Window], Window] | None = None
        """Stands between the stream and the judge, where an `epoch` attack does."""

        source = source or Format(bundle.config.signal.channels, bundle.provenance.sfreq)
        self._seed = secrets.randbits(128) if seed is None else seed % 2**128
        self._check_rules = check_rules or CheckRules()
        self._rule = self.paradigm.rule(bundle.config, bundle.odds, threshold_of(bundle), bundle.provenance.rounds)
        self._stream = Stream(bundle.config, source, bundle.baseline)
        self._judge = Judge(bundle, source.sfreq, self._seed, self._rule.demands)
        self._policy = Policy(bundle.config, CheckStatus(bundle, source.sfreq, self._check_rules))
        self._rule.switch_to(self._judge.prover)

        self._id = guard_id
        self._mode = mode
        self._simulated = simulated
        self._seq = 0
        self._arrivals: deque[tuple[int, float]] = deque(maxlen=_MOST_ARRIVALS)
        """Each chunk's first sample, and when it came."""
        self._sealed_at: dict[float, float] = {}
        """For the start of each sealed epoch that is due, the same by the seal's Unix time."""
        self._now = -math.inf
        self._to_source_s = 0.0
        self._entered = time.perf_counter()

    @property
    def source(self) -> Format:
        return self._stream.source

    @property
    def condition(self) -> Condition:
        check_status = self._policy.check_status
        return Condition(
            is_warm=self._judge.is_warm,
            alarm=self._policy.alarm,
            dropped=self._judge.dropped,
            hold=check_status.hold,
            expires_at=check_status.expires_at,
            stimulus_problems=self._rule.problems,
        )

    def switch_to(self, source: Format) -> None:
        """Go on with a source of another format. The count, drift and alarm carry on."""
        self._stream.switch_to(source)
        self._judge.switch_to(source.sfreq)
        self._rule.switch_to(self._judge.prover)
        self._policy.check_status = CheckStatus(self.bundle, source.sfreq, self._check_rules)
        self._arrivals.clear()

    def take_up(self, bundle: Bundle) -> Iterator[Step]:
        """Go on under the check in this bundle, whose settings are the same but for its rates and its delay.

        If it was mended, the epochs that wait are rejected and warm-up begins again. The count and the alarm carry on.
        """
        source, is_mended = self.source, bundle.basis != self.bundle.basis
        if is_mended:
            yield from self.flush(CallTime(to_source_s=self._to_source_s))
        self.bundle = bundle
        self.promise = replace(
            promise_of(bundle.config, self.marker_reader.has_key), any_signal=self.promise.any_signal
        )
        self._rule.config = bundle.config
        self._rule.least_lead = threshold_of(bundle)
        self._policy.check_status = CheckStatus(bundle, source.sfreq, self._check_rules)
        if is_mended:
            self._stream = Stream(bundle.config, source, bundle.baseline)
            self._judge = Judge(bundle, source.sfreq, self._seed, self._rule.demands)
            self._rule.switch_to(self._judge.prover)
            self._arrivals.clear()
        else:
            self._judge.demand(self._rule.demands)

    def interrupt(self) -> None:
        """The next sample does not follow on from the last, whatever its stamp says."""
        self._stream.interrupt()

    def clock_stepped(self) -> None:
        """A marker may have overtaken the step and been read on the old clock, so no cue that waits is trusted."""
        self._stream.interrupt()
        self._stream.misplace_cues()

    def samples_until_due(self, count: int) -> list[int]:
        return self._stream.samples_until_due(count)

    def signal_problem(self) -> Problem | None:
        """What would spoil an epoch that ended now. Changes no decision."""
        return self._stream.history.newest_problem()

    def check(self, epoch: Array) -> Verdict:
        """An epoch that belongs to no stream. Changes nothing."""
        return self._judge.alone(epoch)

    def mark(self, marker: object, timestamp: float) -> None:
        if not abs(timestamp) < LARGEST_TIME:
            raise StreamGuardError(f"a marker has the timestamp {timestamp}; expected seconds")
        if heard := self.marker_reader(marker_text(marker), float(timestamp)):
            self.hear(heard)

    def hear(self, heard: Marker) -> None:
        if len(heard.text) > limits.MAX_MARKER_CHARS:
            raise StreamGuardError(f"a marker has {len(heard.text)} characters; the limit is {limits.MAX_MARKER_CHARS}")
        if (name := self._rule.mark(heard, self.paradigm.is_cue(heard.text))) is None:
            return
        self._stream.cue(name, heard.time, heard.is_placed)
        for start_s in self.bundle.config.epochs.offsets_s if heard.sealed_at else ():
            self._sealed_at.setdefault(heard.time + start_s, (heard.sealed_at or 0.0) + start_s)
        while len(self._sealed_at) > 4 * limits.MAX_PENDING_EPOCHS:
            del self._sealed_at[next(iter(self._sealed_at))]

    def push(self, samples: ArrayLike, timestamps: ArrayLike, call_time: CallTime) -> Iterator[Step]:
        self._enter(call_time)
        self._arrivals.append((self._stream.history.received, self._entered - call_time.waited_s))
        for due in self._stream.push(samples, timestamps):
            self._judge.follow(self._stream.history)
            yield from self._steps(due)

    def play(self, recording: Recording) -> Iterator[Step]:
        """Every epoch that a recording of the source's format holds whole."""
        times = recording.times()
        markers = deque(sorted(recording.markers(), key=lambda marker: marker[0]))
        stretch = round(LONGEST_PUSH_S * recording.sfreq)
        for first in range(0, len(times), stretch):
            rows = slice(first, first + stretch)
            while markers and markers[0][0] < rows.stop:
                sample, marker = markers.popleft()
                self.mark(marker, times[sample])
            yield from self.push(recording.samples[rows], times[rows], CallTime())

    def tick(self, call_time: CallTime, problem: Problem = OVERDUE) -> Iterator[Step]:
        """Rejects with `problem` the epochs whose samples are overdue."""
        self._enter(call_time)
        yield from self._steps(self._stream.ready())
        yield from self._steps(self._stream.overdue(self._now - self.bundle.config.policy.ttl_s, problem))

    def flush(self, call_time: CallTime) -> Iterator[Step]:
        """Rejects the epochs that still wait."""
        self._enter(call_time)
        yield from self._steps(self._stream.ready() + self._stream.remaining())

    def _enter(self, call_time: CallTime) -> None:
        if call_time.now is not None:
            if not abs(call_time.now) < LARGEST_TIME:
                raise StreamGuardError(f"the time is {call_time.now}; expected seconds")
            self._now = call_time.now
        self._to_source_s = call_time.to_source_s
        self._entered = time.perf_counter()

    def _age_s(self, due: Due) -> float:
        """A sealed epoch is also timed by this machine's own clock, which whoever writes the stream cannot move."""
        length_s = self.bundle.config.epochs.length_s
        if self._simulated:
            return self._now - (due.start + length_s)
        by_stream_s = self._now + time.perf_counter() - self._entered - due.start
        by_seal_s = -math.inf
        if self.marker_reader.has_key and due.marker is not None:
            by_seal_s = time.time() - self._sealed_at.get(due.start, 0.0)
        return max(by_stream_s, by_seal_s) - length_s

    def _steps(self, dues: Iterable[Due]) -> Iterator[Step]:
        """Each stage is given the verdict of the one before, and can only turn an accept into a reject."""
        for due in dues:
            judged = self._judged(due)
            passed = self._policy(judged, due.start, self._age_s(due))
            ruled = self._rule(passed, due)
            assert passed.reason == "ok" or ruled.command is None
            if self._rule.has_repeated and self.promise.any_signal:
                self.promise = replace(self.promise, any_signal=False)
            yield Step(self._decision(due, ruled), judged, self._rule.attempt_of(due))

    def _judged(self, due: Due) -> Verdict:
        if isinstance(due.place, Problem):
            return Verdict.of(due.place)
        # Scoring what has expired would only make the next epoch late too.
        if (expired := self._policy.unless_late(_UNJUDGED, self._age_s(due))) is not _UNJUDGED:
            return expired
        window = self._stream.history.cut(due.place)
        if isinstance(window, Problem):
            return Verdict.of(window)
        return self._judge(self.transform(window) if self.transform else window)

    def _arrival(self, due: Due) -> float:
        """When the epoch's last sample came, or if it never did, when the epoch was given up."""
        if isinstance(due.place, Problem):
            return self._entered
        history = self._stream.history
        stop = history.resampler.needed(due.place + history.n_times)
        return next((time for first, time in reversed(self._arrivals) if first < stop), self._entered)

    def _decision(self, due: Due, verdict: Verdict) -> Decision:
        # The clock is read after every stage and before the age, so that no stall anywhere can lengthen the expiry.
        issued_at = time.time()
        age_s = self._age_s(due)
        if verdict.command is not None:
            verdict = self._policy.unless_late(verdict, age_s)
        config = self.bundle.config
        start = due.start + self._to_source_s
        self._seq += 1
        return Decision(
            guard=self._id,
            run=self.run,
            seq=self._seq - 1,
            mode=self._mode,
            decision="reject" if verdict.command is None else "accept",
            reason=verdict.reason,
            cause=verdict.cause and str(verdict.cause),
            channel=verdict.channel,
            alarm=self._policy.alarm.raised,
            detail=verdict.detail,
            command=verdict.command,
            leading=verdict.leading,
            prediction=verdict.prediction,
            p_value=verdict.p_value,
            detectors=verdict.detectors,
            proof=verdict.proof,
            promise=self.promise,
            stimulus_repeats=self._rule.has_repeated,
            epoch=EpochSpan(start, start + config.epochs.length_s, due.text),
            bridged_s=verdict.window.bridged_s if verdict.window else 0.0,
            issued_at=issued_at,
            expires_at=issued_at + config.policy.ttl_s - max(age_s, 0.0),
            latency_ms=1000 * (time.perf_counter() - self._arrival(due)),
            bundle=self.bundle.checksum[:23],
        )


def _run_name(is_simulated: bool, scenario: str) -> str:
    name = secrets.token_hex(4)
    if is_simulated:
        name = REPLAY_PREFIX + name
    if scenario:
        name = f"{name}-{scenario}"
    return name
