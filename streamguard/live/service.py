"""One live guard, from its readers to its sinks."""

import asyncio
import gc
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.guard.check_status import CHECK_HOURS, CheckRules
from streamguard.guard.pipeline import Pipeline
from streamguard.live.bundle_file import BundleFile
from streamguard.live.engine import Engine
from streamguard.live.lsl.reader import Reader
from streamguard.live.lsl.streams import Overrides, hears_triggers, map_format, marker_names
from streamguard.live.mqtt.publisher import Publisher
from streamguard.live.mqtt.rivals import LISTEN_S
from streamguard.live.outputs.log import DecisionLog
from streamguard.live.outputs.outbox import Issued
from streamguard.live.outputs.sinks import MarkerOutlet, RejectStore
from streamguard.markers.key_claim import KeyClaim
from streamguard_client import Status
from streamguard_client.decision import Mode
from streamguard_client.endpoint import TIMEOUT_S, Endpoint
from streamguard_client.topics import Topics

NEEDS_KEY = (
    "this guard's stimulus is secret, and plain markers would give it away. Make a key with `streamguard key`, seal "
    "the markers with it, and add --key; or try the guard with --mode shadow"
)
_STUCK_S = 0.6
_HEAD_START_S = 0.003
_SWITCH_INTERVAL_S = 0.0005
"""Python's default of 5 ms is how long a woken thread could wait for its turn."""


@dataclass(frozen=True)
class Options:
    stream: str
    markers: str | None = None
    """By default see `marker_names`. Sliding windows need none."""
    mqtt: str | None = None
    broker_port: int = 1883
    guard_id: str = "default"
    mode: Mode = "enforce"
    log: Path | None = None
    seed: int | None = None
    overrides: Overrides = field(default_factory=Overrides)
    restamp: bool = False
    ignores_no_go: bool = False
    check_hours: float = CHECK_HOURS
    lsl_out: bool = False
    save_rejected: Path | None = None
    most_saved: int = 200
    key: bytes | None = field(default=None, repr=False)
    is_sped_up: bool = False
    """The source plays faster than real time, so its clock is bound to run ahead."""

    @property
    def check_rules(self) -> CheckRules:
        """A shadow guard shows what the decoder would do, so a failed check does not hold it."""
        return CheckRules(self.mode == "enforce" and not self.ignores_no_go, self.check_hours)


