"""The thread that owns the pipeline: deliveries in, decisions out, and a snapshot of how things stand."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import pylsl

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.guard.pipeline import Condition, Pipeline, Step
from streamguard.live.clock import Clock
from streamguard.live.feed import Feed, Markers, Samples
from streamguard.live.lsl.reader import Delivery, Link, Schedule
from streamguard.live.lsl.unix_time import unix_origin
from streamguard.live.outputs.log import DecisionLog
from streamguard.live.outputs.outbox import Issued, Outbox
from streamguard.live.outputs.scope import Scope
from streamguard.live.signal_watch import SignalWatch
from streamguard.preprocessing.epoching.stream import Format
from streamguard.preprocessing.soundness.quality import Problem
from streamguard.recordings.markers import Triggers
from streamguard_client.status import State

_LONGEST_TICK_S = 0.125
_EPOCHS_AHEAD = 4
_STALL_S = 0.5
_PUBLISH_S = 0.001
_LAST_ECHO_S = 0.5

_QUEUED_DELIVERIES = 64


@dataclass(frozen=True)
class Snapshot:
    taken: float
    """On the monotonic clock. An old snapshot means that the engine is stuck."""
    state: State
    detail: str
    problems: dict[str, str]
    condition: Condition
    counts: dict[str, int]
    signal_problem: Problem | None
    """What would spoil an epoch that ended now."""
    traces: Array | None
    """(n, channels): the last seconds of filtered signal, in robust SDs."""


class Engine(threading.Thread):
    def __init__(
        self,
        pipeline: Pipeline,
        log: DecisionLog | None,
        restamp: bool,
        hears_triggers: Callable[[bool], bool],
        publish: Callable[[Issued], None],
        record: Callable[[Issued], None],
        fail: Callable[[Exception], None],
    ) -> None:
        """Each decision goes to `publish` at once, and to `record` and the log when its delivery is known."""
        super().__init__(name="guard", daemon=True)
        self.deliveries: queue.Queue[Delivery] = queue.Queue(_QUEUED_DELIVERIES)
        self.stopping = threading.Event()
        self.traces_wanted_until = 0.0
        self._tick_s = min(max(pipeline.bundle.config.policy.ttl_s / 4, 0.01), _LONGEST_TICK_S)
        self.schedule = Schedule(self._tick_s)
        self._n_samples = 0
        self._pipeline, self._log, self._fail = pipeline, log, fail
        self._publish, self._record, self._outbox = publish, record, Outbox()
        self._feed = Feed(pipeline, Clock(unix_origin, restamp))
        self._links = {True: Link(True, "waiting", "looking for the EEG stream")}
        self._format: Format | None = None
        self._hears_triggers, self._had_markers = hears_triggers, False
        """Whether there has been a marker stream decides whether trigger channels count."""
        self._scope = Scope(pipeline.bundle, pipeline.source)
        self._watch = SignalWatch()
        self._counts: Counter[str] = Counter()
        self._heard = 0.0
        self._scoring_problem: str | None = None
        self.snapshot = self._take_snapshot()

    def run(self) -> None:
        try:
            ticked = 0.0
            while not (self.stopping.is_set() and self.deliveries.empty()):
                try:
                    self._handle(self.deliveries.get(timeout=self._tick_s))
                except queue.Empty:
                    ticked = 0.0
                if (now := pylsl.local_clock()) - ticked >= self._tick_s:
                    ticked = now
                    self._issue(self._feed.tick(now))
                    if self._watch.wants_look(self._signal_s):
                        self._watch.observe(self._pipeline.signal_problem(), self._signal_s)
                    if self._log:
                        self._log.retry()
                    self.snapshot = self._take_snapshot()
                self._settle()
            self._issue(self._feed.flush())
            self.snapshot = self._take_snapshot()
        except Exception as error:  # The service goes offline, which consumers take as a stop.
            self._fail(error)
        finally:
            self._settle_all()

    def hear(self, message: bytes) -> None:
        """The broker has passed this back. An empty delivery wakes the thread, unless it is busy anyway."""
        if self._outbox.hear(message):
            with suppress(queue.Full):
                self.deliveries.put_nowait(None)

    @property
    def _signal_s(self) -> float:
        return self._n_samples / self._pipeline.source.sfreq

    def _handle(self, delivery: Delivery) -> None:
        if isinstance(delivery, Samples):
            self._heard = time.monotonic()
            self._scope.push(delivery.values)
            self._n_samples += len(delivery.stamps)
            self._issue(self._feed.samples(delivery, pylsl.local_clock()))
            self.schedule.due_counts = [
                self._n_samples + more for more in self._pipeline.samples_until_due(_EPOCHS_AHEAD)
            ]
        elif isinstance(delivery, Markers):
            self._issue(self._feed.markers(delivery, pylsl.local_clock()))
        elif isinstance(delivery, Bundle):
            self._issue(self._pipeline.take_up(delivery))
            self._scope = Scope(delivery, self._pipeline.source)
        elif isinstance(delivery, Link):
            self._links[delivery.is_eeg] = delivery
            if delivery.is_eeg:
                self._relink(delivery)
            elif delivery.state == "connected":
                self._had_markers = True
                self._feed.clock.restart_markers()
            source = self._format if self._hears_triggers(self._had_markers) else None
            if delivery.is_eeg or not source:
                self._feed.triggers = Triggers(source.channels, source.triggers) if source and source.triggers else None

    def _relink(self, link: Link) -> None:
        if link.state == "unfit" and self._format is None:
            raise StreamGuardError(link.detail)
        if link.state == "lost":
            self._issue(self._feed.flush())
        if link.format:
            if link.format != self._format:
                self._pipeline.switch_to(link.format)
            self._format = link.format
            self._n_samples = 0
            self.schedule.due_counts = ()
            self._scope = Scope(self._pipeline.bundle, link.format)
            self._watch = SignalWatch()
            self._pipeline.interrupt()
            self._feed.clock.restart()

    def _issue(self, steps: Iterable[Step]) -> None:
        one = None
        for step in steps:
            one = Issued(step.decision, step.decision.to_json(), step.verdict.window, step.attempt)
            self._outbox.add(one)
            self._publish(one)
            self._counts[one.decision.reason] += 1
            if one.window:
                self._watch.observe(one.window.problem, self._signal_s)
            if one.window and not one.window.problem:
                self._scoring_problem = one.decision.detail if one.decision.reason == "error" else None
        if one and self.deliveries.empty():
            time.sleep(_PUBLISH_S)  # The publisher needs the interpreter more than the log and the status do.

    def _settle(self) -> None:
        for one in self._outbox.settled():
            self._record(one)
            if self._log:
                self._log.write(one.json)

    def _settle_all(self) -> None:
        """A guard that is stopping waits for no long expiry."""
        deadline = time.monotonic() + _LAST_ECHO_S
        self._settle()
        while self._outbox and time.monotonic() < deadline:
            time.sleep(_PUBLISH_S)
            self._settle()
        self._outbox.give_up()
        self._settle()

    def _take_snapshot(self) -> Snapshot:
        now = time.monotonic()
        link, markers = self._links[True], self._links.get(False)
        condition = self._pipeline.condition
        state: State
        if link.state != "connected":
            state, detail = "refused" if link.state in ("ambiguous", "unfit") else "waiting", link.detail
        elif now - self._heard > _STALL_S:
            state, detail = "stalled", "the EEG stream is connected but sends nothing"
        else:
            state, detail = "running" if condition.is_warm else "warming_up", link.detail
            detail += "".join(
                f"; {name} is skipped until `calibrate` is run at this rate" for name in condition.dropped
            )
        is_flowing = state in ("running", "warming_up")
        lacks_cues = markers is not None and markers.state != "connected" and not self._feed.triggers
        problems = {
            "markers": markers.detail if markers and lacks_cues else self._feed.marker_problem,
            **condition.stimulus_problems,
            "clock": self._feed.clock.problem if link.state == "connected" else None,
            "log": self._log.problem if self._log else None,
            "scoring": self._scoring_problem,
            **(self._watch.problems() if is_flowing else {}),
            "check": condition.hold.why if condition.hold else self._pipeline.bundle.provenance.failure,
        }
        return Snapshot(
            taken=now,
            state=state,
            detail=detail,
            problems={part: problem for part, problem in problems.items() if problem},
            condition=condition,
            counts=dict(self._counts),
            signal_problem=self._watch.problem,
            traces=self._scope.traces() if is_flowing and now < self.traces_wanted_until else None,
        )
