"""Models as people have them, on synthetic EEG: skl2onnx's real exports, wrapped networks, and scales."""

import copy
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import skops.io
import skorch
import torch
from mne.decoding import Vectorizer
from skl2onnx import to_onnx
from sklearn import ensemble, linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from torch import nn

import streamguard
from rig import play
from streamguard import StreamGuardError, StreamGuardWarning
from streamguard.config import Config, load_config, revised
from streamguard.fitting.examples import cued, stacked
from streamguard.models.classifier import Stored
from streamguard.models.loading import adopt
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.synthetic import synthetic

LABELS = np.arange(120) % 3
EPOCHS = (np.random.default_rng(0).normal(0, 1, (120, 3, 16)) + 1.5 * np.eye(3)[LABELS][..., None]).astype(np.float32)
FLAT = EPOCHS.reshape(120, -1)


def config_for(classes):
    signal = {"channels": ["C3", "Cz", "C4"], "rate_hz": 128, "band_hz": [], "standardise": "none"}
    return Config.model_validate(
        {"signal": signal, "epochs": {"classes": list(classes), "length_s": 0.125, "hop_s": 1}}
    )


def logits_of(model, config):
    """Through a store and a restore, as in a bundle."""
    adopted = adopt(model, config)
    return type(adopted).restore(adopted.store(), config).logits(torch.tensor(EPOCHS)).numpy()


def voters():
    return [("a", linear_model.LogisticRegression()), ("b", GaussianNB())]


