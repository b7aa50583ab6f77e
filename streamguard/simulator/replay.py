"""Playing a script through a guard, with no network and no waiting."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import torch

from streamguard.arrays import Array
from streamguard.attacks.surface import in_microvolts
from streamguard.bundle import Bundle
from streamguard.guard.pipeline import Pipeline, Step
from streamguard.live.clock import Clock
from streamguard.live.feed import Feed, Markers, Samples
from streamguard.preprocessing.epoching.history import Window
from streamguard.preprocessing.epoching.stream import Format
from streamguard.simulator.script import Script, in_clock
from streamguard.simulator.sealing import MarkerSealer
from streamguard_client import Decision

_UNIX_ORIGIN = 1.8e9
_PERIOD_S = 0.125


def epoch_attack(changes: Mapping[int, Array]) -> Callable[[Window], Window]:
    """An attacker between the preprocessing and the classifier. `changes` is keyed by an epoch's first sample."""

    def transform(window: Window) -> Window:
        if (change := changes.get(window.index)) is None:
            return window
        change_uv = in_microvolts(*map(torch.from_numpy, (change, window.epoch, window.filtered))).numpy()
        return replace(window, epoch=window.epoch + change, filtered=window.filtered + change_uv)

    return transform


def origin(script: Script) -> float:
    """The stream's clock at the recording's start, in seconds, as a replay's decisions give it."""
    return script.origin(0.0, _UNIX_ORIGIN)


def replay_steps(
    bundle: Bundle,
    script: Script,
    seed: int | None,
    epoch_changes: Mapping[int, Array] | None = None,
    key: bytes | None = None,
) -> Iterator[Step]:
    """The script goes through the live guard's own handling of clocks and markers, on a simulated clock.

    With a `key` the markers are sealed on the way.
    """
    pipeline = Pipeline(
        bundle,
        Format(script.channels, script.sfreq),
        seed,
        simulated=True,
        scenario=script.digest(epoch_changes or {}),
        key=key,
    )
    pipeline.transform = epoch_attack(epoch_changes or {})
    feed = Feed(pipeline, Clock(lambda: _UNIX_ORIGIN, restamp=False))
    return _steps(feed, script, MarkerSealer(script, key))


def replay(
    bundle: Bundle,
    script: Script,
    seed: int | None,
    epoch_changes: Mapping[int, Array] | None = None,
    key: bytes | None = None,
) -> Iterator[Decision]:
    return (step.decision for step in replay_steps(bundle, script, seed, epoch_changes, key))


def _steps(feed: Feed, script: Script, sealed: MarkerSealer) -> Iterator[Step]:
    for chunk in script.chunks(min(_PERIOD_S, feed.pipeline.bundle.config.policy.ttl_s / 4)):
        if chunk.markers:
            stamps = [in_clock(script.marker_clock, marker.stamp, 0, _UNIX_ORIGIN) for marker in chunk.markers]
            yield from feed.markers(Markers(list(map(sealed, chunk.markers, stamps)), stamps, chunk.sent), chunk.sent)
        if len(chunk.stamps):
            stamped = in_clock(script.sample_clock, chunk.stamps, 0, _UNIX_ORIGIN)
            yield from feed.samples(Samples(chunk.samples, stamped, chunk.sent), chunk.sent)
        yield from feed.tick(chunk.sent)
    yield from feed.flush()
