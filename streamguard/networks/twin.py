"""The pipeline in torch: what the classifier would see if a perturbation were added to the raw samples.

Filter and resampler are linear, so the twin pushes only the perturbation through them and adds the clean result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import fft
from torch import Tensor
from torch.nn import functional

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.preprocessing.path import standardiser
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.preprocessing.recorded.prepared import Prepared


@dataclass(frozen=True)
class Spans:
    """Equally long stretches of clean recordings, each holding one trial's epochs."""

    firsts: Tensor
    """(n,): where each begins in its recording, in source samples. May be negative."""
    offsets: Tensor
    """(n,): where its first epoch begins inside it, at the classifier's rate."""
    filtered: Tensor
    """(n, channels, times) in microvolts."""
    clean: Tensor
    """The same; for `moving`, centred."""
    scale: Tensor
    """(n, channels, 1), the fixed gain; for `moving`, (n, channels, times), the moving variance."""
    weight: Tensor
    """(n, 1, times), the moving average's start-up weight."""

    def __getitem__(self, rows: Tensor) -> "Spans":
        return Spans(*(part[rows.to(part.device)] for part in vars(self).values()))

    def to(self, device: torch.device) -> "Spans":
        return Spans(*(part.to(device) for part in vars(self).values()))

    @classmethod
    def join(cls, parts: Sequence["Spans"]) -> "Spans":
        return cls(*(torch.cat(same) for same in zip(*(vars(part).values() for part in parts), strict=True)))


