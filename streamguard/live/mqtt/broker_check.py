"""Whether a guard could publish on a broker, found out without moving or stopping any device."""

import asyncio
import secrets
from contextlib import suppress

from streamguard.live.mqtt.delivery import ECHO_S, denial
from streamguard_client import Decision, Status
from streamguard_client.decision import EpochSpan
from streamguard_client.endpoint import Endpoint
from streamguard_client.topics import Topics

_DETAIL = "`streamguard doctor` is testing the broker"


async def publishing_problem(endpoint: Endpoint, topics: Topics) -> str | None:
    """Sends a shadow-mode reject and status that expired in 1970, which every consumer ignores."""
    run = f"doctor-{secrets.token_hex(4)}"
    status = Status(
        guard=topics.guard_id, run=run, mode="shadow", state="waiting", detail=_DETAIL, issued_at=0, bundle=""
    )
    decision = Decision(
        guard=topics.guard_id,
        run=run,
        seq=0,
        mode="shadow",
        decision="reject",
        reason="late",
        cause="doctor",
        detail=_DETAIL,
        command=None,
        prediction=None,
        p_value=None,
        detectors={},
        epoch=EpochSpan(0, 0, None),
        issued_at=0,
        expires_at=0,
        latency_ms=0,
        bundle="",
    )
    owed = {topics.status: status.to_json(), topics.decisions(): decision.to_json()}
    async with endpoint.client() as client:
        await client.subscribe([(topic, 0) for topic in owed])
        for topic, payload in owed.items():
            await client.publish(topic, payload, qos=1)
        with suppress(TimeoutError):
            async with asyncio.timeout(ECHO_S):
                async for message in client.messages:
                    if run.encode() in message.payload:
                        owed.pop(message.topic.value, None)
                    if not owed:
                        break
    return denial(list(owed))
