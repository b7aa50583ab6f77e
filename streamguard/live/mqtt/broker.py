"""The embedded broker, for when there is no other."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from amqtt.broker import Broker
from amqtt.errors import BrokerError
from amqtt.session import Session

from streamguard.config import StreamGuardError
from streamguard_client.endpoint import Endpoint
from streamguard_client.topics import ROOT

_HOST = "127.0.0.1"
_SHUTDOWN_S = 2


class _GuardedBroker(Broker):
    """Anyone on this machine may listen, but only the guard's own connection speaks on its topics.

    amqtt's topic plugins do not see last wills, so the check sits where every message passes.
    """

    owner = ""
    """The guard's client id, which is a secret."""

    @property
    def port(self) -> int:
        return int(self._servers["default"].instance.sockets[0].getsockname()[1])

    def _may_publish(self, session: Session | None, topic: str | None) -> bool:
        return (topic or "").split("/")[0] != ROOT or (session is not None and session.client_id == self.owner)

    async def _broadcast_message(self, session: Session | None, topic: str | None, *rest: Any, **named: Any) -> None:
        if self._may_publish(session, topic):
            await super()._broadcast_message(session, topic, *rest, **named)

    async def retain_message(
        self, source_session: Session | None, topic_name: str | None, *rest: Any, **named: Any
    ) -> None:
        if self._may_publish(source_session, topic_name):
            await super().retain_message(source_session, topic_name, *rest, **named)

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        # amqtt offers a new client the retained messages of everyone's subscriptions.
        if any(one.client_id == session.client_id for one, _ in self._subscriptions.get(subscription[0], [])):
            await super()._publish_retained_messages_for_subscription(subscription, session)


def is_taken(port: int) -> bool:
    """By connecting. amqtt binds with `reuse_address`, which on Windows succeeds on a port that is in use."""
    with socket.socket() as probe:
        probe.settimeout(0.2)
        return bool(port) and probe.connect_ex((_HOST, port)) == 0


@asynccontextmanager
async def embedded_broker(port: int) -> AsyncIterator[Endpoint]:
    """Gives the endpoint with which the guard may publish. Port 0 picks a free one."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    broker = _GuardedBroker(
        {
            "listeners": {"default": {"type": "tcp", "bind": f"{_HOST}:{port}"}},
            "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
        }
    )
    broker.owner = secrets.token_hex(11)
    try:
        if is_taken(port):
            raise BrokerError
        await broker.start()
    except BrokerError as error:
        raise StreamGuardError(
            f"the embedded broker cannot listen on {_HOST}:{port}; if a broker runs there already, use it with "
            f"--mqtt mqtt://{_HOST}:{port}, or choose another port with --broker-port"
        ) from error
    try:
        yield Endpoint(_HOST, broker.port, client_id=broker.owner)
    finally:
        # On Python 3.11 a packet that arrives just then can swallow the cancelling of a client's reader.
        with suppress(TimeoutError):
            async with asyncio.timeout(_SHUTDOWN_S):
                await broker.shutdown()
