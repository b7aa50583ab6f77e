"""A user's ONNX model. onnxruntime runs only its own operators, and offers no dropout, gradients or features."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import onnxruntime

from streamguard.arrays import Array, Values, as_array, like
from streamguard.config import Config, StreamGuardError
from streamguard.models.classifier import Classifier, Forward, Stored
from streamguard.models.own import foreign
from streamguard.models.own.class_order import class_order
from streamguard.recordings.markers import marker_text

_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
_LABEL_TYPES = ("tensor(string)", "tensor(int64)", "tensor(int32)", "tensor(bool)")
_ZIP_MAP = "seq(map("
"""skl2onnx's default: a dict of scores for each epoch."""

if TYPE_CHECKING:
    from streamguard.models.own.onnx_labels import Labels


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


def declared_shapes(path: Path) -> tuple[list[int | None], int | None, list[str]]:
    """The input's dimensions, the number of classes and any names for them, for `init`."""
    content, beside = _read(path)
    session = _session(content, beside)
    outputs = _numeric_outputs(session)
    if (labels := _labels(session, content, outputs[0].name)) and labels.classes:
        return _dims(session), len(labels.classes), labels.classes
    shapes = [[size if isinstance(size, int) else None for size in one.shape] for one in outputs]
    return _dims(session), foreign.n_classes_among(shapes), []


def _numeric_outputs(session: Any) -> list[Any]:
    outputs = [one for one in session.get_outputs() if one.type in _TYPES or one.type.startswith(_ZIP_MAP)]
    if not outputs:
        raise StreamGuardError("it has no output of floats; export its logits or probabilities too")
    return outputs


def _labels(session: Any, content: bytes, scores: str) -> "Labels | None":
    for output in session.get_outputs():
        is_one_an_epoch = len(output.shape) <= 1 or output.shape[1:] == [1]
        if output.type in _LABEL_TYPES and is_one_an_epoch:
            from streamguard.models.own.onnx_labels import Labels

            return Labels.of(content, output.name, scores)
    return None


class OnnxModel(Classifier):
    kind = "onnx"

    def __init__(self, content: bytes, beside: dict[str, bytes], facts: dict[str, Any], config: Config) -> None:
        self.content = content
        self.beside = beside
        self._gives_probabilities = bool(facts.get("probabilities"))
        self._session = _session(content, beside)
        self._dims = _dims(self._session)
        self._input = self._session.get_inputs()[0]
        self.input_type = _TYPES[self._input.type]
        self.output_name: str = facts.get("output") or _numeric_outputs(self._session)[0].name
        self._labels = _labels(self._session, content, self.output_name)
        self._order: list[int] | None = facts.get("order")
        """Only for a model that names its classes."""
        foreign.check_input(self._dims, config)

    @classmethod
    def adopt(cls, model: Any, config: Config) -> Self:
        files = _read(model)
        trial, probe = cls(*files, {}, config), foreign.probe(config)
        names = [one.name for one in _numeric_outputs(trial._session)]
        outputs = {name: trial._outputs(partial(trial._scores, name), probe) for name in names}
        name = foreign.scores_among(outputs, config)
        adopted = cls(*files, {"output": name, "probabilities": foreign.are_probabilities(outputs[name])}, config)
        adopted._match_classes(config)
        return adopted

    def run(self, epochs: Values) -> Forward:
        inputs = foreign.arrange(as_array(epochs), self._dims)
        logits = foreign.in_batches(self._logits, inputs, self._dims[0])
        return Forward(epochs, like(logits if self._order is None else logits[:, self._order], epochs))

    def logits_by(self, graph: Callable[[Values], Values], epochs: Values) -> Values:
        """`graph` runs a copy of the model on one batch in the model's own shape."""
        logits = foreign.as_logits(self._outputs(graph, epochs), self._gives_probabilities)
        return logits if self._order is None else logits[:, self._order]

    def store(self) -> Stored:
        files = {"onnx": self.content} | {f"beside/{name}": content for name, content in self.beside.items()}
        arrays = {key: np.frombuffer(content, np.uint8) for key, content in files.items()}
        facts: dict[str, Any] = {"probabilities": self._gives_probabilities, "order": self._order}
        # A stored check rests on these facts, so they name the output only where it is not the first.
        if self.output_name != _numeric_outputs(self._session)[0].name:
            facts["output"] = self.output_name
        return Stored(facts, arrays)

    @classmethod
    def restore(cls, stored: Stored, config: Config) -> Self:
        files = {key: array.tobytes() for key, array in stored.arrays.items()}
        content = files.pop("onnx")
        beside = {key.removeprefix("beside/"): value for key, value in files.items()}
        restored = cls(content, beside, stored.facts, config)
        # The graph's own names outrank the stored order, which may have been made without them.
        with suppress(StreamGuardError):
            restored._match_classes(config)
        return restored

    def _match_classes(self, config: Config) -> None:
        classes = self._labels.classes if self._labels else []
        if not classes and b"classlabels_" in self.content:
            from streamguard.models.own.onnx_labels import classes_behind

            classes = classes_behind(self.content, self.output_name)
        if classes and (order := class_order(classes, config)) != (self._order or sorted(order)):
            self._order = order

    def _outputs(self, graph: Callable[[Values], Values], epochs: Values) -> Values:
        inputs = foreign.arrange(epochs, self._dims)
        return foreign.in_batches(lambda batch: foreign.per_class(graph(batch), len(batch)), inputs, self._dims[0])

    def _logits(self, batch: Array) -> Array:
        if self._labels is None:
            scores = foreign.per_class(self._scores(self.output_name, batch), len(batch))
            return np.asarray(foreign.as_logits(scores, self._gives_probabilities))
        scores, labels = self._fetch([self.output_name, self._labels.output], batch)
        return self._labels.logits(foreign.per_class(scores, len(batch)), labels, self._gives_probabilities)

    def _scores(self, output: str, batch: Array) -> Array:
        return self._fetch([output], batch)[0]

    def _fetch(self, outputs: list[str], batch: Array) -> list[Array]:
        found = self._session.run(outputs, {self._input.name: np.ascontiguousarray(batch, self.input_type)})
        return [self._unzipped(one) if isinstance(one, list) else np.asarray(one) for one in found]

    def _unzipped(self, rows: list[dict[object, float]]) -> Array:
        named = [{marker_text(key): score for key, score in row.items()} for row in rows]
        classes = self._labels.classes if self._labels and self._labels.classes else named[0]
        return np.array([[row[name] for name in classes] for row in named], np.float32)
