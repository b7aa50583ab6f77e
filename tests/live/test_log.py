"""The live log, while other programs move, replace or delete it."""

import os
import shutil

import pytest

from rig import ROOT, cli, read_log, succeed
from streamguard import StreamGuardError
from streamguard.live.outputs.log import DecisionLog

LINES = (ROOT / "tests/fixtures/v1/log.jsonl").read_text().splitlines()
OTHER_KINDS = [b"time,C3\n0,1\n", b'{\n  "patient": 7\n}\n', bytes(5000) + b"EEG"]


@pytest.fixture
def path(tmp_path):
    earlier = os.umask(0o022)
    yield tmp_path / "logs/live.jsonl"
    os.umask(earlier)


def replace_by_copy(path):
    shutil.copy(path, path.with_name("copy")).replace(path)


def rotate_and_create(path):
    path.rename(path.with_name("old"))
    path.touch(0o600)


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (replace_by_copy, [0]),
        (rotate_and_create, []),
        (lambda path: path.rename(path.with_name("old")), []),
        (lambda path: path.write_text(""), []),
        (lambda path: shutil.rmtree(path.parent), []),
    ],
    ids=["replaced", "rotated and created", "rotated", "truncated", "deleted"],
)
def test_later_decisions_go_to_the_file_that_has_the_name(path, change, kept):
    log = DecisionLog(path)
    log.write(LINES[0])
    change(path)
    log.write(LINES[1])
    log.close()
    assert [one["seq"] for one in read_log(path)] == [*kept, 1]
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("content", OTHER_KINDS, ids=["table", "JSON", "binary"])
def test_a_file_of_another_kind_is_left_alone_and_nothing_is_lost(path, content):
    log = DecisionLog(path)
    path.unlink()
    path.write_bytes(content)
    log.write(LINES[0])
    assert (path.read_bytes(), path.name in log.problem) == (content, True)
    with pytest.raises(StreamGuardError, match=path.name):
        DecisionLog(path)
    path.unlink()
    log.close()
    assert path.read_text() == LINES[0] + "\n"


def test_a_log_whose_first_line_is_torn_is_still_a_log(path):
    path.parent.mkdir()
    path.write_text('{"sch')
    for line in LINES[:2]:
        log = DecisionLog(path)
        log.write(line)
        log.close()
    assert path.read_text().splitlines() == ['{"sch', *LINES[:2]]


def test_force_starts_a_new_log_and_does_not_append(brisk_path, tmp_path):
    (path := tmp_path / "x").write_bytes(OTHER_KINDS[1])
    arguments = "run", brisk_path, "--stream", "x", "--broker-port", 0, "--duration", 0.1, "--log", path
    assert (cli(*arguments).status, path.read_bytes()) == (2, OTHER_KINDS[1])
    succeed(*arguments, "--force")
    assert path.read_bytes() == b""


def test_a_replays_log_is_private_too(brisk_path, path):
    succeed("replay", brisk_path, "synthetic:7:2:10", "--log", path)
    assert path.stat().st_mode & 0o777 == 0o600
