"""A scikit-learn pipeline with gradients.

Its steps on signals and covariances are written out in torch. From the first step that is not known here, the rest
is differentiated by asking it, which is cheap once an epoch has shrunk to its features.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.pipeline import Pipeline
from torch import Tensor

Stage = Callable[[Any, Tensor], Tensor]
"""From a fitted step and its input to something with its output's gradient. The value is the step's own."""

_MOST_QUESTIONS = 2000
"""For each epoch and gradient, where the rest is not linear."""
_BATCH_VALUES = 4_000_000


def _spectral(matrices: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    values, vectors = torch.linalg.eigh(matrices)
    result: Tensor = vectors * function(values.clamp_min(1e-300))[..., None, :] @ vectors.mT
    return result


def _logarithm_at(reference: Any, matrices: Tensor) -> Tensor:
    whitening = _spectral(torch.tensor(reference), torch.rsqrt)
    return _spectral(whitening @ matrices @ whitening, torch.log)


def _covariance(step: Any, signal: Tensor) -> Tensor:
    """Shrinkage scales what lies off the diagonal, and makes up the trace on it."""
    centred = signal - signal.mean(2, keepdim=True)
    sample, identity = centred @ centred.mT / signal.shape[2], torch.eye(signal.shape[1])
    if step.estimator not in ("lwf", "oas", "sch"):
        return sample
    from pyriemann.estimation import Covariances

    shrunk = torch.tensor(Covariances(step.estimator).transform(signal.detach().numpy())) * (1 - identity)
    kept = shrunk.norm(dim=(1, 2), keepdim=True) / (sample.detach() * (1 - identity)).norm(dim=(1, 2), keepdim=True)
    result: Tensor = (
        kept * sample + (1 - kept) * (sample * identity).mean((1, 2), keepdim=True) * len(identity) * identity
    )
    return result


def _with_prototypes(step: Any, signal: Tensor) -> Tensor:
    if hasattr(step, "Xd_") and step.applyfilters:
        signal = torch.tensor(step.Xd_.filters_) @ signal
    return _covariance(step, torch.cat([torch.tensor(step.P_).expand(len(signal), -1, -1), signal], dim=1))


def _signal_csp(step: Any, signal: Tensor) -> Tensor:
    sources = torch.tensor(step.filters_[: step.n_components]) @ signal
    if step.transform_into != "average_power":
        return sources
    powers = sources.square().mean(2)
    return powers / torch.tensor(step.std_) if step.log is False else powers.log()


def _covariance_csp(step: Any, matrices: Tensor) -> Tensor:
    filtered = torch.tensor(step.filters_) @ matrices @ torch.tensor(step.filters_).T
    return filtered.diagonal(dim1=1, dim2=2).log() if step.log else filtered


def _tangent_space(step: Any, matrices: Tensor) -> Tensor:
    rows, columns = torch.triu_indices(*matrices.shape[1:])
    return _logarithm_at(step.reference_, matrices)[:, rows, columns] * torch.where(rows == columns, 1, 2**0.5)


def _nearest_mean(step: Any, matrices: Tensor) -> Tensor:
    return -torch.stack([_logarithm_at(mean, matrices).square().sum((1, 2)) for mean in step.covmeans_], dim=1)


_STEPS: dict[str, Stage] = {
    "mne.CSP": _signal_csp,
    "pyriemann.CSP": _covariance_csp,
    "pyriemann.Covariances": _covariance,
    "pyriemann.ERPCovariances": _with_prototypes,
    "pyriemann.XdawnCovariances": _with_prototypes,
    "pyriemann.Xdawn": lambda step, signal: torch.tensor(step.filters_) @ signal,
    "pyriemann.TangentSpace": _tangent_space,
}
_CLASSIFIERS: dict[str, Stage] = {"pyriemann.MDM": _nearest_mean}


def _name(step: Any) -> str:
    return f"{type(step).__module__.partition('.')[0]}.{type(step).__name__}"


def _flattened(estimator: Any) -> list[Any]:
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [one for _, step in estimator.steps for one in _flattened(step)]


def sklearn_copy(estimator: Any) -> Callable[[Tensor], Tensor]:
    """From epochs to scores in the order of `classes_`; one score stands for the second of two classes."""
    steps = _flattened(estimator)
    count = next(place for place, step in enumerate(steps) if _name(step) not in _STEPS or step is steps[-1])
    rest, written = _Questioned(steps[count:]), _CLASSIFIERS.get(_name(steps[count]))

    def run(epochs: Tensor) -> Tensor:
        values = epochs.double()
        for step in steps[:count]:
            copied = _STEPS[_name(step)](step, values)
            values = copied + (torch.tensor(step.transform(values.detach().numpy())) - copied.detach())
        return written(steps[count], values) if written else rest(values)

    return run


class _Questioned:
    """The rest of a pipeline, differentiated by finite differences. A linear rest is asked only once."""

    def __init__(self, steps: list[Any]) -> None:
        self._steps = steps
        self._constant: Tensor | None = None
        self._is_linear: bool | None = None

    def __call__(self, features: Tensor) -> Tensor:
        held = features.detach()
        scores = self._scores(held)
        if self._is_linear is None:
            self._constant = self._jacobian(held[0], held.flatten(1).std() * 1e-5)
            expected = scores[0] + (held - held[0]).flatten(1) @ self._constant
            self._is_linear = len(held) > 1 and bool((expected - scores).abs().max() <= 1e-3 * scores.std())
        if self._is_linear:
            assert self._constant is not None
            return scores + (features - held).flatten(1) @ self._constant
        if held[0].numel() > _MOST_QUESTIONS:
            raise ValueError("too many features to differentiate by asking")
        jacobians = torch.stack([self._jacobian(one, one.abs().mean() * 1e-5) for one in held])
        return scores + ((features - held).flatten(1)[:, None] @ jacobians)[:, 0]

    def _jacobian(self, point: Tensor, step: Tensor) -> Tensor:
        """(features, scores). A covariance stays symmetric."""
        is_symmetric = point.dim() == 2 and point.shape == point.T.shape and torch.allclose(point, point.T)
        moved = []
        for rows in torch.arange(point.numel()).split(max(_BATCH_VALUES // point.numel(), 1)):
            nudges = step * torch.nn.functional.one_hot(rows, point.numel()).view(-1, *point.shape)
            moved.append(self._scores(point + ((nudges + nudges.mT) / 2 if is_symmetric else nudges)))
        return (torch.cat(moved) - self._scores(point[None])) / step

    def _scores(self, features: Tensor) -> Tensor:
        values, last = features.numpy(), self._steps[-1]
        for step in self._steps[:-1]:
            values = step.transform(values)
        if hasattr(last, "decision_function"):
            return torch.tensor(last.decision_function(values)).reshape(len(features), -1)
        return torch.tensor(np.log(np.maximum(last.predict_proba(values), 1e-300)))
