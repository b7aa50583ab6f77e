"""The last seconds of signal, for people to look at."""

from collections import deque

import numpy as np

from streamguard.config.units import microvolts_per
from streamguard.guard.pipeline import Pipeline
from streamguard.preprocessing.path.bandpass import BandPass
from streamguard.preprocessing.soundness.screen import LARGEST_UV
from streamguard.recordings import Array

_SHOWN_S, _SETTLE_S = 4, 1


class Scope:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._count = pipeline, 0
        self._chunks: deque[Array] = deque()

    def push(self, samples: Array) -> None:
        self._chunks.append(samples)
        self._count += len(samples)
        while self._count - len(self._chunks[0]) > (_SHOWN_S + _SETTLE_S) * self._pipeline.stream.source.sfreq:
            self._count -= len(self._chunks.popleft())

    def traces(self) -> Array:
        """(n, channels), filtered, in robust SDs."""
        stream, settings = self._pipeline.stream, self._pipeline.bundle.config.signal
        traces = stream.history.recent(round(_SHOWN_S * settings.rate_hz))
        if not self._chunks or traces.any(axis=1).all():
            return traces
        # One impossible sample blanks every channel for the guard. Here it blanks only its own.
        raw = np.concatenate(self._chunks)[:, stream.history.picks].astype(float) * microvolts_per(stream.source.unit)
        is_usable = np.abs(raw) < LARGEST_UV
        last = np.maximum.accumulate(np.where(is_usable, np.arange(len(raw))[:, None], is_usable.argmax(axis=0)))
        held = np.nan_to_num(np.take_along_axis(raw, last, axis=0)).clip(-LARGEST_UV, LARGEST_UV)
        filtered = BandPass(settings.band_hz, settings.filter_order, stream.source.sfreq).push(held) * is_usable
        return np.asarray(filtered[-round(_SHOWN_S * stream.source.sfreq) :] / self._pipeline.bundle.amplitude_uv)
