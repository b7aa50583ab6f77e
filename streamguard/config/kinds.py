"""Telling StreamGuard's own files from one another and from users' files, so that none is written over."""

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
    LIVE_LOG: rb'(\xef\xbb\xbf)?[\s\x00]*(\{"schema": 1, "guard"|\{"?[a-z":1, ]*\n|\{"?[a-z":1, ]*$|$)',
}


def kind_of(path: Path) -> str | None:
    """Which of StreamGuard's outputs a file is, by its content."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        kind = next((kind for kind, beginning in _BEGINNINGS.items() if re.match(beginning, head, re.DOTALL)), None)
        file.seek(0)
        # `run` may have appended to a replay's log, so every line counts.
        if kind == LIVE_LOG and all(f'"run": "{REPLAY_PREFIX}'.encode() in line for line in file if line.strip()):
            return REPLAY_LOG
    return kind
