"""Models as users bring them, each also written out in torch."""

import mne
import numpy as np
import torch
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from plain_eegnet import plain_eegnet
from streamguard.config import load_config, revised
from streamguard.fitting.examples import cued, stacked
from streamguard.preprocessing.recorded.survey import prepare_alone

mne.set_log_level("error")


def own_config(preset, guarantee):
    """The preset's epochs, in microvolts between 8 and 30 Hz, with nothing said about a witness."""
    config = load_config(preset)
    config = revised(config, signal={"standardise": "none", "band_hz": [8, 30]}, policy={"guarantee": guarantee})
    return revised(config, training={"jitter_s": 0}, witness={"kind": "auto", "epsilon": None})


def training_set(config, recordings):
    epochs, labels = stacked([example for one in recordings for example in cued(prepare_alone(one, config))])
    return epochs.double().numpy(), labels.numpy()


def csp_lda(epochs, labels):
    return make_pipeline(mne.decoding.CSP(min(6, epochs.shape[1])), LinearDiscriminantAnalysis()).fit(epochs, labels)


def tangent_space(epochs, labels):
    return make_pipeline(Covariances("scm"), TangentSpace(), LogisticRegression()).fit(epochs, labels)


class TorchCsp(torch.nn.Module):
    def __init__(self, pipeline):
        super().__init__()
        self.register_buffer("filters", torch.tensor(pipeline[0].filters_[: pipeline[0].n_components]).float())
        self.register_buffer("weight", torch.tensor(pipeline[1].coef_.T).float())
        self.register_buffer("bias", torch.tensor(pipeline[1].intercept_).float())

    def forward(self, epochs):
        return (self.filters @ epochs).square().mean(2).log() @ self.weight + self.bias


class TorchTangent(torch.nn.Module):
    def __init__(self, pipeline):
        super().__init__()
        values, vectors = np.linalg.eigh(pipeline[1].reference_)
        rows, columns = np.triu_indices(len(values))
        weight = np.zeros((len(values), len(values)))
        weight[rows, columns] = pipeline[2].coef_[0] * np.where(rows == columns, 1, 2**0.5)
        self.register_buffer("whitening", torch.tensor(vectors / values**0.5 @ vectors.T))
        self.register_buffer("weight", torch.tensor(weight))
        self.bias = float(pipeline[2].intercept_[0])

    def forward(self, epochs):
        white = self.whitening @ (epochs - epochs.mean(2, keepdim=True)).double()
        values, vectors = torch.linalg.eigh(white @ white.mT / epochs.shape[2])
        return ((vectors * values.log()[:, None] @ vectors.mT * self.weight).sum((1, 2))[:, None] + self.bias).float()


def trained_eegnet(epochs, labels, steps=60):
    torch.manual_seed(0)
    network = plain_eegnet(*epochs.shape[1:], labels.max() + 1).train()
    optimiser = torch.optim.Adam(network.parameters(), 0.005)
    for _ in range(steps):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(torch.tensor(epochs).float()), torch.tensor(labels)).backward()
        optimiser.step()
    return network.eval()
