"""Finding out before the work, not after it, that its result has nowhere to go or would destroy something."""

import os
import re
from pathlib import Path

from streamguard.config import StreamGuardError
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


def check_output(path: Path | None, kinds: tuple[str, ...], force: bool, *inputs: Path | str | None) -> None:
    """Without `force`, an existing file may be written only if it is of one of these kinds."""
    if path is None:
        return
    if path.is_dir():
        raise StreamGuardError(f"{path} is a folder; give the name of a file to write")
    if any(one and Path(one).resolve() == path.resolve() for one in inputs):
        raise StreamGuardError(f"{path} is also another file of this command; choose a new name")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(path if path.exists() else folder, os.W_OK)):
        raise StreamGuardError(f"cannot write {path}: {folder} is not a writable folder")
    if not force and path.is_file() and path.stat().st_size and (found := kind_of(path)) not in kinds:
        what = f"is {found + ', ' if found else ''}not {kinds[0]}" if kinds else "may hold your edits"
        raise StreamGuardError(f"{path} exists and {what}; choose another name, or add --force to write over it")


def check_folder(folder: Path, names: tuple[str, ...], kind: str, force: bool) -> None:
    """Tables and figures do not tell their kind, so they pass with the first of `names`, which does."""
    first = folder / names[0]
    is_own = first.is_file() and kind_of(first) == kind
    for name in names:
        check_output(folder / name, (kind,), force or (is_own and not name.endswith((".html", ".json"))))
