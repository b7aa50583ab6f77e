"""Decisions and the heartbeat, out over MQTT."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import aiomqtt

from streamguard.client.endpoint import Endpoint
from streamguard.live.engine import Issued
from streamguard.messages import Status
from streamguard.messages.status import HEARTBEAT_S
from streamguard.messages.topics import Topics

_MOST_WAITING = 5000
_BACK_OFF_S = (0.1, 3.0)


class Publisher:
    def __init__(self, endpoint: Endpoint, topics: Topics, status: Callable[[], Status]) -> None:
        self._endpoint, self._topics, self._status = endpoint, topics, status
        self._waiting: deque[tuple[str, str, float]] = deque(maxlen=_MOST_WAITING)
        self._wake = asyncio.Event()
        self._closing = False
        self.tried = asyncio.Event()
        """Set once the first connection has succeeded or failed."""
        self.problem: str | None = None
        logging.getLogger("mqtt").setLevel(logging.CRITICAL)

    def send(self, issued: Issued) -> None:
        decision = issued.decision
        self._waiting.append((self._topics.decisions(decision.mode), issued.json, decision.expires_at))
        self._wake.set()

    def close(self) -> None:
        """Let `run` send what waits and a last status, and then return."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        pause_s = _BACK_OFF_S[0]
        while not self._closing:
            will = aiomqtt.Will(self._topics.status, self._offline("the guard's connection broke"), 1, True)
            try:
                async with self._endpoint.client(will=will) as client:
                    self.problem, pause_s = None, _BACK_OFF_S[0]
                    self.tried.set()
                    await self._serve(client)
            except (aiomqtt.MqttError, OSError) as error:
                self.problem = f"no connection to {self._endpoint}: {error}{self._hint(str(error))}"
                self.tried.set()
                if not self._closing:
                    await asyncio.sleep(pause_s)
                pause_s = min(2 * pause_s, _BACK_OFF_S[1])

    async def _serve(self, client: aiomqtt.Client) -> None:
        # What expired while there was no broker is in the log, and is of no use to a device.
        self._waiting = deque((one for one in self._waiting if one[2] > time.time()), _MOST_WAITING)
        beat = 0.0
        while self._waiting or not self._closing:
            if self._waiting:
                topic, payload, _ = self._waiting.popleft()
                await client.publish(topic, payload, qos=1)
            if time.monotonic() >= beat:
                beat = time.monotonic() + HEARTBEAT_S
                await client.publish(self._topics.status, self._status().to_json(), qos=1, retain=True)
            if not self._waiting and not self._closing:
                self._wake.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(beat - time.monotonic()):
                        await self._wake.wait()
        await client.publish(self._topics.status, self._offline("the guard was stopped"), qos=1, retain=True)

    def _offline(self, detail: str) -> str:
        return replace(self._status(), state="offline", detail=detail, problems={}).to_json()

    def _hint(self, error: str) -> str:
        if "authorized" in error or "password" in error:
            return "; check the user name and password"
        if "timed out" in error and not self._endpoint.tls:
            return "; the broker hangs, or this port wants mqtts://"
        return ""
