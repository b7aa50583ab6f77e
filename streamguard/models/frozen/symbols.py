"""The decoder of coded lights: one linear filter, slid along a block, gives each symbol's log odds of being a 1."""

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen

CLIP = 4.0
"""In the epoch's units, which are robust SDs by default. A blink must not make a bold bet."""
_SHORTEST_RESPONSE_S = 0.1


def symbol_samples(config: Config) -> Array:
    """(symbols, lags): the samples of an epoch that follow each symbol."""
    model, n_times = config.model, config.epoch_shape[1]
    onsets = np.round(np.arange(model.symbols) * config.signal.rate_hz / model.symbol_hz).astype(int)
    if n_times - onsets[-1] < _SHORTEST_RESPONSE_S * config.signal.rate_hz:
        needed_s = model.symbols / model.symbol_hz + 0.3
        raise StreamGuardError(f"an epoch must outlast its block's last symbol; set epochs.length_s = {needed_s:.3g}")
    return np.asarray(onsets[:, None] + np.arange(n_times - onsets[-1]))


class FrozenSymbols(Frozen):
    dropout_rate = 1 / 16

    def __init__(self, config: Config, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        samples = symbol_samples(config)
        slid = np.zeros((len(samples), *config.epoch_shape), np.float32)
        for filter_, own in zip(slid, samples, strict=True):
            filter_[:, own] = weights["kernel"]
        self._filters = slid.reshape(len(samples), -1)

    def _forward(self, epoch: Array) -> Activations:
        features = self._filters @ epoch.clip(-CLIP, CLIP).ravel()

        def backward(gradient: Array) -> Array:
            return np.asarray((gradient @ self._filters).reshape(epoch.shape) * (np.abs(epoch) <= CLIP))

        return Activations(features, features, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        return np.asarray(self._drop(stem[None], passes, masks) @ self._head)
