"""Playing a script through a guard, with no network and no waiting."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from streamguard.guard.bundle import Bundle
from streamguard.guard.guard import Guard
from streamguard.live.clock import Clock
from streamguard.live.feed import Feed, Markers, Samples
from streamguard.messages import Decision
from streamguard.preprocessing.history import Window
from streamguard.preprocessing.quality import Problem
from streamguard.recordings import Array
from streamguard.simulator.script import Script, in_clock

_UNIX_ORIGIN = 1.8e9
_PERIOD_S = 0.125


class AttackedGuard(Guard):
    """A guard with an attacker between its preprocessing and its classifier."""

    changes: Mapping[int, Array] = {}

    def _window(self, index: int) -> Window | Problem:
        window = super()._window(index)
        if isinstance(window, Window) and index in self.changes:
            return replace(window, epoch=window.epoch + self.changes[index])
        return window


def replay(
    bundle: Bundle,
    script: Script,
    seed: int | None,
    epoch_changes: Mapping[int, Array] | None = None,
) -> Iterator[Decision]:
    """The script goes through the live guard's own handling of clocks and markers, on a simulated clock."""
    guard = AttackedGuard(bundle, script.channels, script.sfreq, seed=seed)
    guard.changes = epoch_changes or {}
    guard._counts_own_time = False
    feed = Feed(guard, Clock(lambda: _UNIX_ORIGIN, restamp=False))
    period_s = min(_PERIOD_S, bundle.config.policy.ttl_s / 4)
    for chunk in script.chunks(period_s):
        if chunk.markers:
            stamps = [in_clock(script.marker_clock, marker.stamp, 0, _UNIX_ORIGIN) for marker in chunk.markers]
            yield from feed.markers(Markers([m.value for m in chunk.markers], stamps, chunk.sent), chunk.sent)
        if len(chunk.stamps):
            stamped = in_clock(script.sample_clock, chunk.stamps, 0, _UNIX_ORIGIN)
            yield from feed.samples(Samples(chunk.samples, stamped, chunk.sent), chunk.sent)
        yield from feed.tick(chunk.sent)
    yield from feed.flush()
