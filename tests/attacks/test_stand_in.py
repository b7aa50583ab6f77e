"""Models without gradients are attacked through copies, whose gradients are checked against the models themselves."""

import json

import numpy as np
import pytest
import torch
from mne.decoding import CSP, Vectorizer
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances, XdawnCovariances
from pyriemann.spatialfilters import CSP as CovarianceCSP
from pyriemann.tangentspace import TangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

import streamguard
from rig import brisk_config, succeed
from streamguard.attacks.copies import copy_of
from streamguard.attacks.job import gradient
from streamguard.attacks.stand_in import _agreement
from streamguard.config import revised
from streamguard.fitting.examples import cued, stacked
from streamguard.models.loading import adopt
from streamguard.networks.training import seeded
from streamguard.preprocessing.recorded.survey import prepare_alone
from streamguard.recordings.synthetic import synthetic

CONFIG = revised(brisk_config(), epochs={"starts_s": [0.5]})
EPOCHS, LABELS = stacked(cued(prepare_alone(synthetic(1, 1, 200), CONFIG)))
PIPELINES = {
    "csp": lambda: (CSP(4), LDA()),
    "csp, not logarithmic, rbf": lambda: (CSP(4, log=False), SVC()),
    "tangent": lambda: (Covariances("oas"), TangentSpace(), StandardScaler(), LogisticRegression(C=0.05)),
    "mdm": lambda: (Covariances("lwf"), MDM()),
    "covariance csp": lambda: (Covariances(), CovarianceCSP(4), LDA()),
    "xdawn": lambda: (XdawnCovariances(2), TangentSpace(), LogisticRegression()),
    "samples": lambda: (Vectorizer(), LDA(solver="lsqr", shrinkage=0.99)),
}


def fitted(*steps):
    return make_pipeline(*steps).fit(EPOCHS[:40].double().numpy(), LABELS[:40].numpy())


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipelines_copy_has_its_gradient(name):
    real = adopt(fitted(*PIPELINES[name]()), CONFIG)
    assert _agreement(real, copy_of(real), EPOCHS[40:]) > 0.99


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.front = nn.Sequential(
            *(nn.Unflatten(1, (1, 8)), nn.Conv2d(1, 4, (1, 15), padding="same"), nn.BatchNorm2d(4)),
            *(
                nn.Conv2d(4, 8, (8, 1), groups=4),
                nn.ELU(),
                nn.AvgPool2d((1, 4), padding=(0, 1), count_include_pad=False),
            ),
            *(nn.ReflectionPad2d((2, 1, 0, 0)), nn.MaxPool2d((1, 3), padding=(0, 1)), nn.Flatten(1, 2)),
        )
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
        self.head = nn.Linear(4, 2)

    def forward(self, epochs):
        maps = self.attention(self.front(epochs).transpose(1, 2))
        return self.head(maps[:, 1:, ::2].square().mean(1).clamp(1e-6).log()).softmax(1)


@pytest.mark.filterwarnings("ignore::Warning")
@pytest.mark.parametrize("dynamo", [True, False])
@pytest.mark.slow
def test_an_onnx_graphs_copy_has_the_gradient_of_the_network_it_came_from(tmp_path, dynamo):
    with seeded(0):
        network = Mixed().eval()
    torch.onnx.export(network, (EPOCHS[:1],), tmp_path / "m.onnx", verbose=False, dynamo=dynamo)
    copy = copy_of(adopt(tmp_path / "m.onnx", CONFIG))
    found, expected = (gradient(lambda x, f=f: f(x)[:, 0], EPOCHS[:3]) for f in (copy, lambda x: network(x).log()))
    torch.testing.assert_close(found, expected, rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize(("last", "is_weak"), [(LDA(), False), (KNeighborsClassifier(9, algorithm="brute"), True)])
@pytest.mark.slow
def test_evaluate_says_unknown_only_where_it_could_not_copy(tmp_path, last, is_weak):
    config = revised(CONFIG, detectors={"weights": {"lid": 1}})
    streamguard.fit(config, [synthetic(1, 1, 100)], model=fitted(CSP(4), last)).save(tmp_path / "a.sg")
    options = ("--attack=pgd", "--epsilon=0.3", "--no-sustained", "--effort=0.5")
    said = succeed("evaluate", tmp_path / "a.sg", "synthetic:1:2:40", "-o", tmp_path, *options)
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert result["weaker_bound"] == ("unknown, at least" in said) == is_weak
    assert result["points"][0]["flipped"]["value"] > (0.3 if is_weak else 0.9)
    assert np.isfinite(result["points"][0]["wrong_accepts_of_all"]["value"])
    assert "--effort" in (tmp_path / "report.html").read_text()
