"""A user's ONNX model. onnxruntime runs only its own operators, and offers no dropout, gradients or features."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime
import torch
from torch import Tensor

from streamguard.config import Config, StreamGuardError
from streamguard.models.classifier import Classifier, Forward, Stored
from streamguard.models.own import foreign
from streamguard.models.own.class_order import class_order

_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}


def _session(content: bytes, beside: dict[str, bytes]) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    if beside:
        buffers = list(beside.values())
        options.add_external_initializers_from_files_in_memory(list(beside), buffers, list(map(len, buffers)))
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _read(path: Path) -> tuple[bytes, dict[str, bytes]]:
    """The model, and the file beside it in which torch's exporter puts the weights."""
    content = path.read_bytes()
    return content, {
        one.name: one.read_bytes()
        for one in sorted(path.parent.glob("*data"))
        if one.is_file() and one.name.encode() in content
    }


def _dims(session: Any) -> list[int | None]:
    inputs = session.get_inputs()
    if len(inputs) != 1 or inputs[0].type not in _TYPES:
        raise StreamGuardError(f"it takes {[(one.name, one.type) for one in inputs]}; expected one input of floats")
    return [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape]


def declared_shapes(path: Path) -> tuple[list[int | None], int | None]:
    """The input's dimensions and the number of outputs, for `init`."""
    session = _session(*_read(path))
    sizes = _scores(session).shape[1:]
    count = next((size for size in sizes if size != 1), 1)
    return _dims(session), count if isinstance(count, int) else None


def _scores(session: Any) -> Any:
    """Converted scikit-learn models give a label first and the probabilities second."""
    output = next((one for one in session.get_outputs() if one.type in _TYPES), None)
    if output is None:
        raise StreamGuardError("it has no output of floats; export logits or probabilities (without ZipMap)")
    return output


def _named_classes(content: bytes) -> list[object]:
    """The classes of a converted estimator, in the order of its outputs."""
    import onnx

    for node in reversed(onnx.load_from_string(content).graph.node):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [*attribute.strings, *attribute.ints]
    return []


class OnnxModel(Classifier):
    kind = "onnx"

    def __init__(self, content: bytes, beside: dict[str, bytes], probabilities: bool, config: Config) -> None:
        self._content, self._beside, self._probabilities = content, beside, probabilities
        self._session = _session(content, beside)
        self._dims, self._input, self._output = (
            _dims(self._session),
            self._session.get_inputs()[0],
            _scores(self._session),
        )
        foreign.check_input(self._dims, config)
        self._order: list[int] | None = None
        """Only for a converted estimator, which names its classes."""

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        adopted = cls(*_read(model), False, config)
        adopted._probabilities = foreign.are_probabilities(adopted._outputs(foreign.probe(config)))
        if classes := _named_classes(adopted._content):
            adopted._order = class_order(classes, config)
        return adopted

    def run(self, epochs: Tensor) -> Forward:
        return Forward(epochs, self._logits(self._outputs(epochs)))

    def differentiable_copy(self) -> Callable[[Tensor], Tensor] | None:
        from streamguard.attacks.copies.onnx_copy import onnx_copy

        graph, kind = onnx_copy(self._content, self._beside, self._output.name), _TYPES[self._input.type]
        if graph is None:
            return None

        def run(batch: Tensor) -> Tensor:
            return foreign.per_class(graph(batch.to(getattr(torch, np.dtype(kind).name))), len(batch))

        return lambda epochs: self._logits(foreign.in_batches(run, foreign.arrange(epochs, self._dims), self._dims[0]))

    def store(self) -> Stored:
        files = {"onnx": self._content} | {f"beside/{name}": content for name, content in self._beside.items()}
        tensors = {key: torch.tensor(np.frombuffer(content, np.uint8)) for key, content in files.items()}
        return Stored({"probabilities": self._probabilities, "order": self._order}, tensors)

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        files = {key: tensor.numpy().tobytes() for key, tensor in stored.tensors.items()}
        content = files.pop("onnx")
        beside = {key.removeprefix("beside/"): value for key, value in files.items()}
        restored = cls(content, beside, bool(stored.facts["probabilities"]), config)
        restored._order = stored.facts.get("order")
        return restored

    def _logits(self, outputs: Tensor) -> Tensor:
        logits = foreign.as_logits(outputs, self._probabilities)
        return logits if self._order is None else logits[:, self._order]

    def _outputs(self, epochs: Tensor) -> Tensor:
        def run(batch: Tensor) -> Tensor:
            feed = {self._input.name: np.ascontiguousarray(batch.numpy(), _TYPES[self._input.type])}
            return foreign.per_class(torch.from_numpy(self._session.run([self._output.name], feed)[0]), len(batch))

        return foreign.in_batches(run, foreign.arrange(epochs.detach(), self._dims), self._dims[0])
