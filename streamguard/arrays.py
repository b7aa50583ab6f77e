"""What lets one piece of mathematics run on NumPy arrays, in a guard, and on torch tensors, in training and attacks.

The two libraries share most names. This file holds the few that differ, and is the only place where deciding code can
reach torch: when it is handed a tensor, or meets a plug-in or a user's torch model.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Array = NDArray[Any]
Values = Any
"""A NumPy array or a torch tensor."""


def load_torch() -> Any:
    return importlib.import_module("torch")


def bfloat16() -> Any:
    """Teaches NumPy this type, which a user's torch model may have. That takes half a second, so it is done on need."""
    return importlib.import_module("ml_dtypes").bfloat16


def is_array(values: Values) -> bool:
    return isinstance(values, np.ndarray | np.generic | float)


def library(values: Values) -> Any:
    """`numpy` or `torch`, whichever these values belong to."""
    return np if is_array(values) else load_torch()


def like(constant: Array, values: Values) -> Values:
    """The constant in a form that can be combined with these values."""
    if is_array(values):
        return constant
    return load_torch().as_tensor(constant, dtype=values.dtype, device=values.device)


def as_array(values: Values) -> Array:
    if is_array(values):
        return np.asarray(values)
    torch = load_torch()
    if values.dtype == torch.bfloat16:
        return np.asarray(values.detach().view(torch.int16).numpy().view(bfloat16()))
    return np.asarray(values.detach().resolve_conj().numpy())


def as_tensor(values: Array) -> Values:
    """It shares the array's memory."""
    torch = load_torch()
    if values.dtype.name == "bfloat16":
        return torch.from_numpy(values.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(values)


def in_64_bits(values: Values) -> Values:
    return values.astype(np.float64, copy=False) if is_array(values) else values.double()


def in_32_bits(values: Values) -> Values:
    return values.astype(np.float32, copy=False) if is_array(values) else values.float()


def detached(values: Values) -> Values:
    return values if is_array(values) else values.detach()


def softmax(values: Values) -> Values:
    """Along the last axis."""
    if not is_array(values):
        return values.softmax(-1)
    odds = np.exp(values - values.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def smallest(values: Values, count: int) -> Values:
    """The `count` smallest along the last axis, rising."""
    if is_array(values):
        return np.sort(values)[..., :count]
    return values.topk(min(count, values.shape[-1]), largest=False).values


def spectrum_of(values: Values, size: int | None = None) -> Values:
    """The real FFT along the last axis. SciPy's is the quicker in 32 bits."""
    return (fft if is_array(values) else load_torch().fft).rfft(values, size)


def side_by_side(spectrum: Values) -> Values:
    """Complex (..., n) to real (..., 2n), so that a sum of products over the last axis is a cross-power."""
    return library(spectrum).concatenate([spectrum.real, spectrum.imag], axis=-1)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Scoring alternates torch with NumPy, whose idle threads spin. On few cores, torch's pool waits behind them."""
    torch = load_torch()
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