class Twin:
    def __init__(self, config: Config, sfreq: float, epoch_starts: Sequence[int] = (0,), lead_s: float = 0) -> None:
        """`epoch_starts` counts from a trial's first epoch; a span begins at least `lead_s` before that."""
        settings = config.signal
        self._settings, self._n_times = settings, config.epoch_shape[1]
        self._starts = list(epoch_starts)
        path = SignalPath(settings, sfreq)
        self._resampler = resampler = path.resampler
        self._lead = round(lead_s * settings.rate_hz)
        # Spans begin where both sample grids meet, so that one polyphase kernel serves them all.
        self._extent = self._starts[-1] + self._n_times
        self._width = self._lead + resampler.up - 1 + self._extent
        self.length = resampler.needed(self._width)
        """Source samples in a span."""
        self._band = _Convolution(path.filter.impulse_response(self.length))
        self._input_bands = [_Convolution(design.impulse_response(self.length)) for design in path.input_filters]
        self._reference_shares = torch.tensor(path.reference_shares).float()[:, None]
        decay = (1 - standardiser.MOVING_FACTOR) ** np.arange(self._width)
        self._average = _Convolution(standardiser.MOVING_FACTOR * decay)
        self._reach = resampler.half // resampler.up + 1
        inputs = np.arange(-self._reach, resampler.down + self._reach)
        taps = np.arange(resampler.up)[:, None] * resampler.down + resampler.half - inputs * resampler.up
        inside = (taps >= 0) & (taps < len(resampler.taps))
        self._kernel = torch.tensor(resampler.taps[np.where(inside, taps, 0)] * inside).float()[:, None]

    def spans(self, prepared: Prepared, starts: Array) -> Spans:
        """The spans around trials whose first epochs begin at `starts`."""
        blocks = (np.asarray(starts) - self._lead) // self._resampler.up
        origins = blocks * self._resampler.up
        index = (origins[:, None] + np.arange(self._width)).clip(0, prepared.filtered.shape[1] - 1)

        def gather(signal: Array) -> Tensor:
            return torch.from_numpy(np.stack([signal[:, row] for row in index])).float()

        filtered = gather(prepared.filtered)
        if self._settings.standardise == "moving":
            clean, scale = gather(prepared.moments.centred.T), gather(prepared.moments.variance.T)
            weight = torch.tensor(standardiser.moving_weight(index)).float()[:, None]
        else:
            gain = torch.tensor(standardiser.fixed_gain(self._settings, prepared.amplitude_uv)).float()
            gain = gain.repeat_interleave(len(self._input_bands))
            history = prepared.history
            own = self._settings.has_own_input
            clean = gather(history.standardised[0 : history.produced].T) / gain[:, None] if own else filtered
            scale = gain[None, :, None].expand(len(index), -1, 1)
            weight = torch.ones(len(index), 1, 1)
        firsts = torch.tensor(blocks * self._resampler.down)
        return Spans(firsts, torch.tensor(np.asarray(starts) - origins), filtered, clean, scale, weight)

    def __call__(self, spans: Spans, perturbation_uv: Tensor | None = None) -> Tensor:
        """(n, channels, `length`) to (n, epochs a trial, channels, times)."""
        signal, variance = spans.clean, spans.scale
        moving = self._settings.standardise == "moving"
        if perturbation_uv is not None:
            change = self._resample(self._input(perturbation_uv))
            signal = signal + (change - self._average(change) / spans.weight if moving else change)
            if moving:
                variance = variance + self._average(signal**2 - spans.clean**2) / spans.weight
        signal = signal * (variance.clamp_min(standardiser.FLOOR_UV**2).rsqrt() if moving else spans.scale)
        epochs = self._cut(spans, signal)
        if self._settings.standardise == "zscore":
            spread, mean = torch.std_mean(epochs, dim=-1, correction=0, keepdim=True)
            return (epochs - mean) / spread.clamp_min(standardiser.FLOOR_UV)
        return epochs

    def filtered(self, spans: Spans, perturbation_uv: Tensor) -> Tensor:
        """The same epochs in microvolts, as a witness reads them."""
        return self._cut(spans, spans.filtered + self._resample(self._band(perturbation_uv)))

    def _input(self, raw: Tensor) -> Tensor:
        """Through the reference and each of the classifier's filters: (n, channels x bands, `length`)."""
        if not self._settings.has_own_input:
            return self._band(raw)
        referenced = raw - (self._reference_shares.to(raw.device) * raw).sum(1, keepdim=True)
        return torch.stack([band(referenced) for band in self._input_bands], dim=2).flatten(1, 2)

    def _cut(self, spans: Spans, signal: Tensor) -> Tensor:
        if self._resampler.up == 1:
            signal = signal[..., self._lead :]
        else:
            index = spans.offsets[:, None, None] + torch.arange(self._extent, device=signal.device)
            signal = signal.gather(2, index.expand(-1, signal.shape[1], -1))
        return torch.stack([signal[..., start : start + self._n_times] for start in self._starts], dim=1)

    def _resample(self, signal: Tensor) -> Tensor:
        if not self._resampler.half:
            return signal
        down = self._resampler.down
        padded = functional.pad(signal.flatten(0, 1)[:, None], (self._reach, self._reach + down))
        phases = functional.conv1d(padded, self._kernel.to(signal.device), stride=down)
        return phases.transpose(1, 2).reshape(*signal.shape[:2], -1)[..., : self._width]


class _Convolution:
    """Causal convolution by FFT, for signals as long as the response."""

    def __init__(self, response: Array) -> None:
        self._length = len(response)
        # What a response holds below float32's precision need not be padded for.
        tail = np.cumsum(np.abs(response[::-1]))[::-1]
        self._size = int(fft.next_fast_len(self._length + int((tail > 1e-7 * tail[0]).sum()), real=True))
        self._spectrum = torch.fft.rfft(torch.tensor(response), self._size).to(torch.complex64)

    def __call__(self, signal: Tensor) -> Tensor:
        return convolve(signal, self._spectrum.to(signal.device), self._size)


def convolve(signal: Tensor, spectrum: Tensor, size: int) -> Tensor:
    result: Tensor = _Convolve.apply(signal, spectrum, size)  # type: ignore[no-untyped-call]
    return result


class _Convolve(torch.autograd.Function):
    """Autograd's own backward for a real FFT is a full complex one, which costs twice as much."""

    @staticmethod
    def forward(ctx: Any, signal: Tensor, spectrum: Tensor, size: int) -> Tensor:
        ctx.spectrum, ctx.size = spectrum, size
        result: Tensor = torch.fft.irfft(torch.fft.rfft(signal, size) * spectrum, size)
        return result[..., : signal.shape[-1]]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return convolve(gradients[0], ctx.spectrum.conj(), ctx.size), None, None
