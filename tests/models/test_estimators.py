"""Common scikit-learn and MNE pipelines, which must load with no list of types, and those that must not."""

import time

import mne
import numpy as np
import pytest
import skops.io
import torch
from mne.decoding import Scaler, Vectorizer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from rig import succeed
from streamguard import StreamGuardError, StreamGuardWarning
from streamguard.config import load_config, revised
from streamguard.fitting.own_model import own_predictions
from streamguard.models.loading import adopt

CONFIG = revised(load_config("synthetic"), signal={"channels": ["C3", "C4"]}, epochs={"length_s": 0.0625})
EPOCHS = np.random.default_rng(0).normal(size=(60, 2, 8)).astype(np.float32)
LABELS = np.where(EPOCHS[:, 0, 0] > 0, "left", "right")


def fitted(*steps):
    return make_pipeline(*steps[:-1], Vectorizer(), steps[-1]).fit(EPOCHS.astype(float), LABELS)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "steps",
    [
        [GridSearchCV(LogisticRegression(), {"C": [1, 2]}, cv=StratifiedKFold(3), scoring="roc_auc")],
        [RandomForestClassifier(5, random_state=0)],
        [GradientBoostingClassifier(n_estimators=3, random_state=0)],
        [KNeighborsClassifier(algorithm="kd_tree")],
        [MLPClassifier(4, max_iter=5, random_state=0)],
        [Scaler(mne.create_info(2, 128, "eeg")), LogisticRegression()],
    ],
    ids=lambda steps: type(steps[0]).__name__,
)
def test_a_common_pipeline_gives_its_own_probabilities(steps):
    model = fitted(*steps)
    logits = adopt(model, CONFIG).logits(torch.from_numpy(EPOCHS))
    assert logits.softmax(1).numpy() == pytest.approx(model.predict_proba(EPOCHS.astype(float)), abs=1e-4)


@pytest.mark.parametrize("field", ["children_left", "feature"])
def test_a_tree_that_points_outside_itself_is_refused(field):
    model = fitted(RandomForestClassifier(2, random_state=0))
    getattr(model[-1].estimators_[1].tree_, field)[0] = 10**6
    with pytest.raises(StreamGuardError, match="points outside itself"):
        adopt(model, CONFIG)


def test_other_code_is_refused_with_the_reason_and_init_still_drafts(tmp_path):
    skops.io.dump(fitted(FunctionTransformer(np.nan_to_num), LogisticRegression()), path := tmp_path / "m.skops")
    with pytest.raises(StreamGuardError, match=r"nan_to_num.*trusted_types"):
        adopt(path, CONFIG)
    succeed("init", "synthetic:1", "--model", path, "-o", tmp_path / "c.toml")
    assert '# trusted_types = ["numpy.nan_to_num"]' in (tmp_path / "c.toml").read_text()
    assert load_config(tmp_path / "c.toml").model.trusted_types == ()


def test_a_model_with_only_predict_is_told_what_it_lacks():
    with pytest.raises(StreamGuardError, match="only `predict`"):
        adopt(fitted(VotingClassifier([("a", LogisticRegression())])), CONFIG)


def test_a_model_that_cannot_keep_up_gives_a_warning(monkeypatch):
    classifier = adopt(fitted(LogisticRegression()), CONFIG)
    run = classifier.run
    monkeypatch.setattr(classifier, "run", lambda epochs: time.sleep(0.02) or run(epochs))
    with pytest.warns(StreamGuardWarning, match=r"\d+ ms"):
        own_predictions(revised(CONFIG, epochs={"hop_s": 0.01}), classifier, torch.from_numpy(EPOCHS[:2]))
