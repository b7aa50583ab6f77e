"""Going on without an electrode: its channel is rebuilt from the others, and its own samples are never read."""

from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array


@dataclass(frozen=True, eq=False)
class Repair:
    mixing: Array
    """(channels, channels): each channel as a sum of the kept ones."""
    noise_uv: Array
    """White noise on each rebuilt channel, at 1 Hz. It stands for the rest of that channel, so that covariances
    keep their rank; 0 where the model does not need that."""

    @property
    def is_kept(self) -> Array:
        return np.asarray(self.mixing.any(axis=0))

    def __call__(self, samples: Array) -> Array:
        """Raw (n, channels). Each row's sums are the same whatever the chunk."""
        kept, mended = self.is_kept, samples.copy()
        for channel in np.flatnonzero(~kept):
            mended[:, channel] = np.ascontiguousarray(samples[:, kept] * self.mixing[channel, kept]).sum(axis=1)
        return mended
