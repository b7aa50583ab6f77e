import json
import resource
import shutil
import time

import pytest

from rig import ROOT, Playing, brisk_recording, cli, process, read_log, succeed, unique, until
from streamguard import Decision
from streamguard.evaluation.pairs import pair_up
from streamguard.evaluation.truth import TrueEpoch, Truth

V1 = ROOT / "tests/fixtures/v1"


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("calibrate BUNDLE synthetic:7:1 -o out/x", "recording.csv"),
        ("replay BUNDLE synthetic:7:2:10 --log out/x", "log.jsonl"),
        ("replay BUNDLE synthetic:7:2:10 --log log --truth out/x", "eegnet.sg"),
        ("report LOG -o out/x", "truth.json"),
        ("run BUNDLE --stream x --broker-port 0 --duration 0.1 --log out/x", "recording.csv"),
    ],
)
def test_an_output_replaces_only_its_own_kind(brisk_path, tmp_path, monkeypatch, command, kept):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out").mkdir()
    shutil.copy(V1 / kept, "out/x")
    words = command.replace("BUNDLE", str(brisk_path)).replace("LOG", str(V1 / "log.jsonl")).split()
    ran = cli(*words)
    assert (ran.status, "--force" in ran.err) == (2, True)
    assert (tmp_path / "out/x").read_bytes() == (V1 / kept).read_bytes()
    succeed(*words, "--force")
    if words[0] != "run":
        succeed(*words)


def test_replay_does_not_wipe_its_log_once_run_has_added_to_it(brisk_path, tmp_path):
    replay = ("replay", brisk_path, "synthetic:7:2:10", "--log", tmp_path / "log")
    succeed(*replay)
    with (tmp_path / "log").open("a") as log:
        log.write((V1 / "log.jsonl").read_text())
    assert "--force" in cli(*replay).err


def test_evaluate_and_benchmark_keep_out_of_each_others_folder(bundle_path, tmp_path):
    evaluate = ("evaluate", bundle_path, "synthetic:7:2:20", "-o", tmp_path, "--attack=noise", "--no-sustained")
    (tmp_path / "report.html").write_text("<!doctype html>\n<title>StreamGuard: Adversarial detection on x</title>")
    assert "`benchmark`" in cli(*evaluate).err
    succeed(*evaluate, "--force")
    succeed(*evaluate)
    assert "`evaluate`" in cli("benchmark", "synthetic", "--quick", "-o", tmp_path).err


def test_replacing_keeps_the_mode_and_follows_a_link(brisk_path, tmp_path):
    shutil.copy(brisk_path, tmp_path / "real.sg")
    (tmp_path / "real.sg").chmod(0o640)
    (tmp_path / "link.sg").symlink_to("real.sg")
    succeed("calibrate", brisk_path, "synthetic:8:1", "-o", tmp_path / "link.sg")
    assert (tmp_path / "link.sg").is_symlink()
    assert (tmp_path / "real.sg").read_bytes() != brisk_path.read_bytes()
    assert (tmp_path / "real.sg").stat().st_mode & 0o777 == 0o640


@pytest.mark.slow
@pytest.mark.realtime
def test_a_stop_while_the_log_is_full_says_how_many_decisions_are_lost(brisk_path, tmp_path):
    name, log, said = unique(), tmp_path / "log", tmp_path / "out"
    arguments = ("run", brisk_path, "--stream", name, "--hop", 0.1, "--broker-port", 0, "--log", log)
    with Playing(brisk_recording(60), name), process(said, *arguments) as guard:
        until(lambda: log.exists() and log.stat().st_size > 8000)
        resource.prlimit(guard.pid, resource.RLIMIT_FSIZE, (log.stat().st_size, resource.RLIM_INFINITY))
        until(lambda: "cannot write" in said.read_text())
        time.sleep(0.3)
        guard.terminate()
        assert guard.wait(20) == 2
    *lines, error = said.read_text().splitlines()
    made = 1 + max(int(line.split()[0]) for line in lines if line.split()[0].isdigit())
    assert error.startswith(f"error: {made - log.read_text().count('}' + chr(10))} decisions are missing")


def test_nul_bytes_from_a_power_cut_are_passed_over(tmp_path):
    lines = (V1 / "log.jsonl").read_text().splitlines()
    cut = [lines[0], "\0" * 500, lines[1][:90] + "\0" * 50, "\0" * 50 + lines[2], *lines[3:]]
    (tmp_path / "log").write_text("\n".join(cut))
    report = json.loads(succeed("report", tmp_path / "log", "--json"))
    assert report["decisions"] == len(lines) - 1
    assert [note.split()[1] for note in report["notes"]] == ["2", "3"]


def test_pairing_looks_at_few_epochs_for_each_decision():
    class Counted(float):
        uses = 0

        def __sub__(self, other):
            Counted.uses += 1
            return float(self) - other

    first, count = read_log(V1 / "log.jsonl")[0], 2000
    spans = [{"start": second, "end": second + 1, "marker": "left"} for second in range(count)]
    decisions = [Decision.from_json(json.dumps(first | {"epoch": span})) for span in spans]
    epochs = [TrueEpoch.model_construct(start=Counted(second), label=str(second)) for second in range(count)]
    pairs = pair_up(decisions, Truth.model_construct(epochs=epochs[::-1], origin=0.0))
    assert [pair.truth.label for pair in pairs] == [str(second) for second in range(count)]
    assert count <= Counted.uses <= 3 * count


def test_a_csv_with_too_many_channels_is_refused_before_its_cells_are_read(tmp_path):
    header = ",".join(f"E{number}" for number in range(5000))
    (tmp_path / "wide.csv").write_text("\n".join([header, *[",".join(["1.5"] * 4999 + ["1.5x"])] * 3]))
    assert "5000 channels" in cli("inspect", tmp_path / "wide.csv", "--rate", 100).err
