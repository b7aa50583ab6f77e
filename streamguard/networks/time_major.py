"""DeepCNN's and ShallowCNN's layers around the convolution, on maps of (times, batch, maps).

In that layout a stretch of time is one block of memory, so each step is a pass over long rows.
 tests/reference.py has the plain forms that they must equal.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from streamguard.models.classifier import Masks


def for_each(values: Tensor, maps: Tensor) -> Tensor:
    """One value a map, repeated for the batch: broadcasting along rows as short as 25 is three times slower."""
    return values.expand(maps.shape[1:]).contiguous()


def batch_precision(norm: Any, mean: Tensor, variance: Tensor, count: int) -> Tensor:
    """One over the SD that BatchNorm divides a training batch by. Its running statistics take the batch in."""
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / max(count - 1, 1), norm.momentum)
        norm.num_batches_tracked += 1
    return torch.rsqrt(variance + norm.eps)


def normalise(maps: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    """BatchNorm in training."""
    result: Tensor = _Normalise.apply(maps, norm.weight, norm.bias, norm)  # type: ignore[no-untyped-call]
    return result


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        count, mean = maps.shape[0] * maps.shape[1], maps.mean(0).mean(0)
        centred = maps - for_each(mean, maps)
        result = centred * centred
        variance = result.mean(0).mean(0)
        precision = batch_precision(norm, mean, variance, count)
        ctx.save_for_backward(centred, precision, weight * precision)
        return torch.addcmul(for_each(bias, maps), centred, for_each(weight * precision, maps), out=result)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (centred, precision, scale), (gradient,) = ctx.saved_tensors, gradients
        count, to_maps = gradient.shape[0] * gradient.shape[1], gradient * centred
        to_weight, to_bias = to_maps.sum(0).sum(0) * precision, gradient.sum(0).sum(0)
        shift, slope = (for_each(-scale / count * one, gradient) for one in (to_bias, to_weight * precision))
        torch.addcmul(shift, centred, slope, out=to_maps).addcmul_(gradient, for_each(scale, gradient))
        return to_maps, to_weight, to_bias, None


def pooled_elu(maps: Tensor, shift: Tensor | None = None) -> Tensor:
    """ELU of the maps plus a fixed shift, and a max-pool of 2. ELU rises, so it may come last, at half the cost."""
    result: Tensor = _PooledElu.apply(maps, shift)  # type: ignore[no-untyped-call]
    return result


class _PooledElu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, shift: Tensor | None) -> Tensor:
        first, second = maps[:-1:2], maps[1::2]
        larger = torch.maximum(first, second)
        if shift is not None:
            larger += for_each(shift, maps)
        # torch's exp2 is four times as fast as its ELU.
        derivative = larger.clamp_max(0).mul_(1 / math.log(2)).exp2_()
        if any(ctx.needs_input_grad):
            ctx.shape = maps.shape
            ctx.save_for_backward(derivative, torch.ge(first, second, out=torch.empty_like(larger)))
        return larger.clamp_min_(0).add_(derivative).sub_(1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor | None]:
        derivative, is_first = ctx.saved_tensors
        to_maps, gradient = derivative.new_empty(ctx.shape), derivative * gradients[0]
        to_maps[-1] = 0
        torch.sub(gradient, torch.mul(gradient, is_first, out=to_maps[:-1:2]), out=to_maps[1::2])
        return to_maps, gradient.sum(0).sum(0) if ctx.needs_input_grad[1] else None


def block_sums(maps: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Of the values and of their squares, over each block of `size` times. The last block may be short."""
    sums, squares = _BlockSums.apply(maps, size)  # type: ignore[no-untyped-call]
    return sums, squares


class _BlockSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, size: int) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(maps)
        ctx.size, sums, squares = size, maps[::size].clone(), maps[::size].square()
        for part in (maps[phase::size] for phase in range(1, size)):
            sums[: len(part)].add_(part)
            squares[: len(part)].addcmul_(part, part)
        return sums, squares

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (maps,), (of_sums, of_squares) = ctx.saved_tensors, (one.contiguous() for one in gradients)
        to_maps = torch.empty_like(maps)
        for phase in range(ctx.size):
            part, out = maps[phase :: ctx.size], to_maps[phase :: ctx.size]
            torch.addcmul(of_sums[: len(part)], of_squares[: len(part)], part, value=2, out=out)
        return to_maps, None


class QuickDropout(nn.Dropout):
    """Draws its mask from raw bytes, in the values' own order in memory."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        kept = Masks([(int(torch.randint(1 << 62, ())),)]).draw(values.numel(), float(self.p))
        mask = torch.from_numpy(kept).to(values).div_(1 - self.p)
        return values * mask.as_strided(values.shape, torch.empty_like(values).stride())
