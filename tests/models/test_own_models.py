import io
import json
import os
import pickle
import zipfile

import numpy as np
import onnxruntime
import pytest
import skops.io
import torch
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from torch import nn

import reference
import streamguard
from peer import ask
from rig import play, succeed
from streamguard import StreamGuardError
from streamguard.config import load_config, revised
from streamguard.models import build
from streamguard.models.classifier import Masks
from streamguard.models.loading import adopt
from streamguard.networks.training import seeded
from streamguard.preprocessing.recorded.survey import prepare_alone

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
CONFIG = revised(load_config("eegmmidb"), signal={"standardise": "none"}, detectors={"bu_passes": 8})
FIXTURE = revised(load_config("synthetic"), detectors={"bu_passes": 8})


def cut(recording):
    prepared = prepare_alone(recording, CONFIG)
    return prepared.epochs(np.array([cue.starts[0] for cue in prepared.cues()])), [cue.label for cue in prepared.cues()]


@pytest.fixture(scope="module")
def runs(data):
    return [streamguard.read_recording(path) for path in sorted(data.glob("eegmmidb/S007/*.edf"))]


def taught(network, runs, shape=lambda epochs: epochs):
    epochs, labels = cut(runs[0])
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(8):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(shape(torch.from_numpy(epochs))), torch.tensor(labels)).backward()
        optimiser.step()
    return network.eval()


def assert_guards(model, runs, tmp_path, probabilities, skipped):
    """The saved guard's predictions on a later run are the original model's."""
    streamguard.fit(CONFIG, runs[1:2], model=model).save(tmp_path / "own.sg")
    decisions = play(tmp_path / "own.sg", runs[2])
    scored = [row for row, decision in enumerate(decisions) if decision.prediction]
    expected = np.asarray(probabilities(cut(runs[2])[0]))[scored]
    assert len(scored) >= 12
    assert len(set(expected.argmax(1))) == 2
    np.testing.assert_allclose(
        [list(decisions[r].prediction.probabilities.values()) for r in scored], expected, atol=1e-4
    )
    assert [decisions[row].prediction.label for row in scored] == [("left", "right")[i] for i in expected.argmax(1)]
    assert set(streamguard.Bundle.load(tmp_path / "own.sg").skipped) == skipped
    assert not skipped & set(decisions[scored[0]].detectors)


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.slow
def test_a_braindecode_network(runs, tmp_path, as_file):
    np.savez(tmp_path / "in.npz", train=cut(runs[0])[0], labels=cut(runs[0])[1], test=cut(runs[2])[0])
    answer = ask("braindecode", tmp_path, "ShallowFBCSPNet" if as_file else "EEGNet")
    model = tmp_path / "model.pt2" if as_file else torch.export.load(tmp_path / "model.pt2")
    assert_guards(model, runs, tmp_path, lambda _: answer["probabilities"], set())


@pytest.mark.slow
def test_a_torch_module(runs, tmp_path):
    with seeded(0):
        network = taught(reference.eegnet(build("eegnet", 22, 320, 2)), runs)
    assert_guards(network, runs, tmp_path, lambda x: network(torch.from_numpy(x)).softmax(1).detach(), set())


@pytest.mark.slow
def test_an_onnx_export_with_a_fixed_batch_and_external_weights(runs, tmp_path):
    with seeded(0):
        layers = [nn.Conv2d(1, 4, (22, 9)), nn.BatchNorm2d(4), nn.AvgPool2d((1, 39)), nn.Flatten(), nn.Linear(32, 2)]
        network = taught(nn.Sequential(*layers), runs, lambda epochs: epochs[:, None])
    torch.onnx.export(network, (torch.zeros(1, 1, 22, 320),), tmp_path / "m.onnx", input_names=["eeg"], verbose=False)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")

    def probabilities(epochs):
        return torch.tensor(np.concatenate([session.run(None, {"eeg": e[None, None]})[0] for e in epochs])).softmax(1)

    assert_guards(tmp_path / "m.onnx", runs, tmp_path, probabilities, {"bu", "mahalanobis_step"})
    attacks = ("--attack=pgd", "--epsilon=0.3", "--no-sustained", "--trials=6")
    succeed("evaluate", tmp_path / "own.sg", runs[2].name, "-o", tmp_path, *attacks)
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert (result["weaker_bound"], result["skipped_attacks"]) == (False, [])
    assert result["points"][0]["flipped"]["value"] > 0.5


