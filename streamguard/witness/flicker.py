"""A witness for SSVEP: the amplitude at each stimulus frequency, through a complex spatial filter of its own."""

from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from scipy import ndimage, signal
from torch import Tensor

from streamguard.config import Config
from streamguard.recordings import Array
from streamguard.witness.decoder import SMALL, Bound, Decoder, Sway, Swayer, Values, Weights, contrasts
from streamguard.witness.path import Path, reach

_BINS = 2
"""Neighbouring frequencies that are read together: a response does not keep its phase for a whole long epoch."""
_OVERSAMPLING = 4
_LOWEST_HZ = 5.0


class Flicker(Decoder):
    name = "flicker"

    @classmethod
    def suited_to(cls, config: Config, epochs: Tensor, labels: Tensor) -> Self:
        """Without `model.frequencies_hz`, it takes the narrow peaks by which a class stands out from the others."""
        if config.model.frequencies_hz:
            return cls(config, config.model.frequencies_hz)
        rate_hz, size = config.signal.rate_hz, _OVERSAMPLING * epochs.shape[2]
        powers = torch.cat([torch.fft.rfft(batch, size).abs().square().mean(1) for batch in epochs.split(64)])
        means = torch.stack([powers[labels == label].add(SMALL).log().mean(0) for label in labels.unique()]).numpy()
        narrow = means - ndimage.median_filter(means, (1, 12 * _OVERSAMPLING + 1), mode="nearest")
        hz, (low, high) = np.arange(means.shape[1]) * rate_hz / size, config.signal.band_hz or (0, rate_hz / 2)
        heights = (narrow.max(0) - np.median(narrow, 0)) * ((hz > max(low, _LOWEST_HZ)) & (hz < high))
        peaks = signal.find_peaks(heights, height=heights.max() / 4, distance=_BINS * _OVERSAMPLING)[0]
        return cls(config, sorted(hz[peaks[np.argsort(-heights[peaks])[: 2 * len(means)]]].tolist()))

    def obstacle(self) -> str | None:
        if not self.frequencies_hz or max(self.frequencies_hz) >= self.config.signal.rate_hz / 2:
            return "flicker needs model.frequencies_hz, each below half of signal.rate_hz"
        return None

    def features(self, weights: Weights, projections: Values) -> Values:
        count = len(self.frequencies_hz)
        by_frequency = projections.reshape(len(projections), self.n_channels, count, -1).swapaxes(1, 2)
        mixed = (weights["spatial"] @ by_frequency).reshape(len(projections), count, 2, 2, _BINS)
        real, imaginary = mixed[:, :, 0, 0] - mixed[:, :, 1, 1], mixed[:, :, 0, 1] + mixed[:, :, 1, 0]
        return ((real**2 + imaginary**2).sum(-1) + SMALL) ** 0.5

    def bound(self, path: Path, cast: Callable[[Array], Values]) -> Bound:
        """By Parseval, the frequencies of one channel share its budget: docs/proof.md, step 3."""
        reaches = []
        for phase in range(path.n_phases):
            blocks = path.back(self.waves, phase).reshape(len(self.frequencies_hz), 2 * _BINS, -1)
            sizes = np.sqrt(np.square(blocks).sum(axis=(1, 2)))
            reaches.append(sizes * reach((blocks / sizes[:, None, None]).reshape(len(self.waves), -1)))
        largest = cast(np.max(reaches, axis=0))

        def given(weights: Weights, budgets: Values) -> Swayer:
            squares = (contrasts(weights["head"]) * largest) ** 2 @ ((weights["spatial"] @ budgets) ** 2).sum(1)
            norms = ((squares + SMALL) ** 0.5).sum(-1)
            return lambda projections, leaders, index: Sway(norms[leaders])

        return given

    def _waves(self) -> Array:
        """For each frequency, its bins' cosines and then their sines."""
        cycles = (
            np.array(self.frequencies_hz)[:, None] * self.config.epochs.length_s + np.arange(_BINS) - (_BINS - 1) / 2
        )
        angles = 2 * np.pi * cycles[..., None] * np.arange(self.n_times) / self.n_times
        return np.asarray(np.hstack([np.cos(angles), np.sin(angles)]).reshape(-1, self.n_times) * 2 / self.n_times)

    def _spatial_shape(self) -> tuple[int, ...]:
        """For each frequency, the filter's real and imaginary part."""
        return len(self.frequencies_hz), 2, self.n_channels