class Service:
    def __init__(self, source: Bundle | BundleFile, options: Options) -> None:
        """From a file, it takes up each new check that is stored there."""
        self._file = source if isinstance(source, BundleFile) else None
        bundle = source.bundle if isinstance(source, BundleFile) else source
        if bundle.config.commands.secret and options.key is None and options.mode == "enforce":
            raise StreamGuardError(NEEDS_KEY)
        self.options, self.topics = options, Topics(options.guard_id)
        self._given = Endpoint.parse(options.mqtt) if options.mqtt else None
        self._pipeline = Pipeline(
            bundle,
            seed=options.seed,
            guard_id=options.guard_id,
            mode=options.mode,
            check_rules=options.check_rules,
            key=options.key,
        )
        self.listeners: list[Callable[[Issued], None]] = []
        """Called on the event loop with each decision, once its delivery is known. They must be quick."""
        self.finished = asyncio.Event()
        """Set it to stop. It is also set if the guard cannot go on."""
        self.ended: str | None = None
        """Set when it is stopping as it was asked to: what to call that."""
        self._started_at = time.time()
        self._unheard: list[Issued] = []
        self._failure: Exception | None = None
        self._store: RejectStore | None = None
        self.engine: Engine
        self.endpoint: Endpoint
        self._publisher: Publisher

    @property
    def bundle(self) -> Bundle:
        return self._pipeline.bundle

    @property
    def refuses_some_markers(self) -> bool:
        return self._pipeline.marker_reader.problem is not None

    @property
    def hears_no_marker(self) -> bool:
        """Whether they come, and all are refused."""
        return self._pipeline.marker_reader.refuses_all

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self.engine.snapshot.taken > _STUCK_S

    def status(self) -> Status:
        snapshot, is_stuck = self.engine.snapshot, self.is_stuck
        problems = {
            "broker": self._publisher.problem,
            "saving": self._store.problem if self._store else None,
            "bundle": self._file.problem if self._file else None,
        }
        own = {part: text for part, text in snapshot.problems.items() if part != "clock" or not self.options.is_sped_up}
        return Status(
            guard=self.options.guard_id,
            run=self._pipeline.run,
            mode=self.options.mode,
            state="stalled" if is_stuck else snapshot.state,
            detail="scoring or the log is holding up the guard" if is_stuck else snapshot.detail,
            problems=own | {part: problem for part, problem in problems.items() if problem},
            promise=self._pipeline.promise,
            alarm=snapshot.condition.alarm,
            counts=snapshot.counts,
            issued_at=time.time(),
            started_at=self._started_at,
            bundle=self.bundle.checksum[:23],
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, waiting epochs are rejected, everything is published and logged, and the status is offline."""
        loop, options, config = asyncio.get_running_loop(), self.options, self.bundle.config
        async with AsyncExitStack() as stack:
            if options.key:
                self._pipeline.marker_reader.claim = claim = KeyClaim(options.key, gives_way=False)
                stack.callback(claim.release)
            log = DecisionLog(options.log) if options.log else None
            if log:
                stack.callback(log.close)
            self.endpoint = self._given or await stack.enter_async_context(self._embedded())
            self._publisher = Publisher(
                self.endpoint, self.topics, self.status, lambda message: self.engine.hear(message)
            )
            outlet = MarkerOutlet(options.guard_id, options.mode) if options.lsl_out else None
            if options.save_rejected:
                self._store = RejectStore(
                    options.save_rejected, options.most_saved, config.signal.channels, config.signal.rate_hz
                )
                self.listeners.append(self._store.offer)
                stack.callback(self._store.close)

            def publish(issued: Issued) -> None:
                loop.call_soon_threadsafe(self._publisher.send, issued)
                if outlet:
                    outlet.send(issued)

            def record(issued: Issued) -> None:
                loop.call_soon_threadsafe(self._dispatch, issued)

            def fail(error: Exception) -> None:
                self._failure = error
                loop.call_soon_threadsafe(self.finished.set)

            events = options.overrides.event_channels(config)
            hears = partial(hears_triggers, bool(events), options.markers)
            self.engine = engine = Engine(self._pipeline, log, options.restamp, hears, publish, record, fail)
            readers = [
                Reader(
                    lambda _: [options.stream],
                    engine.deliveries,
                    engine.stopping,
                    partial(map_format, config=config, overrides=options.overrides),
                    schedule=engine.schedule,
                )
            ]
            if self._pipeline.paradigm.hears_markers:
                names = partial(marker_names, options.stream, options.markers)
                readers.append(Reader(names, engine.deliveries, engine.stopping, None, events))
            sys.setswitchinterval(_SWITCH_INTERVAL_S)
            # A full collection would otherwise walk every library's objects in the middle of a decision.
            gc.freeze()
            engine.start()
            publishing = asyncio.create_task(self._publisher.run())
            publishing.add_done_callback(lambda _: self.finished.set())
            stack.push_async_callback(self._wind_down, readers, publishing)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._publisher.tried.wait(), 1 + LISTEN_S)
            if publishing.done():
                publishing.result()
            for reader in readers:
                reader.start()
            if self._file:
                watched = (engine.deliveries.put, engine.stopping)
                threading.Thread(target=self._file.watch, args=watched, name="bundle", daemon=True).start()
            yield
        if self._failure:
            raise self._failure

    def end(self, headline: str = "Stopped") -> None:
        """Stop as asked, which is no failure."""
        self.ended = self.ended or headline
        self.finished.set()

    def _embedded(self) -> AbstractAsyncContextManager[Endpoint]:
        from streamguard.live.mqtt.broker import embedded_broker

        return embedded_broker(self.options.broker_port)

    def _dispatch(self, issued: Issued) -> None:
        """The device goes first. The terminal, the dashboard and the rest would hold its message up."""
        self._unheard.append(issued)
        asyncio.get_running_loop().call_later(_HEAD_START_S, self._tell_listeners)

    def _tell_listeners(self) -> None:
        unheard, self._unheard = self._unheard, []
        for issued in unheard:
            for listener in self.listeners:
                listener(issued)

    async def _wind_down(self, readers: list[Reader], publishing: "asyncio.Task[None]") -> None:
        self.engine.stopping.set()
        for thread in (self.engine, *readers):
            if thread.is_alive():
                await asyncio.to_thread(thread.join, 2 * TIMEOUT_S)
        self._tell_listeners()
        self._publisher.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(publishing, TIMEOUT_S)
