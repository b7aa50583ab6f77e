"""What decides stands apart from what learns."""

import json
import os
import subprocess
import sys

import pytest
import torch

import streamguard
from rig import ROOT
from streamguard.config import load_config, revised
from streamguard.config.settings import Constants
from streamguard.detectors.registry import DETECTORS
from streamguard.recordings.synthetic import synthetic
from streamguard.witness.decoder import Decoder

FIXTURES = sorted(path for path in (ROOT / "tests/fixtures").glob("*/*.sg") if path.stem != "torch")
DECIDING = """
import json, sys
import numpy as np
import streamguard, streamguard.cli.main, streamguard.cli.watching
streamguard.cli.main.make_app()
scored = []
for path in sys.argv[1:]:
    guard = streamguard.load(path)
    scored.append(bool(guard.check(np.random.default_rng(0).normal(size=guard.epoch_shape)).prediction))
    guard.mark("left", 3)
    guard.push(np.random.default_rng(0).normal(0, 10, (2000, len(guard.channels))), np.arange(2000) / guard.sfreq)
print(json.dumps([scored, sorted({"torch", "mne", "sklearn", "pandas", "matplotlib"} & set(sys.modules))]))
"""
THREADS = """
import atexit, threadpoolctl
from streamguard.cli.main import main
atexit.register(lambda: print({pool["num_threads"] for pool in threadpoolctl.threadpool_info()}))
main()
"""


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
def test_built_in_and_onnx_guards_decide_without_the_libraries_that_learn(tmp_path):
    linear = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(8 * 256, 2)).eval()
    torch.onnx.export(linear, (torch.zeros(1, 8, 256),), tmp_path / "m.onnx", verbose=False)
    config = revised(
        load_config("synthetic"),
        training={"steps": 2},
        policy={"guarantee": 0},
        model={"frequencies_hz": [9, 15]},
        detectors={"weights": dict.fromkeys(DETECTORS.built_in, 1), "bu_passes": 2},
    )
    paths = [*FIXTURES, tmp_path / "onnx.sg", tmp_path / "deepcnn.sg"]
    streamguard.fit(config, [synthetic(1)], model=tmp_path / "m.onnx").save(paths[-2])
    streamguard.fit(config, [synthetic(1)], model="deepcnn").save(paths[-1])
    ran = subprocess.run([sys.executable, "-c", DECIDING, *paths], capture_output=True, text=True, check=True)
    assert json.loads(ran.stdout) == [[True] * len(paths), []]


def test_a_command_computes_on_one_thread():
    """A second one spins on a whole core between epochs. NumPy starts it if it is imported before `main` runs."""
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    command = [sys.executable, "-c", THREADS, "inspect", FIXTURES[0]]
    assert subprocess.check_output(command, text=True, env=env).splitlines()[-1] == "{1}"


def test_a_model_that_is_its_own_witness_runs_once(monkeypatch):
    config = revised(load_config("synthetic"), training={"steps": 60, "robust": True, "epsilon": 0.01})
    bundle = streamguard.fit(config, [synthetic(1)], model="rhythm")
    epoch = torch.randn(config.epoch_shape, generator=torch.Generator().manual_seed(0)).numpy()
    apart, guard = bundle.prover(128)(epoch * bundle.amplitude_uv[:, None], 0, 100), streamguard.load(bundle)
    monkeypatch.setattr(Decoder, "project", None)
    assert guard.check(epoch).proof.radius == pytest.approx(apart.radius, rel=1e-9)


def test_an_old_bundle_gets_the_constants_that_it_was_made_with():
    """Formats 1 and 2 store none. To retune a default, first give those formats the old value in `stored_config`."""
    stored = json.loads((ROOT / "tests/fixtures/v2/constants.json").read_text())
    assert streamguard.Bundle.load(FIXTURES[0]).config.constants == Constants(**stored)


def test_a_bundle_keeps_its_own_constants(brisk, tmp_path):
    brisk.under(revised(brisk.config, constants={"wild_step_sd": 1.5})).save(tmp_path / "a.sg")
    guard, recording = streamguard.load(tmp_path / "a.sg"), synthetic(7, 2, 8)
    guard.mark("left", 3)
    assert guard.push(recording.samples, recording.times())[0].cause == "wild"
