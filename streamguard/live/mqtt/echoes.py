"""Proof that the broker passes messages on. MQTT 3.1.1 acknowledges a publish even if an ACL then drops it."""

import time

ECHO_S = 1.5


class Echoes:
    """The publisher listens to its own topics, and expects each to answer."""

    def __init__(self) -> None:
        self._owed_since: dict[str, float] = {}

    def sent(self, topic: str) -> None:
        self._owed_since.setdefault(topic, time.monotonic())

    def heard(self, topic: str) -> None:
        self._owed_since.pop(topic, None)

    @property
    def problem(self) -> str | None:
        return denial([topic for topic, since in self._owed_since.items() if time.monotonic() - since > ECHO_S])


def denial(silent: list[str]) -> str | None:
    if not silent:
        return None
    return (
        f"the broker acknowledges but does not pass on {' and '.join(sorted(silent))}; "
        "its ACL must give the guard's user readwrite there"
    )
