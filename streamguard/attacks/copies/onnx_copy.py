"""An ONNX graph run by torch. It knows the operators that exported EEG networks are made of."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

Operator = Callable[..., Any]
"""Takes a node's inputs by position, with None for one left out, and its attributes by name."""


def onnx_copy(content: bytes, beside: dict[str, bytes], output: str) -> Callable[[Tensor], Tensor] | None:
    """None if the graph has an operator that is not known here."""
    graph = onnx.load_from_string(content).graph
    if any(node.op_type not in _OPERATORS for node in graph.node):
        return None
    constants = {one.name: _tensor(one, beside) for one in graph.initializer}
    entry = next(one.name for one in graph.input if one.name not in constants)
    nodes = [(node, {one.name: _attribute(one, beside) for one in node.attribute}) for node in graph.node]

    def run(inputs: Tensor) -> Tensor:
        values = constants | {entry: inputs}
        for node, attributes in nodes:
            extras = {"count": len(node.output)} if node.op_type == "Split" else {}
            result = _OPERATORS[node.op_type](*map(values.get, node.input), **attributes, **extras)
            values.update(zip(node.output, result if isinstance(result, tuple) else (result,), strict=False))
        return values[output]

    return run


def _tensor(stored: onnx.TensorProto, beside: dict[str, bytes]) -> Tensor:
    if where := {entry.key: entry.value for entry in stored.external_data}:
        content = beside[where["location"]][int(where.get("offset", 0)) :]
        stored = onnx.TensorProto(dims=stored.dims, data_type=stored.data_type)
        stored.raw_data = content[: int(where.get("length", len(content)))]
    return torch.tensor(onnx.numpy_helper.to_array(stored))


def _attribute(attribute: onnx.AttributeProto, beside: dict[str, bytes]) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _tensor(value, beside)
    return value.decode() if isinstance(value, bytes) else value


def _ints(values: Any) -> list[int]:
    return [int(value) for value in values]


