"""From a guard's messages to what a device may safely do."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, overload

import aiomqtt

from streamguard_client.decision import Decision, Leading
from streamguard_client.endpoint import DEFAULT_URL, Endpoint
from streamguard_client.loops import aside
from streamguard_client.promise import Promise
from streamguard_client.status import Status
from streamguard_client.topics import Topics

_RETRY_S = 0.5
_MOST_RUNS = 64
_CONTESTED = "two guards publish under this id"


@dataclass(frozen=True)
class Command:
    """An accepted command, still fresh at the moment when it was yielded."""

    label: str
    decision: Decision


@dataclass(frozen=True)
class Stop:
    """Bring the device to rest. Commands resume by themselves when the guard does."""

    reason: str


@dataclass(frozen=True)
class Feedback:
    """A fresh reject, to show to the user. It must never move the device."""

    decision: Decision

    @property
    def leading(self) -> Leading | None:
        """The command that is building up."""
        return self.decision.leading


class Filter:
    """The consumer's rules, apart from any network."""

    def __init__(self, guard_id: str, silence_s: float, feedback: bool = False, demand: Promise | None = None) -> None:
        self._topics, self._silence_s, self._feedback = Topics(guard_id), silence_s, feedback
        self._demand = demand or Promise()
        self._newest: dict[str, int] = {}
        self._stopped: Stop | None = None
        self._heard: dict[str, float] = {}
        """When each enforcing run was last heard, the latest last."""
        self._contested_until = 0.0
        self.deadline = time.monotonic() + silence_s

    def stop(self, reason: str) -> Stop | None:
        """A Stop, unless the last thing said was the same."""
        previous, self._stopped = self._stopped, Stop(reason)
        return None if previous == self._stopped else self._stopped

    def take(self, topic: str, payload: bytes, retained: bool) -> Command | Stop | Feedback | None:
        try:
            if topic == self._topics.status:
                return self._status(Status.from_json(payload))
            if topic == self._topics.decisions() and not retained:
                return self._decision(Decision.from_json(payload))
        except ValueError:
            return self.stop("the guard's topics carry a message that cannot be read")
        return None

    def _status(self, status: Status) -> Stop | None:
        # The last will of a guard that has been replaced, or a shadow's word, says nothing of the one that enforces.
        if (status.state == "offline" or status.mode != "enforce") and self._another_enforces(status.run):
            return None
        if status.state == "offline":
            return self.stop("the guard is offline")
        if abs(time.time() - status.issued_at) > self._silence_s:
            return None
        self.deadline = time.monotonic() + self._silence_s
        if status.mode != "enforce":
            return self.stop("the guard is in shadow mode")
        if self._is_contested(status.run):
            return self.stop(_CONTESTED)
        if shortfall := status.promise.shortfall(self._demand):
            return self.stop(f"the guard offers {shortfall}")
        if status.alarm.raised:
            return self.stop("the guard's alarm is raised")
        if status.state != "running":
            return self.stop(f"the guard is {status.state.replace('_', ' ')}")
        self._stopped = None
        return None

    def _decision(self, decision: Decision) -> Command | Stop | Feedback | None:
        if decision.guard != self._topics.guard_id or decision.seq <= self._newest.get(decision.run, -1):
            return None
        self._newest[decision.run] = decision.seq
        if len(self._newest) > _MOST_RUNS:
            del self._newest[next(iter(self._newest))]
        now = time.time()
        # A decision from the future means that the clocks disagree, and then its expiry means nothing.
        if not decision.issued_at - self._silence_s < now < decision.expires_at:
            return None
        self.deadline = time.monotonic() + self._silence_s
        if decision.mode == "enforce" and self._is_contested(decision.run):
            return self.stop(_CONTESTED)
        if shortfall := decision.promise.shortfall(self._demand):
            return self.stop(f"the guard offers {shortfall}")
        if decision.accepted and decision.mode == "enforce" and decision.command is not None:
            self._stopped = None
            return Command(decision.command, decision)
        return Feedback(decision) if self._feedback and decision.mode == "enforce" else None

    def _another_enforces(self, run: str) -> bool:
        newest = next(reversed(self._heard), run)
        return newest != run and time.monotonic() - self._heard[newest] < self._silence_s

    def _is_contested(self, run: str) -> bool:
        """A new run is a restart. A run that speaks again after another has spoken is one of two."""
        now = time.monotonic()
        self._heard = {one: at for one, at in self._heard.items() if now - at < self._silence_s or one == run}
        if run in self._heard and run != next(reversed(self._heard)):
            self._contested_until = now + self._silence_s
        self._heard.pop(run, None)
        self._heard[run] = now
        return now < self._contested_until


@overload
def commands(
    url: str = ...,
    guard_id: str = ...,
    *,
    silence_s: float = ...,
    feedback: Literal[False] = ...,
    demand: Promise | None = ...,
) -> AsyncGenerator[Command | Stop, None]: ...
@overload
def commands(
    url: str = ..., guard_id: str = ..., *, silence_s: float = ..., feedback: bool, demand: Promise | None = ...
) -> AsyncGenerator[Command | Stop | Feedback, None]: ...
async def commands(
    url: str = DEFAULT_URL,
    guard_id: str = "default",
    *,
    silence_s: float = 0.75,
    feedback: bool = False,
    demand: Promise | None = None,
) -> AsyncGenerator[Command | Stop | Feedback, None]:
    """Yield each fresh, accepted command once, and a Stop whenever the guard cannot be relied on.

    That is when it has been silent for `silence_s`, is offline, has no stream, has raised its alarm or shares
    its id with another, when it promises less than `demand`, or when the broker is lost. The iterator reconnects
    for ever. With `feedback` it also yields each reject, with the command that is building up.
    """
    endpoint, topics = Endpoint.parse(url), Topics(guard_id)
    rules = Filter(guard_id, silence_s, feedback, demand)
    inbox: asyncio.Queue[aiomqtt.Message | str] = asyncio.Queue(1000)
    loop = asyncio.get_running_loop()

    async def deliver(message: aiomqtt.Message | str) -> None:
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(inbox.put(message), loop))

    async def listen() -> None:
        await aside(_listen(endpoint, topics, deliver))

    listener = asyncio.create_task(listen())
    try:
        while True:
            event: Command | Stop | Feedback | None
            try:
                async with asyncio.timeout(max(rules.deadline - time.monotonic(), 0)):
                    message = await inbox.get()
            except TimeoutError:
                rules.deadline = time.monotonic() + silence_s
                event = rules.stop("the guard is silent")
            else:
                if isinstance(message, str):
                    rules.deadline = time.monotonic() + silence_s
                    event = rules.stop(message)
                else:
                    event = rules.take(message.topic.value, message.payload, message.retain)
            if event:
                yield event
    finally:
        listener.cancel()
        await asyncio.gather(listener, return_exceptions=True)


async def _listen(
    endpoint: Endpoint, topics: Topics, deliver: Callable[[aiomqtt.Message | str], Awaitable[None]]
) -> None:
    """Apart from the consumer, so that a broker which hangs while connecting cannot hold up a Stop."""
    while True:
        try:
            async with endpoint.client(max_queued_incoming_messages=1000) as client:
                await client.subscribe([(topics.decisions(), 1), (topics.status, 1)])
                async for message in client.messages:
                    await deliver(message)
        except aiomqtt.MqttError as error:
            await deliver(f"no connection to the broker at {endpoint}: {error}")
            await asyncio.sleep(_RETRY_S)
