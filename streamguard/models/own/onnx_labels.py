"""An ONNX classifier that names its own prediction, as every export of skl2onnx does."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import onnx

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.models.own import foreign
from streamguard.recordings.markers import marker_text

_LOOK_UPS = ("ArrayFeatureExtractor", "Gather")


@dataclass(frozen=True)
class Labels:
    output: str
    classes: list[str]
    """In the order of the scores. Empty where the label is only the best score's place."""
    is_one_versus_one: bool
    """Whether there is a score for each pair of classes, and not for each class."""

    @classmethod
    def of(cls, content: bytes, output: str, scores: str) -> "Labels":
        graph = onnx.load_from_string(content).graph
        makers = {name: node for node in graph.node for name in node.output}
        classes = classes_behind(content, output)
        maker = makers[scores]
        while maker.op_type in ("Identity", "Cast", "ZipMap") and maker.input[0] in makers:
            maker = makers[maker.input[0]]
        is_raw_svm = maker.op_type == "SVMClassifier" and not any(
            one.floats for one in maker.attribute if one.name == "prob_a"
        )
        return cls(output, classes, is_raw_svm and len(classes) > 2)

    def logits(self, scores: Array, labels: Array, are_probabilities: bool) -> Array:
        """(batch, classes), in which the label always leads."""
        logits = foreign.as_logits(
            _by_class(scores, len(self.classes)) if self.is_one_versus_one else scores, are_probabilities
        )
        classes = self.classes or [str(place) for place in range(logits.shape[1])]
        texts = [marker_text(int(one) if isinstance(one, bool) else one) for one in labels.ravel().tolist()]
        if len(classes) != logits.shape[1] or not set(texts) <= set(classes):
            raise StreamGuardError(
                f"its output {self.output!r} gives {texts[0]!r}, and it does not say which score is whose"
            )
        predicted = np.array([classes.index(text) for text in texts])
        if len(classes) == 2 and not are_probabilities:
            # A distance from the boundary. An SVC's has its sign the other way round.
            logits = np.where((logits.argmax(1) == predicted)[:, None], logits, logits[:, ::-1])
        return foreign.led_by(logits, predicted)


def classes_behind(content: bytes, name: str) -> list[str]:
    """Back from an output, to the last place that names classes. Those of a voter's members come before it."""
    graph = onnx.load_from_string(content).graph
    makers = {output: node for node in graph.node for output in node.output}
    constants = {one.name: one for one in graph.initializer}
    while node := makers.get(name):
        for attribute in node.attribute:
            if attribute.name.startswith("classlabels_"):
                return [marker_text(one) for one in (*attribute.strings, *attribute.ints)]
        if node.op_type in _LOOK_UPS and node.input[0] in constants:
            return [marker_text(one) for one in onnx.numpy_helper.to_array(constants[node.input[0]]).ravel().tolist()]
        if node.op_type == "ArgMax" or not node.input:
            break
        name = node.input[0]
    return []


def _by_class(scores: Array, n_classes: int) -> Array:
    """(batch, pairs) to (batch, classes): each class's least lead over another. A pair's score favours its first."""
    leads = np.full((len(scores), n_classes, n_classes), np.inf, np.float32)
    for pair, (first, second) in enumerate(combinations(range(n_classes), 2)):
        leads[:, first, second], leads[:, second, first] = scores[:, pair], -scores[:, pair]
    return np.asarray(leads.min(axis=2) / 2)
