import subprocess

import pytest

import peer
from rig import ROOT


@pytest.mark.slow
def test_each_benchmark_finds_what_it_imports():
    """They take hours to run, but they use private modules, which may move."""
    folder = ROOT / "benchmarks"
    names = sorted(path.stem for path in folder.glob("*.py"))
    ran = subprocess.run(
        [peer.python(), "-c", f"import {', '.join(names)}"], cwd=folder, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
