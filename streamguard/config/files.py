"""Reading users' text files, and replacing a file so that a crash leaves the old one whole."""

import os
import secrets
import shutil
from pathlib import Path

import charset_normalizer

from streamguard.config.errors import StreamGuardError

AnyPath = str | os.PathLike[str]


def read_text(path: Path) -> str:
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise StreamGuardError(f"{path} is not a text file; save it as UTF-8")
    return str(text)


def privately(path: AnyPath, flags: int) -> int:
    """An opener for `open`, under which only the owner can read a new file."""
    return os.open(path, flags, 0o600)


def write_atomically(path: Path, content: bytes, *, is_private: bool = False) -> None:
    """A file that is replaced keeps its mode, and a symbolic link keeps pointing to it."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # A device or a pipe, such as /dev/stdout.
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb", opener=privately if is_private else None) as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StreamGuardError(f"cannot write {path}: {error.strerror}") from error