def _pad(x: Tensor, pads: Any, constant: Any = None, axes: Any = None, mode: str = "constant") -> Tensor:
    """ONNX lists every axis's front and then every back; torch lists both ends, from the last axis."""
    pads = _ints(pads)
    axes = range(x.dim() - len(pads) // 2, x.dim()) if axes is None else [axis % x.dim() for axis in _ints(axes)]
    ends = {axis: pads[place :: len(pads) // 2] for place, axis in enumerate(axes)}
    if mode == "constant":
        amounts = [end for axis in reversed(range(x.dim())) for end in ends.get(axis, (0, 0))]
        return functional.pad(x, amounts, value=float(constant or 0))
    amounts = [end for axis in reversed(range(2, x.dim())) for end in ends.get(axis, (0, 0))]
    return functional.pad(x, amounts, {"edge": "replicate", "wrap": "circular"}.get(mode, mode))


def _window_pads(x: Tensor, kernel: Any, given: dict[str, Any]) -> list[int]:
    rule, ones = given.get("auto_pad", "NOTSET"), [1] * len(kernel)
    if not rule.startswith("SAME"):
        return _ints(given.get("pads", [0] * 2 * len(kernel)))
    sizes = zip(x.shape[2:], kernel, given.get("strides", ones), given.get("dilations", ones), strict=True)
    totals = [
        max((-(-size // step) - 1) * step + (taps - 1) * spread + 1 - size, 0) for size, taps, step, spread in sizes
    ]
    fronts = [(total + (rule == "SAME_LOWER")) // 2 for total in totals]
    return fronts + [total - front for total, front in zip(totals, fronts, strict=True)]


def _conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    convolve, padded = getattr(functional, f"conv{x.dim() - 2}d"), _pad(x, _window_pads(x, weight.shape[2:], given))
    result: Tensor = convolve(
        padded, weight, bias, given.get("strides", 1), 0, given.get("dilations", 1), given.get("group", 1)
    )
    return result


def _pool(kind: str, filler: float) -> Operator:
    def pool(x: Tensor, *, kernel_shape: list[int], **given: Any) -> Tensor:
        def pooled(values: Tensor) -> Tensor:
            padded, run = (
                _pad(values, _window_pads(x, kernel_shape, given), filler),
                getattr(functional, f"{kind}{x.dim() - 2}d"),
            )
            result: Tensor = run(padded, kernel_shape, given.get("strides", 1), ceil_mode=bool(given.get("ceil_mode")))
            return result

        return pooled(x) if filler or given.get("count_include_pad") else pooled(x) / pooled(torch.ones_like(x))

    return pool


def _reduction(reduce_over: Operator) -> Operator:
    def reduction(x: Tensor, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Any:
        return reduce_over(x, dim=list(range(x.dim())) if axes is None else _ints(axes), keepdim=bool(keepdims))

    return reduction


def _slice(x: Tensor, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Tensor:
    for place, (start, end) in enumerate(zip(_ints(starts), _ints(ends), strict=True)):
        axis, step = place if axes is None else int(axes[place]), 1 if steps is None else int(steps[place])
        x = x.index_select(axis, torch.tensor(range(x.shape[axis])[start:end:step], dtype=torch.long))
    return x


def _unsqueeze(x: Tensor, axes: Any) -> Tensor:
    return reduce(torch.unsqueeze, sorted(axis % (x.dim() + len(axes)) for axis in _ints(axes)), x)


def _gemm(a: Tensor, b: Tensor, c: Any = None, alpha: float = 1, beta: float = 1, **given: int) -> Tensor:
    product = alpha * (a.T if given.get("transA") else a) @ (b.T if given.get("transB") else b)
    return product if c is None else product + beta * torch.as_tensor(c)


def _split(x: Tensor, split: Any = None, *, count: int, axis: int = 0, num_outputs: int = 0) -> tuple[Tensor, ...]:
    return tuple(x.chunk(count, axis) if split is None else torch.split(x, _ints(split), axis))


_AS_IN_TORCH = (
    *("Abs", "Add", "Cos", "Erf", "Exp", "Greater", "Less", "Log", "MatMul", "Mul", "Neg", "Pow", "Reciprocal"),
    *("Relu", "Sigmoid", "Sin", "Sqrt", "Sub", "Tanh", "Where"),
)
_OPERATORS: dict[str, Operator] = {
    **{name: getattr(torch, name.lower()) for name in _AS_IN_TORCH},
    "AveragePool": _pool("avg_pool", 0),
    "BatchNormalization": lambda x, scale, shift, mean, variance, epsilon=1e-5, **_: functional.batch_norm(
        x, mean, variance, scale, shift, eps=epsilon
    ),
    "Cast": lambda x, to, **_: x.to(getattr(torch, onnx.helper.tensor_dtype_to_np_dtype(to).name)),
    "CastLike": lambda x, like, **_: x.to(like.dtype),
    "Clip": lambda x, min=None, max=None: x.clamp(min, max),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Constant": lambda **value: torch.as_tensor(*value.values()),
    "ConstantOfShape": lambda shape, value=None: (torch.zeros(1) if value is None else value)[0].expand(_ints(shape)),
    "Conv": _conv,
    "Div": lambda a, b: torch.div(a, b, rounding_mode=None if a.is_floating_point() else "trunc"),
    "Dropout": lambda x, *_, **__: x,
    "Einsum": lambda *parts, equation: torch.einsum(equation, *parts),
    "Elu": lambda x, alpha=1.0: functional.elu(x, alpha),
    "Equal": torch.eq,
    "Expand": lambda x, shape: x.expand(torch.broadcast_shapes(x.shape, _ints(shape))),
    "Flatten": lambda x, axis=1: x.reshape(math.prod(x.shape[:axis]), -1),
    "Gather": lambda x, indices, axis=0: x[(slice(None),) * (axis % x.dim()) + (indices,)],
    "Gelu": functional.gelu,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean(list(range(2, x.dim())), keepdim=True),
    "Identity": lambda x: x,
    "InstanceNormalization": lambda x, scale, shift, epsilon=1e-5: functional.group_norm(
        x, x.shape[1], scale, shift, epsilon
    ),
    "LayerNormalization": lambda x, scale, shift=None, axis=-1, epsilon=1e-5, **_: functional.layer_norm(
        x, x.shape[axis:], scale, shift, epsilon
    ),
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "LogSoftmax": lambda x, axis=-1: x.log_softmax(axis),
    "Max": lambda *parts: reduce(torch.maximum, parts),
    "MaxPool": _pool("max_pool", -math.inf),
    "Min": lambda *parts: reduce(torch.minimum, parts),
    "Mod": lambda a, b, fmod=0: torch.fmod(a, b) if fmod else torch.remainder(a, b),
    "Pad": _pad,
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceMax": _reduction(torch.amax),
    "ReduceMean": _reduction(torch.mean),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": lambda x, shape, **_: x.reshape([size or x.shape[axis] for axis, size in enumerate(_ints(shape))]),
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": functional.softplus,
    "Split": _split,
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(_ints(axes)),
    "Transpose": lambda x, perm=None: x.permute(perm or list(range(x.dim()))[::-1]),
    "Unsqueeze": _unsqueeze,
}
