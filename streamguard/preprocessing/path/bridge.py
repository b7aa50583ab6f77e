"""Filling in the few samples that a radio link has lost, so that a loss costs no epoch.

A made-up sample lies on the line between its neighbours. So a perturbation within some bound stays within it, and the
proof holds for the bridged stream as for any other.
"""

from dataclasses import dataclass, replace

import numpy as np

from streamguard.arrays import Array
from streamguard.recordings import Recording

_SLACK = 0.35
"""Of a sample's period: how far a step between stamps may be from a whole number of periods."""
_STEADY_STEPS = 8
"""A loss is believed only after so many such steps. Among stamps that jitter, a long step is no loss."""
_SHORT_LOSS_S = 0.05
_RARE_S = 60.0
"""Losses that lie further apart than this cost few epochs."""


@dataclass(frozen=True)
class Bridged:
    values: Array
    stamps: Array
    is_made: Array


class Bridge:
    def __init__(self, sfreq: float, longest_s: float) -> None:
        self._sfreq = sfreq
        self._most = int(longest_s * sfreq + 1e-6)
        self.restart()

    def restart(self) -> None:
        self._last: tuple[Array, float] | None = None
        self._steady = 0

    def __call__(self, values: Array, stamps: Array) -> Bridged:
        """(n > 0, channels) and (n,), with the lost samples put in."""
        if not self._most:
            return Bridged(values, stamps, np.zeros(len(stamps), bool))
        last_values, last_stamp = self._last or (values[0], stamps[0] - 1 / self._sfreq)
        self._last = values[-1].copy(), float(stamps[-1])
        periods = np.diff(stamps, prepend=last_stamp) * self._sfreq
        steps = periods.round()
        is_whole = (np.abs(periods - steps) < _SLACK) & (steps >= 1)
        places = np.arange(1, len(steps) + 1)
        steady = places - np.maximum.accumulate(np.where(is_whole, -self._steady, places))
        self._steady = int(steady[-1])
        counts = np.where((steady > _STEADY_STEPS) & (steps <= self._most + 1), steps, 1).astype(int)

        # Each sample stands for itself and for those that were lost just before it.
        rows = np.repeat(np.arange(len(counts)), counts)
        back = (np.cumsum(counts)[rows] - 1 - np.arange(len(rows))) / counts[rows]
        is_made = back > 0
        filled, times = values[rows], stamps[rows]
        if is_made.any():
            made, share = rows[is_made], back[is_made]
            with np.errstate(invalid="ignore", over="ignore"):
                filled[is_made] += share[:, None] * (np.vstack([last_values, values])[made] - values[made])
            times[is_made] -= share * periods[made] / self._sfreq
        return Bridged(filled, times, is_made)


def bridged(recording: Recording, longest_s: float) -> Recording:
    """As a guard's stream would make it."""
    if not (longest_s and recording.gaps):
        return recording
    whole = Bridge(recording.sfreq, longest_s)(recording.samples.astype(float), recording.times())
    places = np.flatnonzero(~whole.is_made).tolist()
    return replace(
        recording,
        samples=whole.values,
        events=tuple(replace(one, sample=places[one.sample]) for one in recording.events),
        gaps=tuple((places[at], lost_s) for at, lost_s in recording.gaps if not whole.is_made[places[at] - 1]),
    )


def advised_bridge_s(recording: Recording) -> float:
    """The `quality.bridge_s` that would cover its short losses; 0 if they are too rare to matter."""
    losses_s = [lost_s for _, lost_s in recording.gaps if lost_s <= _SHORT_LOSS_S]
    if len(losses_s) * _RARE_S < recording.duration_s:
        return 0.0
    return float(np.ceil(1000 * min(max(losses_s) + 2 / recording.sfreq, 2 * _SHORT_LOSS_S)) / 1000)
