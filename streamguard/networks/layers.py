"""Fast forms of standard layers. tests/reference.py has the plain forms that they must equal."""

from typing import Any

import torch
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional

from streamguard.models.frozen import base as frozen


def same_correlation(signal: Tensor, kernels: Tensor) -> Tensor:
    """Depthwise `conv1d` with same padding, by FFT: (batch, channels, times) and (channels, taps)."""
    result: Tensor = _SameCorrelation.apply(signal, kernels)  # type: ignore[no-untyped-call]
    return result


class _SameCorrelation(torch.autograd.Function):
    """The backward pass reuses the forward's spectra and stays in real FFTs, which autograd's does not."""

    @staticmethod
    def forward(ctx: Any, signal: Tensor, kernels: Tensor) -> Tensor:
        times, taps = signal.shape[-1], kernels.shape[-1]
        size = _fft_size(max(times + taps // 2, taps))
        centred = functional.pad(kernels, (0, size - taps)).roll(-((taps - 1) // 2), -1)
        ctx.signal, ctx.kernels = torch.fft.rfft(signal, size), torch.fft.rfft(centred)
        ctx.size, ctx.taps = size, taps
        result: Tensor = torch.fft.irfft(ctx.signal * ctx.kernels.conj().resolve_conj(), size)
        return result[..., :times]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        spectrum = torch.fft.rfft(gradients[0], ctx.size)
        to_signal = to_kernels = None
        if ctx.needs_input_grad[0]:
            to_signal = torch.fft.irfft(spectrum * ctx.kernels, ctx.size)[..., : gradients[0].shape[-1]]
        if ctx.needs_input_grad[1]:
            lags = torch.fft.irfft((ctx.signal * spectrum.conj()).sum(0), ctx.size)
            to_kernels = lags.roll((ctx.taps - 1) // 2, -1)[..., : ctx.taps]
        return to_signal, to_kernels


def _fft_size(least: int) -> int:
    return 32 * int(fft.next_fast_len(-(-least // 32), real=True))


def mix(weight: Tensor, signal: Tensor) -> Tensor:
    """(out, in) applied to (batch, in, times). `matmul` would transpose and copy the batch."""
    return torch.bmm(weight.expand(len(signal), -1, -1), signal)


def pooling_matrix(n_times: int, size: int, stride: int) -> Tensor:
    return torch.from_numpy(frozen.pooling_matrix(n_times, size, stride))


class SplitConvolution(nn.Module):
    """A temporal convolution and then a spatial one. Both are linear, so they run as one."""

    def __init__(self, n_channels: int, filters: int, taps: int) -> None:
        super().__init__()
        self.temporal = uniform((filters, taps), taps)
        self.spatial = uniform((filters, filters, n_channels), filters * n_channels)

    def kernel(self) -> Tensor:
        """(filters, channels, taps)."""
        return self.spatial.transpose(1, 2) @ self.temporal


def uniform(shape: tuple[int, ...], fan_in: int) -> nn.Parameter:
    """PyTorch's default initialisation of a convolution."""
    return nn.Parameter((2 * torch.rand(shape) - 1) / fan_in**0.5)


def folded(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    """The scale and shift that BatchNorm applies outside training."""
    assert norm.running_mean is not None
    assert norm.running_var is not None
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return scale, norm.bias - norm.running_mean * scale
