"""What others install and import: plug-ins, the research tools and the client."""

import asyncio
import json
import os
import re
import subprocess
import sys
import venv
from contextlib import aclosing

import pytest

import streamguard_offline
from rig import ROOT, Live, Playing, brisk_recording, cli, unique, until
from streamguard import StreamGuardError, plugins
from streamguard.attacks.pgd import Fgsm
from streamguard.attacks.registry import ATTACKS
from streamguard.config.registry import Registry
from streamguard.detectors.margin import Margin
from streamguard.detectors.registry import DETECTORS
from streamguard.networks.registry import NETWORKS
from streamguard_client import Command, commands

USER = """
import json, sys
from dataclasses import replace
import streamguard, streamguard_offline
from streamguard import plugins
from streamguard.config import revised
from streamguard_offline.paper import profiles

plugins.check_detector("roughness"), plugins.check_attack("momentum"), plugins.check_network("power")
config = revised(
    streamguard.load_config("synthetic"), training={"steps": 60}, policy={"guarantee": 0},
    detectors={"weights": {"margin": 1, "roughness": 1}}, plugins={"roughness": {"order": 2}, "power": {"filters": 4}},
)
streamguard.fit(config, ["synthetic:1:1", "synthetic:1:2"], model="power").save("guard.sg")
guard = streamguard.Bundle.load("guard.sg")
found = streamguard_offline.evaluate(
    guard, ["synthetic:1:3:40"], attacks=["pgd", "momentum", "adaptive"], epsilons=[0.3], effort=0.3, trials=5,
    sustained=False,
)
profiles.PROFILES["tiny"] = replace(
    profiles.PROFILES["quick"], folds=1, target_steps=5, substitute_steps=1, training_examples=16, test_examples=16
)
table = streamguard_offline.benchmark(config, "results", profile="tiny").to_frame()
network = guard.panel.classifier.in_torch.network
json.dump({
    "settings": [guard.panel.detectors["roughness"].settings.order, network.head.in_features],
    "flipped": dict(found.to_frame()[["attack", "flipped"]].values), "detectors": list(found.points[0].detector_auc),
    "benchmark": {key: sorted(set(table[key])) for key in ("model", "attack", "detector")},
}, open("found.json", "w"))
"""


def pip(*arguments, python=sys.executable):
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "-q", *arguments], check=True, capture_output=True
    )


@pytest.mark.slow
def test_the_example_plug_ins_work_beside_the_built_in_ones(tmp_path):
    pip("--target", tmp_path / "site", ROOT / "examples/plugin")
    paths = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    subprocess.run([sys.executable, "-c", USER], cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, check=True)
    found = json.loads((tmp_path / "found.json").read_text())
    assert found["settings"] == [2, 4]
    assert found["flipped"]["momentum"] > 0
    assert "roughness" in found["detectors"]
    for key, names in {
        "model": {"power", "eegnet"},
        "attack": {"momentum", "cw"},
        "detector": {"roughness", "bu"},
    }.items():
        assert names <= set(found["benchmark"][key])
    assert "| power | momentum |" in (tmp_path / "results/tables.md").read_text().replace(" *", "")
    assert re.search(r"'roughness'.*streamguard-example 1", cli("inspect", tmp_path / "guard.sg").err)
    assert len((ROOT / "examples/plugin/streamguard_example.py").read_text().splitlines()) < 80


def test_a_name_is_never_imported():
    assert "this:s" not in Registry("detector", plugins.Detector, {})
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("check", "name"),
    [(plugins.check_detector, name) for name in DETECTORS]
    + [pytest.param(plugins.check_attack, name, marks=pytest.mark.slow) for name in ATTACKS]
    + [(plugins.check_network, name) for name in NETWORKS],
)
def test_the_built_in_parts_keep_the_contract_and_take_no_stray_setting(check, name):
    check(name)
    if name not in ATTACKS:
        with pytest.raises(StreamGuardError, match=f"plugins.{name}.size"):
            check(name, {"size": 1})


@pytest.mark.parametrize(
    ("score", "breach"),
    [
        (lambda one: one.logits[:, 0] - one.logits[:, 0].mean(), "rest of the batch"),
        (lambda one: one.logits[:, 0].detach(), "no gradient"),
    ],
)
def test_the_contract_catches_a_faulty_detector(monkeypatch, score, breach):
    monkeypatch.setattr(Margin, "score", lambda _, evidence: score(evidence))
    monkeypatch.setattr(Margin, "log_scale", False)
    with pytest.raises(AssertionError, match=breach):
        plugins.check_detector("margin")


def test_the_contract_catches_an_attack_beyond_its_budget(monkeypatch):
    monkeypatch.setattr(Fgsm, "__call__", lambda _, job: job.zeros() + 2 * job.epsilon)
    with pytest.raises(AssertionError, match="within job"):
        plugins.check_attack("fgsm")


@pytest.mark.slow
def test_the_example_script_plots_an_evaluation(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/evaluation_plot.py", tmp_path / "plot.png"], check=True)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_results_of_the_first_release_become_a_frame():
    frame = streamguard_offline.Benchmark.load(ROOT / "tests/fixtures/v1").to_frame()
    assert len(frame) == len((ROOT / "tests/fixtures/v1/results.csv").read_text().splitlines()) - 1


@pytest.mark.slow
@pytest.mark.realtime
def test_the_client_installs_alone_and_gets_commands_there(brisk, mosquitto, tmp_path):
    venv.create(tmp_path / "device")
    python = tmp_path / "device/bin/python"
    pip(ROOT / "client", python=python)
    assert sum(one.stat().st_size for one in (tmp_path / "device/lib").rglob("*") if one.is_file()) < 30e6
    name, said = unique(), tmp_path / "said"
    with (
        Live(brisk.with_hop(0.25), name, mqtt=mosquitto.url),
        Playing(brisk_recording(60), name),
        said.open("w") as file,
    ):
        device = subprocess.Popen([python, "-I", ROOT / "examples/controller.py", mosquitto.url], stdout=file)
        try:
            assert until(lambda: "move" in said.read_text())
        finally:
            device.kill()
            device.wait()


class WithoutReaders(asyncio.SelectorEventLoop):
    """As Windows' default loop is."""

    def add_reader(self, *_):
        raise NotImplementedError

    add_writer = add_reader


@pytest.mark.realtime
@pytest.mark.slow
def test_the_client_and_doctor_work_on_a_loop_that_cannot_watch_sockets(brisk, brisk_path, mosquitto, monkeypatch):
    async def first_command():
        async with asyncio.timeout(30), aclosing(commands(mosquitto.url)) as events:
            return await anext(event async for event in events if isinstance(event, Command))

    name = unique()
    monkeypatch.setattr(asyncio.events, "new_event_loop", WithoutReaders)
    with Live(brisk.with_hop(0.25), name, mqtt=mosquitto.url), Playing(brisk_recording(60), name):
        assert asyncio.run(first_command()).label in ("left", "right")
        assert "passes on the guard's topics" in " ".join(
            cli("doctor", brisk_path, "--stream", name, "--mqtt", mosquitto.url).out.split()
        )
