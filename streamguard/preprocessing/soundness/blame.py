"""When a channel counts as broken."""

_BROKEN_S = 5.0


class Blame:
    """One channel that spoils every epoch for some seconds is broken."""

    def __init__(self) -> None:
        self._channel: str | None = None
        self._since_s = 0.0
        self.broken: str | None = None

    def observe(self, channel: str | None, now_s: float) -> None:
        """`channel` is the one that spoilt the latest epoch, if one did."""
        if channel != self._channel:
            self._channel = channel
            self._since_s = now_s
        self.broken = channel if abs(now_s - self._since_s) >= _BROKEN_S else None