@pytest.mark.slow
def test_a_pyriemann_pipeline_with_named_classes(runs, tmp_path):
    epochs, labels = cut(runs[0])
    pipeline = make_pipeline(Covariances("oas"), TangentSpace(), LogisticRegression(class_weight="balanced"))
    skops.io.dump(pipeline.fit(epochs.astype(float), np.array(["T1", "T2"])[labels]), tmp_path / "m.skops")
    assert_guards(
        tmp_path / "m.skops",
        runs,
        tmp_path,
        lambda x: pipeline.predict_proba(x.astype(float)),
        {"bu", "mahalanobis_step"},
    )


def test_an_estimators_own_prediction_stands_whatever_its_class_order():
    epochs = np.random.default_rng(0).normal(size=(80, 8, 256))
    pipeline = make_pipeline(Covariances(), TangentSpace(), SVC()).fit(epochs[:40], ["left", "right"] * 20)
    classifier = adopt(pipeline, revised(FIXTURE, epochs={"classes": ["right", "left"]}))
    predicted = np.array(["right", "left"])[classifier.logits(torch.tensor(epochs[40:]).float()).argmax(1)]
    assert list(predicted) == list(pipeline.predict(epochs[40:]))


class FixedBatch(nn.Module):
    def __init__(self):
        super().__init__()
        self.dropout, self.head = nn.Dropout(0.3), nn.Linear(8 * 256, 2)

    def forward(self, epochs):
        return self.head(self.dropout(epochs.view(len(epochs), -1))).softmax(1)


@pytest.fixture
def program(tmp_path):
    with seeded(0):
        network = FixedBatch().eval()
    torch.export.save(torch.export.export(network, (torch.zeros(2, 8, 256),)), tmp_path / "m.pt2")
    return network, tmp_path / "m.pt2"


def test_a_program_with_a_fixed_batch_keeps_dropout_and_gradients(program):
    classifier, epochs = adopt(program[1], FIXTURE), torch.randn(3, 8, 256, generator=torch.Generator().manual_seed(0))
    assert classifier.abilities == {"dropout", "features", "gradients"}
    torch.testing.assert_close(classifier.logits(epochs).softmax(1), program[0](epochs))
    assert classifier.dropout_logits(classifier.run(epochs), 5, Masks([(0,), (1,), (2,)])).std(1).min() > 0


def rewritten(path, change):
    content = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(content, "w") as target:
        for name in source.namelist():
            target.writestr(name, change(name, source.read(name)))
    path.write_bytes(content.getvalue())
    return path


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_pickle_in_a_program_is_ever_opened(program, tmp_path):
    trap = pickle.dumps(Trap(tmp_path / "sprung"))
    adopt(rewritten(program[1], lambda name, content: trap if "sample_inputs" in name else content), FIXTURE)
    assert not (tmp_path / "sprung").exists()
    with pytest.raises(StreamGuardError, match="pickle"):
        adopt(rewritten(program[1], lambda _, c: c.replace(b'"use_pickle": false', b'"use_pickle": true')), FIXTURE)


@pytest.mark.parametrize("target", [b"torch.ops.aten.from_file.default", b"os.system", b"torch.ops.aten.add.overloads"])
def test_a_graph_may_call_only_tensor_operators(program, target):
    with pytest.raises(StreamGuardError, match="graph"):
        adopt(
            rewritten(program[1], lambda _, content: content.replace(b"torch.ops.aten.linear.default", target)), FIXTURE
        )


def test_other_unsafe_or_unfit_models_are_refused(program, tmp_path):
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    with pytest.raises(StreamGuardError, match="Pickled models"):
        adopt(tmp_path / "m.pkl", FIXTURE)
    with pytest.raises(StreamGuardError, match=r"getcwd.*trusted_types"):
        adopt(make_pipeline(FunctionTransformer(os.getcwd), SVC()), FIXTURE)
    with pytest.raises(StreamGuardError, match=r"shape \(2, 8, 256\).*22 channels x 320"):
        adopt(program[1], CONFIG)
    with pytest.raises(StreamGuardError, match="training mode"):
        adopt(torch.export.export(FixedBatch(), (torch.zeros(2, 8, 256),)), FIXTURE)
