"""Telling StreamGuard's own files from one another and from users' files, so that none is written over."""

import codecs
import re
from pathlib import Path

from streamguard_client.decision import REPLAY_PREFIX

BUNDLE = "a bundle"
LIVE_LOG = "a decision log"
REPLAY_LOG = "a log of `replay` alone"
TRUTH = "a truth file"
REPORT = "a page from `report`"
EVALUATION = "a result of `evaluate`"
BENCHMARK = "a result of `benchmark`"
LOGS = (LIVE_LOG, REPLAY_LOG)

_HEAD_BYTES = 4096
_TITLE = rb"<!doctype html>.*<title>StreamGuard: "
_BEGINNINGS = {
    BUNDLE: rb'.{8}\{"__metadata__":\{"streamguard"',
    TRUTH: rb'\{\s*"schema": 1,\s*"recording"',
    REPORT: _TITLE + b"Decision report",
    EVALUATION: rb'\{\s*"schema": 1,\s*"bundle"|' + _TITLE + b"What gets through",
    BENCHMARK: rb'table,dataset,subject,|\{\s*"schema": \d+,\s*"profile"|\[(\]$|\s*\{\s*"subject")|'
    + _TITLE
    + b"Adversarial detection",
}
_DECISION = b'{"schema": 1, "guard"'


def kind_of(path: Path) -> str | None:
    """Which of StreamGuard's outputs a file is, by its content."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        for kind, beginning in _BEGINNINGS.items():
            if re.match(beginning, head, re.DOTALL):
                return kind
        if not _begins_log(head):
            return None
        file.seek(0)
        # `run` may have appended to a replay's log, so every line counts.
        is_replay = all(f'"run": "{REPLAY_PREFIX}'.encode() in line for line in file if line.strip())
        return REPLAY_LOG if is_replay else LIVE_LOG


def _begins_log(head: bytes) -> bool:
    """A kill may have torn the first lines, and a power cut filled them with NUL bytes."""
    lines = [line.strip(b" \t\0") for line in head.removeprefix(codecs.BOM_UTF8).splitlines()]
    whole = [line for line in lines if not _DECISION.startswith(line)]
    return whole[0].startswith(_DECISION) if whole else len(head) < _HEAD_BYTES


def holds_other_than(kinds: tuple[str, ...], path: Path) -> bool:
    """Whether writing one of these kinds there would spoil something."""
    return path.is_file() and path.stat().st_size > 0 and kind_of(path) not in kinds
