"""Exported torch graphs of many shapes, against the modules that they came from."""

import numpy as np
import pytest
import torch
from torch import nn

import streamguard
from peer import ask
from streamguard import StreamGuardError
from streamguard.config import load_config, revised
from streamguard.models.classifier import Masks
from streamguard.models.loading import adopt
from streamguard.models.own.graph import Node
from streamguard.networks.training import seeded

CONFIG = load_config("synthetic")
EPOCHS = torch.randn(7, 8, 256, generator=torch.Generator().manual_seed(1))
BRAINDECODE = [
    "EEGNet",
    "ShallowFBCSPNet",
    "Deep4Net",
    "EEGConformer",
    "ATCNet",
    "EEGITNet",
    "EEGTCNet",
    "TIDNet",
    "EEGNeX",
    "SCCNet",
    "BDTCN",
    "DeepSleepNet",
]


class Recurrent(nn.Module):
    def __init__(self, cell=nn.LSTM):
        super().__init__()
        self.cell, self.drop, self.head = cell(8, 6, batch_first=True), nn.Dropout(0.25), nn.Linear(6, 2)

    def forward(self, epochs):
        return self.head(self.drop(self.cell(epochs[..., ::16].transpose(1, 2))[0][:, -1]))


class Moving(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weights", torch.randn(8, 2, dtype=torch.float64))

    def forward(self, epochs):
        means = epochs.mean(2)
        return means @ self.weights.to(epochs) + self.weights.to(epochs.device, torch.float32)[0]


def cropped():
    return nn.Sequential(nn.Conv1d(8, 4, 17), nn.Dropout(0.5), nn.Conv1d(4, 2, 1), nn.AvgPool1d(200, 10))


def exported(make, tmp_path, batch, **options):
    with seeded(0):
        module = make().eval()
    torch.export.save(torch.export.export(module, (EPOCHS[:batch],), **options), tmp_path / "model.pt2")
    return module, adopt(tmp_path / "model.pt2", CONFIG)


@pytest.mark.filterwarnings("ignore:The tensor attributes")
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("make", [Recurrent, lambda: Recurrent(nn.GRU), Moving, cropped])
def test_a_graph_gives_its_modules_outputs_and_sees_only_its_own_batch(make, batch, tmp_path, monkeypatch):
    seen, run = set(), Node.run
    monkeypatch.setattr(
        Node, "run", lambda *given: (seen.add(len(given[1].get("epochs", given[1].get("input")))), run(*given))
    )
    module, classifier = exported(make, tmp_path, batch)
    expected = module(EPOCHS).detach()
    torch.testing.assert_close(classifier.logits(EPOCHS), expected.mean(2) if expected.ndim == 3 else expected)
    assert "gradients" in classifier.abilities
    assert seen == {batch}


@pytest.mark.parametrize("batch", [1, 3])
def test_dropout_is_the_same_for_a_fixed_batch_as_for_any(batch, tmp_path):
    module, fixed = exported(cropped, tmp_path, batch)
    results = [
        one.dropout_logits(one.run(EPOCHS), 10, Masks([[row] for row in range(7)]))
        for one in (fixed, adopt(module, CONFIG))
    ]
    torch.testing.assert_close(*results)
    assert results[0].std(1).min() > 0
    assert fixed.abilities == {"dropout", "features", "gradients"}


def test_exported_ranges_are_kept(tmp_path):
    shapes = ({0: torch.export.Dim("batch", min=3, max=4), 2: torch.export.Dim("times", min=250, max=300)},)
    module, classifier = exported(
        lambda: nn.Sequential(nn.Conv1d(8, 2, 3), nn.AdaptiveAvgPool1d(1)), tmp_path, 3, dynamic_shapes=shapes
    )
    torch.testing.assert_close(classifier.logits(EPOCHS), module(EPOCHS).detach()[..., 0])
    with pytest.raises(StreamGuardError, match=r"250.*300.*128"):
        adopt(tmp_path / "model.pt2", revised(CONFIG, epochs={"length_s": 1}))


@pytest.mark.parametrize(
    "operator",
    [
        "from_file.default",
        "_print.default",
        "set_.source_Tensor",
        "_test_warn_in_autograd.default",
        "record_stream.default",
        "nothing.default",
    ],
)
def test_an_operator_that_is_not_listed_is_refused(operator):
    with pytest.raises(StreamGuardError, match="operator"):
        Node.of(f"aten.{operator}", [], {}, None)


@pytest.mark.slow
def test_braindecodes_architectures_match_their_own_outputs(tmp_path):
    epochs = torch.randn(3, 8, 3000, generator=torch.Generator().manual_seed(0))
    np.savez(tmp_path / "in.npz", epochs=epochs)
    config = revised(CONFIG, epochs={"length_s": 3000 / 128})
    for name, expected in ask("architectures", tmp_path, *BRAINDECODE).items():
        logits = adopt(tmp_path / f"{name}.pt2", config).logits(epochs)
        np.testing.assert_allclose(logits, expected, rtol=1e-3, atol=1e-4, err_msg=name)


def test_weights_in_bfloat16_survive_a_bundle_file(tmp_path):
    class Brain(nn.Module):
        def __init__(self):
            super().__init__()
            self.head = nn.Linear(8 * 256, 2)
            self.register_buffer("gain", torch.full((1,), 1.5, dtype=torch.bfloat16))

        def forward(self, epochs):
            return self.head(epochs.flatten(1) * self.gain.float())

    config = revised(load_config("synthetic"), policy={"guarantee": 0})
    bundle = streamguard.fit(config, ["synthetic:1"], model=Brain())
    bundle.save(tmp_path / "a.sg")
    assert streamguard.Bundle.load(tmp_path / "a.sg").checksum == bundle.checksum
