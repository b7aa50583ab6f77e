"""The last seconds of signal, for people to look at. No decision depends on it."""

from collections import deque

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.config.units import microvolts_per
from streamguard.preprocessing.epoching.stream import Format
from streamguard.preprocessing.path.channels import match_channels
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.preprocessing.soundness.screen import LARGEST_UV

_SHOWN_S = 4
_SETTLE_S = 1


class Scope:
    """It filters its own copy. For the guard one impossible sample blanks every channel, and here only its own."""

    def __init__(self, bundle: Bundle, source: Format) -> None:
        self._baseline = bundle.baseline
        self._source = source
        self._picks = match_channels(bundle.config.signal.channels, source.channels)
        self._path = SignalPath(bundle.config.signal, source.sfreq)
        self._chunks: deque[Array] = deque()
        self._count = 0

    def push(self, samples: Array) -> None:
        self._chunks.append(samples)
        self._count += len(samples)
        while self._count - len(self._chunks[0]) > (_SHOWN_S + _SETTLE_S) * self._source.sfreq:
            self._count -= len(self._chunks.popleft())

    def traces(self) -> Array | None:
        """(n, channels), filtered, in robust SDs."""
        if not self._chunks:
            return None
        raw = np.concatenate(self._chunks)[:, self._picks].astype(float) * microvolts_per(self._source.unit)
        if self._source.scales:
            raw *= np.array(self._source.scales)[self._picks]
        if self._baseline.repair:
            raw = self._baseline.repair(raw)
        is_usable = np.abs(raw) < LARGEST_UV
        if not is_usable.all():
            last = np.maximum.accumulate(np.where(is_usable, np.arange(len(raw))[:, None], is_usable.argmax(axis=0)))
            raw = np.nan_to_num(np.take_along_axis(raw, last, axis=0)).clip(-LARGEST_UV, LARGEST_UV)
        filtered = self._path.filter(raw) * is_usable
        return np.asarray(filtered[-round(_SHOWN_S * self._source.sfreq) :] / self._baseline.amplitude_uv)
