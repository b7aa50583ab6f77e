"""Differentiable copies of models that offer no gradients, so that they can be attacked as hard as any."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from streamguard.models.classifier import Classifier
from streamguard.models.own import foreign

Copy = Callable[[Tensor], Tensor]


def copy_of(classifier: Classifier) -> Copy | None:
    """From epochs to about the model's logits, in torch. It may be wrong."""
    make = {"onnx": _of_onnx, "sklearn": _of_estimator}.get(classifier.kind)
    return make(classifier) if make else None


def _of_onnx(model: Any) -> Copy | None:
    from streamguard.attacks.copies.onnx_copy import onnx_copy

    graph = onnx_copy(model.content, model.beside, model.output_name)
    if graph is None:
        return None
    input_type = getattr(torch, np.dtype(model.input_type).name)
    return lambda epochs: model.logits_by(lambda batch: graph(batch.to(input_type)), epochs)


def _of_estimator(model: Any) -> Copy:
    from streamguard.attacks.copies.sklearn_copy import sklearn_copy

    copy = sklearn_copy(model.estimator)
    return lambda epochs: foreign.as_logits(copy(epochs), probabilities=False)[:, model.order]
