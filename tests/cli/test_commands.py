import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from torch import nn

from rig import ROOT, Playing, Subscriber, brisk_recording, cli, free_port, process, read_log, succeed, unique, until
from streamguard import Event, load_config
from streamguard.networks.training import seeded
from streamguard.recordings.mne_files import write_fif
from streamguard.recordings.synthetic import synthetic
from writers import write_xdf, xdf_streams


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("inspect nowhere.edf", "nowhere.edf does not exist"),
        ("inspect .", "is a folder"),
        ("fit nothing synthetic -o a.sg", "neither a config file nor a preset"),
        ("fit eegmmidb synthetic -o a.sg", "lacks the channels FC1"),
        ("fit synthetic synthetic --model resnet -o a.sg", "unknown model 'resnet'"),
        ("fit synthetic synthetic --model m.onnx -o a.sg", "m.onnx does not exist"),
        ("fit synthetic synthetic:1 synthetic:1:1 -o a.sg", "is a duplicate of"),
        ("fit synthetic other_raw.fif -o a.sg", "none of the markers left, right; it has go"),
        ("fit synthetic other_raw.fif -o other_raw.fif", "choose a new name"),
        ("fit synthetic synthetic -o text/a.sg", "not a writable folder"),
        ("calibrate BUNDLE -o a.sg", "give recordings, or --stream"),
        ("replay text synthetic --log log", "not a StreamGuard bundle"),
        ("replay BUNDLE other_raw.fif --log log", "it has go"),
        ("replay BUNDLE synthetic --log log --attack magic", "unknown attack 'magic'"),
        ("replay BUNDLE synthetic --log log --attack pgd --epsilon -1", "--epsilon"),
        ("replay BUNDLE synthetic --log log --attack pgd --fraction 2", "--fraction"),
        ("replay BUNDLE synthetic --log log --fault gap@999", "starts after"),
        ("run nowhere.sg --stream x", "nowhere.sg does not exist"),
        ("run BUNDLE --stream x --mqtt http://127.0.0.1", "mqtt://"),
        ("run BUNDLE --stream x --unit watts", "unknown unit"),
        ("simulate synthetic --name x --attack pgd", "--bundle"),
        ("simulate synthetic --name x --attack pgd --inject epoch", "needs `replay`"),
        ("simulate synthetic --name x --speed 0", "--speed"),
        ("report nowhere", "nowhere: No such file"),
        ("report text", "line 1, is not a decision"),
        ("init synthetic -o text", "--force"),
        ("demo --config eegmmidb", "--data"),
        ("evaluate BUNDLE other_raw.fif -o out", "it has go"),
        ("benchmark kaggle-ern -o out", "train.zip and TrainLabels.csv"),
        ("benchmark eegmmidb --data . -o out", "holds no eegmmidb recordings"),
    ],
)
def test_a_mistake_gives_status_2_and_one_message(brisk_path, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "text").write_text("some notes")
    write_fif(replace(synthetic(1, 1, 10), events=(Event(5, "go"),)), tmp_path / "other_raw.fif")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    ran = cli(*command.replace("BUNDLE", str(brisk_path)).split())
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert cause in ran.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("point", ["stream", "epoch"])
def test_replay_and_report(bundle_path, tmp_path, point):
    files = (tmp_path / "log", "--truth", tmp_path / "truth")
    attack = ("--attack", "pgd", "--epsilon", 0.3, "--attack-from", 40, "--inject", point)
    succeed("replay", bundle_path, "synthetic:7:2:60", "--seed", 1, *attack, "--log", *files)
    report = json.loads(succeed("report", *files, "--json", "-o", tmp_path / "report.html"))
    attacked = [one for one in read_log(tmp_path / "log") if one["epoch"]["start"] > 40]
    wrong = [one for one in attacked if one["prediction"]["label"] != one["epoch"]["marker"]]
    assert (report["data"], report["attacks_caught"]["count"], report["attacks_caught"]["of"]) == ("synthetic", 6, 6)
    assert (report["wrong_without_guard"]["count"], report["wrong_with_guard"]["count"]) == (len(wrong), 0)
    assert len(wrong) >= 5
    assert report["auc"]["fused"] > 0.9
    assert (tmp_path / "report.html").read_text().count("data:image/png") == 2


