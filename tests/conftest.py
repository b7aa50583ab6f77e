import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from playwright.sync_api import expect, sync_playwright

import streamguard
from kept import kept
from rig import QUIET, Mosquitto, brisk_config, brisk_recording, lacking, program
from streamguard.config import load_config, revised
from streamguard.live.lsl.lsl_config import configure_lsl
from streamguard.recordings.synthetic import coded, flicker, speller, synthetic

torch.set_num_threads(1)
configure_lsl(network=False)
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("STREAMGUARD_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        lacking("STREAMGUARD_TEST_DATA does not name the folder of real recordings")
    return Path(folder)


@pytest.fixture
def own_file(tmp_path_factory):
    """Saves a bundle for one test alone, since a live check writes its verdict into the file."""

    def save(guard, name):
        guard.save(path := tmp_path_factory.mktemp("bundle") / name)
        return path

    return save


@pytest.fixture(scope="session")
@kept
def proven():
    """The synthetic preset, calibrated for subject 7."""
    config = revised(load_config("synthetic"), training={"steps": 150})
    return streamguard.calibrate(streamguard.fit(config, [synthetic(s) for s in range(1, 5)]), [synthetic(7, 1)])


@pytest.fixture
def proven_path(proven, own_file):
    return own_file(proven, "proven.sg")


@pytest.fixture(scope="session")
def bundle(proven):
    """The same with no guarantee, so that only the detectors reject."""
    return replace(streamguard.tune(proven, {"policy.guarantee": 0}), witness=None)


@pytest.fixture
def bundle_path(bundle, own_file):
    return own_file(bundle, "guard.sg")


@pytest.fixture(scope="session")
def later():
    return synthetic(7, 2, 60)


@pytest.fixture(scope="session")
@kept
def brisk():
    """A guard with one-second epochs and no warm-up, for tests that run in real time."""
    fitted = streamguard.fit(brisk_config(), [synthetic(1), synthetic(2)])
    return streamguard.calibrate(fitted, [brisk_recording(120, session=1)])


@pytest.fixture
def brisk_path(brisk, own_file):
    return own_file(brisk, "brisk.sg")


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path) as broker:
        yield broker


@pytest.fixture(scope="session")
@kept
def spelling():
    return streamguard.fit(revised(load_config("p300-speller"), training={"steps": 150}), [speller(7, 1, 120)])


@pytest.fixture(scope="session")
@kept
def wheelchair():
    config = revised(load_config("ssvep-wheelchair"), training={"steps": 100})
    return streamguard.calibrate(streamguard.fit(config, [flicker(s) for s in range(1, 5)]), [flicker(7, 1, 180)])


@pytest.fixture(scope="session")
@kept
def lights():
    """The preset for coded lights, fitted on a synthetic user."""
    return streamguard.fit("cvep", [coded(7, 1, 150)])


@pytest.fixture(scope="session")
def secret_spelling(spelling):
    return streamguard.tune(spelling, {"commands.secret": True, "policy.risk": 0.05})


@pytest.fixture
def display(monkeypatch):
    arguments = "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1100x900x24"
    with subprocess.Popen([program("Xvfb"), *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        monkeypatch.setenv("SDL_VIDEODRIVER", "x11")
        yield
        server.terminate()