ESTIMATORS = {
    "svc": svm.SVC,
    "svc, one-versus-one": lambda: svm.SVC(kernel="linear", decision_function_shape="ovo"),
    "svc with probabilities": lambda: svm.SVC(probability=True),
    "linear svc": svm.LinearSVC,
    "bayes": GaussianNB,
    "lda": LinearDiscriminantAnalysis,
    "logistic": lambda: make_pipeline(StandardScaler(), linear_model.LogisticRegression()),
    "ridge": linear_model.RidgeClassifier,
    "sgd": lambda: linear_model.SGDClassifier(random_state=0),
    "mlp": lambda: MLPClassifier((8,), solver="lbfgs", random_state=0),
    "neighbours": KNeighborsClassifier,
    "forest": lambda: ensemble.RandomForestClassifier(9, random_state=0),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
    "voting": lambda: ensemble.VotingClassifier(voters(), voting="soft", flatten_transform=False),
    "stacking": lambda: ensemble.StackingClassifier(voters()),
    "one-versus-rest": lambda: OneVsRestClassifier(linear_model.LogisticRegression()),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("names", [["left", "right"], ["left", "right", "up"], [7, 9], [3, 7, 9]], ids=str)
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_export_of_skl2onnx_predicts_its_own_label_in_either_order(kind, names, tmp_path):
    rows = len(names) > LABELS
    estimator = ESTIMATORS[kind]().fit(FLAT[rows], np.array(names)[LABELS[rows]])
    exported = to_onnx(estimator, FLAT[:1]).SerializeToString()
    (tmp_path / "a.onnx").write_bytes(exported)
    own = onnxruntime.InferenceSession(exported).run(None, {"X": FLAT})[0].ravel()
    assert np.mean(own[rows] == estimator.predict(FLAT[rows])) > 0.95
    for order in (names, names[::-1]):
        logits = logits_of(tmp_path / "a.onnx", config_for(map(str, order)))
        assert [order[best] for best in logits.argmax(1)] == own.tolist()
        assert np.median(np.diff(np.sort(logits[rows]))[:, -1]) > 0.1


@pytest.mark.filterwarnings("ignore")
def test_a_stored_onnx_model_with_no_order_takes_its_graphs(tmp_path):
    names = np.array(["left", "right", "up"])
    onnx.save(to_onnx(GaussianNB().fit(FLAT, names[LABELS]), FLAT[:1], options={"zipmap": False}), tmp_path / "a.onnx")
    adopted = adopt(tmp_path / "a.onnx", config := config_for(names[::-1]))
    older = type(adopted).restore(Stored({"probabilities": True, "order": None}, adopted.store().arrays), config)
    assert older.logits(torch.tensor(EPOCHS)).argmax(1).tolist() == (2 - LABELS).tolist()


class Network(nn.Module):
    def __init__(self, returns=lambda features, logits: logits):
        super().__init__()
        torch.manual_seed(0)
        self.mix, self.head, self.returns = nn.Conv1d(3, 12, 3), nn.Linear(12, 2), returns

    def forward(self, epochs):
        features = self.mix(epochs).mean(2)
        return self.returns(features, self.head(features))


class Conformer(Network):
    def forward(self, images):
        return super().forward(images.flatten(1, 2))


def as_file(module, folder, suffix, dtype=torch.float32):
    example, path = (torch.zeros(1, 3, 16, dtype=dtype),), folder / f"a{suffix}"
    if suffix == ".onnx":
        torch.onnx.export(module.eval(), example, path, dynamo=False)
    else:
        torch.export.save(torch.export.export(module.to(dtype).eval(), example), path)
    return path


HELD_AS = {
    "features first": lambda _: Network(lambda *both: both),
    "a dict": lambda _: Network(lambda features, logits: {"z": features, "y": logits, "best": logits.argmax(1)}),
    "logits and their softmax": lambda _: Network(lambda _, logits: (logits, logits.softmax(1))),
    "features first, in onnx": lambda folder: as_file(Network(lambda *both: both), folder, ".onnx"),
    "an extra axis": lambda _: Conformer(),
    "DataParallel": lambda _: nn.DataParallel(Network()),
    "compiled": lambda _: torch.compile(Network(), backend="eager"),
    "skorch": lambda _: skorch.NeuralNetClassifier(Network(), classes=["a", "b"]).initialize(),
    "half": lambda _: Network().half(),
    "half, saved": lambda folder: as_file(Network(), folder, ".pt2", torch.float16),
    "bfloat16, saved": lambda folder: as_file(Network(), folder, ".pt2", torch.bfloat16),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", HELD_AS)
def test_a_network_gives_its_logits_however_it_is_held(form, tmp_path):
    wanted = Network()(torch.tensor(EPOCHS)).detach().numpy()
    assert logits_of(HELD_AS[form](tmp_path), config_for("ab")) == pytest.approx(wanted, abs=0.01)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: Network(lambda features, logits: (features[:, :2], logits)), "several outputs"),
        (lambda: skorch.NeuralNetClassifier(Network), "initialize"),
        (lambda: skorch.NeuralNetClassifier(Network(), classes=["b", "a"]).initialize(), "epochs.classes"),
        (lambda: Network().state_dict(), "nn.Module"),
        (lambda: torch.jit.script(nn.Linear(16, 2)), "TorchScript"),
        (lambda: nn.Linear(17, 2), "epochs.length_s"),
    ],
)
def test_an_ambiguous_network_is_refused_with_what_to_pass(make, named):
    with pytest.raises(StreamGuardError, match=named):
        adopt(make(), config_for("ab"))


FOREST = make_pipeline(Vectorizer(), ensemble.RandomForestClassifier(3, max_depth=4, random_state=0))
WRAPPERS = {
    "voting": ensemble.VotingClassifier([("a", FOREST)], voting="soft"),
    "calibrated": CalibratedClassifierCV(FOREST, cv=2),
    "one-versus-rest": OneVsRestClassifier(FOREST),
    "bagging": make_pipeline(Vectorizer(), ensemble.BaggingClassifier(max_features=0.5, random_state=0)),
    "boosting": make_pipeline(Vectorizer(), ensemble.GradientBoostingClassifier(n_estimators=3, random_state=0)),
}


