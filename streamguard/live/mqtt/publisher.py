"""Decisions and the heartbeat, out over MQTT."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import aiomqtt

from streamguard.config import StreamGuardError
from streamguard.live.mqtt.delivery import DeliveryWatch
from streamguard.live.mqtt.rivals import Rivals
from streamguard.live.outputs.outbox import Issued
from streamguard_client import Status
from streamguard_client.endpoint import Endpoint
from streamguard_client.status import HEARTBEAT_S
from streamguard_client.topics import Topics

_STALLED_S = 0.5
_MOST_WAITING = 5000
_BACK_OFF_S = (0.1, 3.0)
_RETAINED_S = 0.1
"""How long a broker is given to hand over a retained status."""


class Publisher:
    def __init__(
        self, endpoint: Endpoint, topics: Topics, status: Callable[[], Status], hear: Callable[[bytes], None]
    ) -> None:
        """`hear` is given each of the guard's own messages that the broker passes back."""
        self._hear = hear
        self._endpoint, self._topics, self._status = endpoint, topics, status
        self._waiting: deque[tuple[str, float]] = deque(maxlen=_MOST_WAITING)
        self._wake = asyncio.Event()
        self._closing = False
        self.tried = asyncio.Event()
        """Set once the first connection has succeeded or failed."""
        self._lost: str | None = None
        self._delivery = DeliveryWatch()
        logging.getLogger("mqtt").setLevel(logging.CRITICAL)

    @property
    def problem(self) -> str | None:
        return self._lost or self._delivery.problem

    def send(self, issued: Issued) -> None:
        self._waiting.append((issued.json, issued.decision.expires_at))
        self._wake.set()

    def close(self) -> None:
        """Let `run` send what waits and a last status, and then return."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        """Raises if another guard has the id."""
        pause_s, own = _BACK_OFF_S[0], self._status()
        rivals, refusal = Rivals(own), None
        while not self._closing and refusal is None:
            will = aiomqtt.Will(self._topics.status, self._offline("the guard's connection broke"), 1, True)
            try:
                # A shadow guard's will would stop the device of an enforcing guard with the same id.
                async with self._endpoint.client(will=will if own.mode == "enforce" else None) as client:
                    pause_s = _BACK_OFF_S[0]
                    refusal = await self._serve(client, own, rivals)
            except (aiomqtt.MqttError, OSError) as error:
                self._lost = f"no connection to {self._endpoint}: {error}{self._hint(str(error))}"
                self.tried.set()
                if not self._closing:
                    await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, _BACK_OFF_S[1])
        self.tried.set()
        if refusal:
            raise refusal

    async def _serve(self, client: aiomqtt.Client, own: Status, rivals: Rivals) -> StreamGuardError | None:
        """A refusal is returned, not raised, so that the connection ends cleanly and leaves no will."""
        self._delivery, topic = DeliveryWatch(), self._topics.decisions(own.mode)
        await client.subscribe([(self._topics.status, 0), (topic, 0)])
        may_speak = asyncio.Event()
        jobs = (
            self._listen(client, own.run, rivals),
            self._beat(client, rivals, may_speak),
            self._decide(client, topic, rivals, may_speak),
        )
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()
        except StreamGuardError as refusal:
            return refusal
        finally:
            # On Python 3.11 a publish that is acknowledged just then loses the cancellation, and would speak on.
            while running := [task for task in tasks if task.cancel()]:
                await asyncio.wait(running, timeout=0.1)
            await asyncio.gather(*tasks, return_exceptions=True)
        if rivals.holds_id and not rivals.another_enforces:
            await client.publish(self._topics.status, self._offline("the guard was stopped"), qos=1, retain=True)
        return None

    async def _listen(self, client: aiomqtt.Client, run: str, rivals: Rivals) -> None:
        async for message in client.messages:
            if run.encode() in message.payload:
                if not message.retain:
                    self._delivery.heard(message.topic.value)
                    self._hear(message.payload)
            elif message.topic.value == self._topics.status:
                rivals.hear(message.payload, message.retain)

    async def _beat(self, client: aiomqtt.Client, rivals: Rivals, may_speak: asyncio.Event) -> None:
        await asyncio.sleep(_RETAINED_S)
        while True:
            if wait_s := rivals.wait_s:
                may_speak.clear()
                await asyncio.sleep(wait_s)
                self._drop_expired()
            self._lost = None
            rivals.beat()
            may_speak.set()
            self.tried.set()
            # A shadow guard leaves the status topic to an enforcing one, whose device its status would stop.
            if (status := self._status()).mode == "enforce" or not rivals.another_enforces:
                await self._publish(client, self._topics.status, status.to_json(), retain=True)
            await asyncio.sleep(HEARTBEAT_S)

    async def _decide(self, client: aiomqtt.Client, topic: str, rivals: Rivals, may_speak: asyncio.Event) -> None:
        await may_speak.wait()
        self._drop_expired()
        while self._waiting or not self._closing:
            if not rivals.holds_id:
                may_speak.clear()
                await may_speak.wait()
            elif self._waiting:
                sent = time.monotonic()
                await self._publish(client, topic, self._waiting.popleft()[0])
                if time.monotonic() - sent > _STALLED_S:
                    self._drop_expired()
            else:
                self._wake.clear()
                await self._wake.wait()

    def _drop_expired(self) -> None:
        """What expired while the broker was away or stalled is in the log, and is of no use to a device."""
        self._waiting = deque((one for one in self._waiting if one[1] > time.time()), _MOST_WAITING)

    async def _publish(self, client: aiomqtt.Client, topic: str, payload: str, retain: bool = False) -> None:
        self._delivery.sent(topic)
        await client.publish(topic, payload, qos=1, retain=retain)
        self._delivery.acknowledged(topic)

    def _offline(self, detail: str) -> str:
        return replace(self._status(), state="offline", detail=detail, problems={}).to_json()

    def _hint(self, error: str) -> str:
        if "authorized" in error or "password" in error:
            return "; check the user name and password"
        if "timed out" in error and not self._endpoint.tls:
            return "; the broker hangs, or this port wants mqtts://"
        return ""
