"""A user's model must mean in the guard what it meant in training."""

import numpy as np
import onnx
import pytest
import torch
from mne.decoding import CSP, TemporalFilter
from onnx import TensorProto, helper
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union

import streamguard
from streamguard import StreamGuardError, StreamGuardWarning
from streamguard.config import load_config, revised
from streamguard.migration import migrate_bundle
from streamguard.models.classifier import Stored
from streamguard.models.loading import adopt
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.synthetic import synthetic

CONFIG = revised(load_config("synthetic"), epochs={"markers": {"2": "right", "1": "left"}}, policy={"guarantee": 0})
PREPARED = prepare_alone(synthetic(1), load_config("synthetic"))
EPOCHS = PREPARED.epochs(np.array([cue.starts[0] for cue in PREPARED.cues()])).astype(float)
IS_RIGHT = np.array([cue.label for cue in PREPARED.cues()])


def pipeline(left, right, **options):
    steps = Covariances(), TangentSpace(**options), LogisticRegression()
    return make_pipeline(*steps).fit(EPOCHS, np.array([left, right])[IS_RIGHT])


def says_right(classifier):
    return (classifier.logits(torch.tensor(EPOCHS).float()).argmax(1) == CONFIG.epochs.labels.index("right")).numpy()


@pytest.mark.parametrize(
    ("left", "right", "mapping"),
    [(1.0, 2.0, {}), ("1", "2", {}), ("Left", "RIGHT", {}), (1, 0, {}), ("l", "r", {"l": "left", "r": "right"})],
)
def test_classes_are_matched_by_what_they_name(left, right, mapping):
    model, config = pipeline(left, right), revised(CONFIG, model={"classes": mapping})
    adopted = adopt(model, config)
    assert list(says_right(adopted)) == list(model.predict(EPOCHS) == right)
    assert list(says_right(type(adopted).restore(adopted.store(), CONFIG))) == list(says_right(adopted))


@pytest.mark.parametrize(("left", "right"), [("left_hand", "right_hand"), (1, 3), ("left", "other")])
def test_names_that_do_not_match_are_refused_with_the_way_to_map_them(left, right):
    with pytest.raises(StreamGuardError, match=rf"{left}, {right}.*classes = "):
        adopt(pipeline(left, right), CONFIG)


def test_an_old_bundle_keeps_its_order_and_says_what_it_guessed():
    adopted = adopt(pipeline("a", "b"), revised(CONFIG, model={"classes": {"a": "right", "b": "left"}}))
    manifest = {"config": CONFIG.model_dump(mode="json"), "model": {"kind": "sklearn", "facts": {}}}
    with pytest.warns(StreamGuardWarning, match=r"model\.classes"):
        migrate_bundle(2, manifest, {"model/skops": adopted.store().arrays["skops"]})
    old = type(adopted).restore(Stored(manifest["model"]["facts"], adopted.store().arrays), CONFIG)
    assert list(says_right(old)) == list(says_right(adopted))


def test_a_converted_estimators_classes_are_matched_too(tmp_path):
    always_left = {"classlabels_strings": ["left", "right"], "coefficients": [0.0] * 4096, "intercepts": [3.0, 0.0]}
    nodes = [
        helper.make_node("Flatten", ["eeg"], ["flat"]),
        helper.make_node("LinearClassifier", ["flat"], ["label", "scores"], domain="ai.onnx.ml", **always_left),
    ]
    eeg = helper.make_tensor_value_info("eeg", TensorProto.FLOAT, [None, 8, 256])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [None, 2])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(helper.make_graph(nodes, "m", [eeg], [scores]), opset_imports=versions, ir_version=9)
    onnx.save(model, tmp_path / "m.onnx")
    assert not says_right(adopt(tmp_path / "m.onnx", CONFIG)).any()


def test_a_pipeline_that_works_in_place_keeps_its_own_predictions():
    bands = [make_pipeline(TemporalFilter(*band, 128.0, method="iir"), CSP(2)) for band in ((8, 12), (16, 24))]
    model = make_pipeline(make_union(*bands), LogisticRegression()).fit(EPOCHS.copy(), IS_RIGHT + 1)
    assert list(says_right(adopt(model, CONFIG))) == list(model.predict(EPOCHS.copy()) == 2)


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (lambda: pipeline("left", "right", tsupdate=True), "alone than in a batch"),
        (lambda: DummyClassifier(strategy="stratified").fit(EPOCHS, IS_RIGHT), "asked again"),
    ],
)
def test_a_model_whose_answer_depends_on_more_than_the_epoch_is_refused(model, said):
    with pytest.raises(StreamGuardError, match=said):
        streamguard.fit(load_config("synthetic"), [synthetic(1, 2)], model=model())
