"""Finding out before the work, not after it, that its result has nowhere to go or would destroy something."""

import os
from pathlib import Path

from streamguard.config import StreamGuardError
from streamguard.config.kinds import holds_other_than, kind_of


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
    if not force and holds_other_than(kinds, path):
        found = kind_of(path)
        what = f"is {found + ', ' if found else ''}not {kinds[0]}" if kinds else "may hold your edits"
        raise StreamGuardError(f"{path} exists and {what}; choose another name, or add --force to write over it")


def check_folder(folder: Path, names: tuple[str, ...], kind: str, force: bool) -> None:
    """Tables and figures do not tell their kind, so they pass with the first of `names`, which does."""
    first = folder / names[0]
    is_own = first.is_file() and kind_of(first) == kind
    for name in names:
        check_output(folder / name, (kind,), force or (is_own and not name.endswith((".html", ".json"))))
