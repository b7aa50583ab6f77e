"""Convolution with fewer multiplications (Winograd 1980; Lavin and Gray 2016), on maps of (times, batch, maps).

A kernel k of n + 1 taps gives a tile y of n outputs from 2n inputs x. The form sum(y[i] k[j] x[i + j]) is linear in the
product of the polynomials y and k, and that product is fixed by its values at 2n points. So y = A'(Gk * Bx), where A
and G evaluate at the points and B interpolates. Five taps take 8 products instead of 20, and 13 take 35 instead of 156.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from streamguard.arrays import Array

_REAL_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
"""With infinity, enough for five taps. More of them would lose float32's precision."""
_CACHED_VALUES = 500_000
_FEW_MAPS = 8
"""Up to this many, the transforms cost more than they save."""


def correlate(maps: Tensor, kernel: Tensor) -> Tensor:
    """`conv1d` without padding. The kernel is (out, in, taps), with at least five taps."""
    if maps.shape[2] <= _FEW_MAPS:
        image = maps.contiguous().permute(2, 0, 1)[None].contiguous(memory_format=torch.channels_last)
        return functional.conv2d(image, kernel[..., None]).squeeze(0).permute(1, 2, 0).contiguous()
    result: Tensor = _Winograd.apply(maps, kernel)  # type: ignore[no-untyped-call]
    return result


def _evaluation(size: int, points: int) -> Array:
    """(products, size). At a complex root of unity, one complex product is three real ones."""
    if points == len(_REAL_POINTS) + 1:
        return np.vstack([np.vander(_REAL_POINTS, size, increasing=True), np.eye(size)[-1]])
    roots = np.fft.rfft(np.eye(size), points).T
    return np.vstack([roots.real, roots.imag[1:-1], (roots.real + roots.imag)[1:-1]])


@cache
def _transforms(tile: int, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, ...]:
    """B, G and A."""
    of_kernel, of_result = _evaluation(tile + 1, 2 * tile), _evaluation(tile, 2 * tile)
    products = np.einsum("ri,rj->ijr", of_result, of_kernel).reshape(-1, len(of_kernel))
    lags = np.add.outer(np.arange(tile), np.arange(tile + 1)).ravel()
    of_signal = np.linalg.lstsq(products, np.eye(2 * tile)[lags])[0]
    with torch.inference_mode(False):
        return tuple(torch.tensor(one, dtype=dtype, device=device) for one in (of_signal, of_kernel, of_result))


def _padded(maps: Tensor, times: int) -> Tensor:
    if len(maps) == times:
        return maps.contiguous()
    padded = maps.new_empty(times, *maps.shape[1:])
    padded[: len(maps)], padded[len(maps) :] = maps, 0
    return padded


def _spread(transform: Tensor, tiles: Tensor, width: int) -> Tensor:
    """(products, n) applied to (tiles, n, batch x width), as (products, tiles x batch, width)."""
    spread = tiles.new_empty(len(transform), len(tiles), tiles.shape[2])
    torch.bmm(transform.expand(len(tiles), -1, -1), tiles, out=spread.transpose(0, 1))
    return spread.view(len(transform), -1, width)


def _by_tile(products: Tensor, tiles: int) -> Tensor:
    return products.view(len(products), tiles, -1).transpose(0, 1)


class _Winograd(torch.autograd.Function):
    """Works through a few tiles at a time, so that their products never leave the processor's cache."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, kernel: Tensor) -> Tensor:
        (times, batch, width), tile = maps.shape, kernel.shape[2] - 1
        of_signal, of_kernel, of_result = ctx.transforms = _transforms(tile, maps.dtype, maps.device)
        tiles = _padded(maps, -(-times // tile) * tile).flatten(1).unfold(0, 2 * tile, tile).mT
        weights = (of_kernel @ kernel.permute(2, 1, 0).flatten(1)).view(-1, width, len(kernel))
        result, signals = maps.new_empty(len(tiles), tile, batch * len(kernel)), []
        ctx.times, ctx.at_once = times, max(_CACHED_VALUES // (len(weights) * result.shape[2]), 1)
        for some, out in zip(tiles.split(ctx.at_once), result.split(ctx.at_once), strict=True):
            signal = _spread(of_signal, some, width)
            torch.bmm(of_result.T.expand(len(some), -1, -1), _by_tile(signal @ weights, len(some)), out=out)
            signals += [signal] * ctx.needs_input_grad[1]
        ctx.save_for_backward(weights, *signals)
        return result.view(-1, batch, len(kernel))[: times - tile]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (weights, *signals), (gradient,) = ctx.saved_tensors, gradients
        of_signal, of_kernel, of_result = ctx.transforms
        (times, batch, width), tile = gradient.shape, of_result.shape[1]
        tiles = _padded(gradient, -(-times // tile) * tile).view(-1, tile, batch * width)
        to_maps = tiles.new_zeros(len(tiles) + 1, tile, batch * weights.shape[1]) if ctx.needs_input_grad[0] else None
        to_weights = torch.zeros_like(weights) if signals else None
        for number, some in enumerate(tiles.split(ctx.at_once)):
            products = _spread(of_result, some, width)
            if to_weights is not None:
                to_weights.baddbmm_(signals[number].mT, products)
            if to_maps is not None:
                spread = _by_tile(products @ weights.mT, len(some))
                # A tile's inputs are its own stretch of time and the next tile's.
                for later, half in enumerate(of_signal.T.expand(len(some), -1, -1).split(tile, dim=1)):
                    to_maps.narrow(0, number * ctx.at_once + later, len(some)).baddbmm_(half, spread)
        return (
            None if to_maps is None else to_maps.view(-1, batch, weights.shape[1])[: ctx.times],
            None
            if to_weights is None
            else (of_kernel.T @ to_weights.flatten(1)).view(tile + 1, -1, width).transpose(0, 2),
        )