@pytest.mark.slow
def test_init_survives_any_marker_and_leads_to_a_guard(tmp_path):
    names = {"left": '<script>"é\\', "right": "a.b = 1 # x"}
    recording = synthetic(1, 1, 200)
    events = [replace(event, marker=names[event.marker]) for event in recording.events]
    write_fif(replace(recording, events=tuple(events)), tmp_path / "a_raw.fif")
    succeed("init", tmp_path / "a_raw.fif", "-o", tmp_path / "a.toml")
    assert set(load_config(tmp_path / "a.toml").epochs.markers) == set(names.values())
    succeed("fit", tmp_path / "a.toml", tmp_path / "a_raw.fif", "--model", "slowwave", "-o", tmp_path / "a.sg")
    succeed("replay", tmp_path / "a.sg", tmp_path / "a_raw.fif", "--log", tmp_path / "log")
    succeed("report", tmp_path / "log", "-o", tmp_path / "a.html")
    assert "&lt;script&gt;" in (tmp_path / "a.html").read_text()
    assert "<script" not in (tmp_path / "a.html").read_text()


@pytest.mark.slow
@pytest.mark.realtime
def test_the_demo_accepts_and_then_rejects(tmp_path):
    command = [sys.executable, "-m", "streamguard", "demo", "--headless", "--config", "synthetic", "--duration", "5"]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    clean, attacked = ran.stdout.split("--- The attack has begun")
    assert clean.count(" accept ") >= 6
    assert "rhythm" in clean
    assert "low_confidence" in attacked
    assert re.search(r"turned into another +0% \(0 of ([4-9]|10)\)", attacked)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
@pytest.mark.slow
@pytest.mark.realtime
def test_the_manuals_way_from_xdf_and_onnx_to_live_decisions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recording = synthetic(7, 1, 120)
    write_xdf(tmp_path / "session.xdf", xdf_streams(recording, unit="microvolts"))
    with seeded(0):
        model = nn.Sequential(nn.Conv1d(8, 4, 16), nn.ReLU(), nn.AvgPool1d(113), nn.Flatten(), nn.Linear(4, 2))
    torch.onnx.export(model.eval(), (torch.zeros(1, 8, 128),), "model.onnx", verbose=False)

    block = re.search(r"```sh\n(.*?)```", (ROOT / "docs/own-model.md").read_text(), re.DOTALL)[1]
    init, fit, verify, *runs = [
        shlex.split(line, comments=True)[1:] for line in block.splitlines() if line.startswith("streamguard")
    ]
    assert len(runs) == 2
    succeed(*init)
    config = tmp_path / init[-1]
    config.write_text(config.read_text().replace("risk = 0.1", "risk = 0.9\nwarmup_s = 3"))  # The one edit.
    assert "streamguard verify" in succeed(*fit)
    # The model is untrained, so its verdict is a matter of luck.
    assert cli(*(word for word in verify if word not in ("--stream", "MyAmp")), "synthetic:7:3:60").status in (0, 1)
    live = brisk_recording(60)
    live = replace(live, events=tuple(replace(event, marker="left") for event in live.events))
    for run, topic in zip(runs, ("shadow", "decisions"), strict=True):
        name, port = unique(), free_port()
        arguments = [word.replace("MyAmp", name) for word in [*run, "--ignore-no-go"]]
        with process("out", *arguments, "--broker-port", port, "--port", 0), Playing(live, name, speed=4):
            until(lambda: "Publishing" in (tmp_path / "out").read_text())
            with Subscriber(port) as subscriber:
                until(lambda: any(message["command"] for message in subscriber.on(topic)))  # noqa: B023


def test_the_help_groups_the_commands_by_job():
    said = succeed("--help")
    places = [
        said.index(text) for text in ("Set up", " fit ", "Every day", " run ", "Test it", "Research", " evaluate ")
    ]
    assert places == sorted(places)
