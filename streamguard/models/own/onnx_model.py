"""A user's ONNX model. onnxruntime runs only its own operators, and offers no dropout, gradients or features."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnxruntime

from streamguard.arrays import Array, Values, as_array, like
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

    def __init__(self, content: bytes, beside: dict[str, bytes], facts: dict[str, Any], config: Config) -> None:
        self.content = content
        self.beside = beside
        self._gives_probabilities = bool(facts.get("probabilities"))
        self._order: list[int] | None = facts.get("order")
        """Only for a converted estimator, which names its classes."""
        self._session = _session(content, beside)
        self._dims = _dims(self._session)
        self._input = self._session.get_inputs()[0]
        self.input_type = _TYPES[self._input.type]
        self.output_name: str = _scores(self._session).name
        foreign.check_input(self._dims, config)

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        adopted = cls(*_read(model), {}, config)
        outputs = adopted._outputs(adopted._run_session, foreign.probe(config))
        adopted._gives_probabilities = foreign.are_probabilities(outputs)
        if classes := _named_classes(adopted.content):
            adopted._order = class_order(classes, config)
        return adopted

    def run(self, epochs: Values) -> Forward:
        return Forward(epochs, like(self.logits_by(self._run_session, as_array(epochs)), epochs))

    def logits_by(self, graph: Callable[[Values], Values], epochs: Values) -> Values:
        """`graph` runs the model, or a copy of it, on one batch in the model's own shape."""
        logits = foreign.as_logits(self._outputs(graph, epochs), self._gives_probabilities)
        return logits if self._order is None else logits[:, self._order]

    def store(self) -> Stored:
        files = {"onnx": self.content} | {f"beside/{name}": content for name, content in self.beside.items()}
        arrays = {key: np.frombuffer(content, np.uint8) for key, content in files.items()}
        return Stored({"probabilities": self._gives_probabilities, "order": self._order}, arrays)

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        files = {key: array.tobytes() for key, array in stored.arrays.items()}
        content = files.pop("onnx")
        beside = {key.removeprefix("beside/"): value for key, value in files.items()}
        return cls(content, beside, stored.facts, config)

    def _outputs(self, graph: Callable[[Values], Values], epochs: Values) -> Values:
        inputs = foreign.arrange(epochs, self._dims)
        return foreign.in_batches(lambda batch: foreign.per_class(graph(batch), len(batch)), inputs, self._dims[0])

    def _run_session(self, batch: Array) -> Array:
        feed = {self._input.name: np.ascontiguousarray(batch, self.input_type)}
        return np.asarray(self._session.run([self.output_name], feed)[0])
