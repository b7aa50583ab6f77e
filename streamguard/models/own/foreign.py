"""What users' models have in common: the shape that they take, and whether they give logits."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import special

from streamguard.arrays import Array, Values, in_32_bits, library
from streamguard.config import Config, StreamGuardError

Dims = Sequence[int | None]
"""A model's declared input, batch first; None where it takes any size."""


def check_input(dims: Dims, config: Config) -> None:
    given = in_bands(np.zeros((1, *config.input_shape)), config).shape[1:]
    if config.signal.bank_hz and (not _takes_bands(dims) or tuple(dims[1:]) != given):
        raise StreamGuardError(f"it takes input of shape {tuple(dims)}, but signal.bank_hz gives epochs of {given}")
    if _takes_bands(dims) and not config.signal.bank_hz:
        raise StreamGuardError(f"it takes input of shape {tuple(dims)}; if the last axis is bands, set signal.bank_hz")
    arrange(np.zeros((1, *config.input_shape)), dims)


def in_bands(epochs: Values, config: Config) -> Values:
    """With a filter bank, (batch, channels x bands, times) to (batch, channels, times, bands)."""
    return _unstacked(epochs, len(config.signal.bank_hz)) if config.signal.bank_hz else epochs


def _unstacked(epochs: Values, n_bands: int) -> Values:
    return epochs.reshape(len(epochs), -1, n_bands, epochs.shape[2]).swapaxes(2, 3)


def _takes_bands(dims: Dims) -> bool:
    return len(dims) == 4 and 1 not in dims[1:]


def arrange(epochs: Values, dims: Dims) -> Values:
    """(batch, channels, times) with the axes of length one that the model wants, and times first if it must.

    A model of flat features gets one channel after the other, as from MNE's Vectorizer.
    """
    if _takes_bands(dims):
        return _unstacked(epochs, dims[3] or 1)
    _, channels, times = epochs.shape
    if tuple(dims[1:]) == (channels * times,):
        return epochs.reshape(len(epochs), -1)
    axes = [axis for axis, size in enumerate(dims[1:]) if size != 1]
    if len(axes) == 1 and channels == 1 and len(dims) > 2:
        axes = [axes[0] - 1, axes[0]] if axes[0] else [0, 1]
    sizes = [dims[1 + axis] for axis in axes]
    for candidate in (epochs, epochs.swapaxes(1, 2)):
        if len(sizes) == 2 and all(size in (None, own) for size, own in zip(sizes, candidate.shape[1:], strict=True)):
            shape = [1] * (len(dims) - 1)
            shape[axes[0]], shape[axes[1]] = candidate.shape[1:]
            return candidate.reshape(len(epochs), *shape)
    raise StreamGuardError(
        f"it takes input of shape {tuple(dims)}, but the config gives epochs of {channels} channels x {times} "
        "samples; check signal.channels, signal.rate_hz and epochs.length_s"
    )


def in_batches(run: Callable[[Values], Values], inputs: Values, size: int | None) -> Values:
    """For a model that takes only one batch size."""
    if size is None:
        return run(inputs)
    return library(inputs).concatenate([run(batch) for batch in grouped(inputs, size)])[: len(inputs)]


def grouped(inputs: Values, size: int) -> Values:
    """(groups, size, ...), filled up with the first."""
    padded = library(inputs).concatenate([inputs, *[inputs[:1]] * (-len(inputs) % size)])
    return padded.reshape(-1, size, *inputs.shape[1:])


def probe(config: Config, count: int = 5) -> Array:
    """Noise of about the size that the model expects."""
    scale = 10 * config.signal.gain if config.signal.standardise == "none" else 1.0
    return np.random.default_rng(0).normal(0, scale, (count, *config.input_shape)).astype(np.float32)


def per_class(outputs: Values, batch: int | None = None) -> Values:
    """(batch, classes). A network for cropped decoding gives (batch, classes, crops), and its crops are averaged."""
    # A model of one epoch may have squeezed its batch away.
    outputs = outputs[None] if batch == 1 and outputs.shape[:1] != (1,) else outputs
    sizes = [size for size in outputs.shape[1:] if size != 1]
    return outputs.reshape(len(outputs), sizes[0], -1).mean(2) if len(sizes) > 1 else outputs.reshape(len(outputs), -1)


def are_probabilities(outputs: Values) -> bool:
    outputs = per_class(outputs)
    within = bool(((outputs >= 0) & (outputs <= 1)).all())
    return within and (outputs.shape[1] == 1 or bool((abs(outputs.sum(1) - 1) < 1e-3).all()))


def as_logits(outputs: Values, probabilities: bool) -> Values:
    """The order of the outputs is kept, and with it the prediction. A single output is the second class's."""
    outputs = per_class(outputs)
    if outputs.shape[1] == 1:
        both = [1 - outputs, outputs] if probabilities else [-outputs / 2, outputs / 2]
        outputs = library(outputs).concatenate(both, axis=1)
    outputs = in_32_bits(outputs)
    return library(outputs).log(outputs.clip(min=1e-37)) if probabilities else outputs


def scores_among(outputs: Mapping[str, Array], config: Config) -> str:
    """Which of a model's outputs for the probe has a score for each class. The others may be its features."""
    if len(outputs) == 1:
        return next(iter(outputs))
    logits = {name: as_logits(one, are_probabilities(one)) for name, one in outputs.items() if one.ndim}
    fitting = [name for name, one in logits.items() if one.shape[1] == len(config.epochs.labels)]
    # Logits and their softmax are one answer.
    answers = [special.softmax(logits[name], axis=1) for name in fitting]
    if fitting and all(np.allclose(one, answers[0], atol=1e-3) for one in answers):
        return fitting[0]
    shapes = ", ".join(str(one.shape[1:]) for one in outputs.values())
    raise StreamGuardError(
        f"it returns several outputs, of the shapes {shapes}, and {len(fitting) or 'none'} of them could be the "
        f"scores of {config.epochs.labels}. Check epochs.classes, or make it return only its logits"
    )


def n_classes_among(shapes: Sequence[Dims]) -> int | None:
    """For `init`, from the outputs' declared shapes. Of features and scores, the scores are the fewer."""
    counts = [next((size for size in shape[1:] if size != 1), 1) for shape in shapes]
    return min((count for count in counts if count), default=None)


def led_by(logits: Array, predicted: Array) -> Array:
    """The model's own prediction wins, by no margin, where its scores tie or disagree with it, as an SVC's can."""
    own = logits[np.arange(len(logits)), predicted]
    rows = np.flatnonzero((logits >= own[:, None]).sum(1) > 1)
    logits[rows, predicted[rows]] = logits[rows].max(1) + 1e-5 * np.maximum(np.abs(logits[rows].max(1)), 1)
    return logits


def is_skorch(model: object) -> bool:
    """braindecode's classifiers are skorch's. They look like estimators, and hold a torch module."""
    return any(kind.__module__.split(".")[0] == "skorch" for kind in type(model).__mro__)