@pytest.mark.parametrize("kind", WRAPPERS)
def test_sound_trees_load_inside_a_wrapper(kind):
    model = copy.deepcopy(WRAPPERS[kind]).fit(EPOCHS, LABELS)
    assert logits_of(model, config_for("012")).argmax(1).tolist() == model.predict(EPOCHS).tolist()


def widened(tree):
    """A tree that reads far past its input, and says that its input is that wide."""
    state, width = tree.tree_.__getstate__(), 10**9
    state["nodes"] = state["nodes"].copy()
    state["nodes"]["feature"][0] = width - 1
    tree.tree_ = type(tree.tree_)(width, tree.tree_.n_classes, 1)
    tree.tree_.__setstate__(state)
    tree.n_features_in_ = width


@pytest.mark.parametrize("hides", ["nothing", "the forest's width", "a tree that is also listed elsewhere"])
@pytest.mark.parametrize("kind", [ensemble.RandomForestClassifier, ensemble.GradientBoostingClassifier])
def test_a_tree_that_reads_past_its_input_is_refused(kind, hides, tmp_path):
    model = make_pipeline(Vectorizer(), kind(n_estimators=2, random_state=0)).fit(EPOCHS, LABELS)
    widened(tree := np.ravel(model[-1].estimators_)[-1])
    if hides == "the forest's width":
        del model[-1].n_features_in_
    elif hides != "nothing":
        model[0].spare_ = tree
    skops.io.dump(model, tmp_path / "a.skops")
    with pytest.raises(StreamGuardError, match="damaged"):
        adopt(tmp_path / "a.skops", config_for("012"))


def test_a_lone_tree_must_check_its_inputs_width():
    model = make_pipeline(Vectorizer(), DecisionTreeClassifier()).fit(EPOCHS, LABELS)
    widened(model[-1])
    del model[-1].n_features_in_
    with pytest.raises(StreamGuardError, match="damaged"):
        adopt(model, config_for("012"))


class Power(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.head = 1.0, nn.Linear(8, 2)

    def forward(self, epochs):
        return self.head((self.gain * epochs).var(2).log() - 4)


@pytest.fixture(scope="module")
def in_microvolts():
    """A config, and a network that was trained on it. Like many, it leans to one class when all is louder."""
    config = revised(load_config("synthetic"), signal={"standardise": "none"}, policy={"guarantee": 0})
    epochs, labels = stacked(cued(prepare_alone(synthetic(1, 1, 300), config)))
    torch.manual_seed(0)
    network = Power()
    optimiser = torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(200):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(network(epochs), labels) + (network.head.weight.sum(1).diff() - 3).square()
        loss.backward()
        optimiser.step()
    return revised(config, detectors={"weights": {"margin": 1}}), network


@pytest.mark.slow
@pytest.mark.parametrize(
    ("takes", "given", "fits", "has_cues"), [(1, "robust", "1", True), (1e6, "none", "1e-06", False)]
)
def test_a_model_at_the_wrong_scale_is_refused_with_the_scale_that_fits(in_microvolts, takes, given, fits, has_cues):
    config, network = in_microvolts
    network.gain, recording = takes, synthetic(1, 3, 200)
    recording = recording if has_cues else streamguard.Recording(recording.samples, recording.channels, 128)
    with pytest.raises(StreamGuardError, match=rf'\[signal\].*standardise = "none" with gain = {fits}(\.|$)'):
        streamguard.fit(revised(config, signal={"standardise": given}), [recording], model=network)
    with warnings.catch_warnings(action="error", category=StreamGuardWarning):
        streamguard.fit(revised(config, signal={"gain": float(fits)}), [recording], model=network)


def test_a_model_that_says_one_class_at_every_scale_gives_no_command(in_microvolts):
    config, network = copy.deepcopy(in_microvolts)
    network.head.bias.data[0] = 1e4
    with pytest.warns(StreamGuardWarning, match="streamguard verify"):
        bundle = streamguard.fit(config, [synthetic(1, 3, 120)], model=network)
    assert {one.command for one in play(bundle, synthetic(1, 4, 40))} == {None}
