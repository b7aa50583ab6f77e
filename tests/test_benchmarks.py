"""The benchmarks take hours and use private modules, which may move. So a part of each runs here, at a tiny size."""

import subprocess

import pytest

import peer
from rig import ROOT

HELPERS = {"generated", "own_models", "plain_eegnet", "rigging", "subjects"}
MARKS = {"soak": [pytest.mark.realtime, pytest.mark.alone]}
SCRIPTS = sorted({path.stem for path in (ROOT / "benchmarks").glob("*.py")} - HELPERS)
FEW = ["bci-iv-2b/B04", "bnci2015-003/s9.mat", "cvep/P1", "eegmmidb/S001", "eegmmidb/S002"]
FEW += ["ssvep-exo/subject03", "ssvep-exo/subject06"]


@pytest.fixture(scope="module")
def folders(data, tmp_path_factory):
    """A few subjects, and one place for the guards that the scripts fit."""
    few = tmp_path_factory.mktemp("data")
    for name in FEW:
        (few / name).parent.mkdir(exist_ok=True)
        (few / name).symlink_to((data / name).resolve(strict=True))
    return few, tmp_path_factory.mktemp("guards")


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param(one, marks=MARKS.get(one, [])) for one in SCRIPTS])
def test_a_benchmark_runs_and_prints_a_figure(name, folders):
    ran = subprocess.run(
        [peer.python(), ROOT / "tests/tiny_benchmarks.py", name, *folders], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    assert any(map(str.isdigit, ran.stdout))
