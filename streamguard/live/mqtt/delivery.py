"""Proof that the broker passes messages on. MQTT 3.1.1 acknowledges a publish even if an ACL then drops it."""

import time

ECHO_S = 1.5
_ACKNOWLEDGE_S = 1.0
"""Less than `ECHO_S`, so that a broker which hangs is known for that before its echoes are missed."""


class DeliveryWatch:
    """The publisher listens to its own topics, and expects each to answer."""

    def __init__(self) -> None:
        self._owed_since: dict[str, float] = {}
        self._unacknowledged_since: dict[str, float] = {}

    def sent(self, topic: str) -> None:
        self._owed_since.setdefault(topic, time.monotonic())
        self._unacknowledged_since[topic] = time.monotonic()

    def acknowledged(self, topic: str) -> None:
        if self._hangs:
            self._owed_since = dict.fromkeys(self._owed_since, time.monotonic())
        del self._unacknowledged_since[topic]

    def heard(self, topic: str) -> None:
        self._owed_since.pop(topic, None)

    @property
    def problem(self) -> str | None:
        if self._hangs:
            return "the broker is connected but does not answer: it hangs, or the network to it is down"
        return denial([topic for topic, since in self._owed_since.items() if time.monotonic() - since > ECHO_S])

    @property
    def _hangs(self) -> bool:
        return any(time.monotonic() - since > _ACKNOWLEDGE_S for since in self._unacknowledged_since.values())


def denial(silent: list[str]) -> str | None:
    if not silent:
        return None
    return (
        f"the broker acknowledges but does not pass on {' and '.join(sorted(silent))}; its ACL must give the guard's "
        "user readwrite there"
    )
