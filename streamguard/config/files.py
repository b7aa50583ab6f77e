"""Reading users' text files, and replacing a file so that a crash leaves the old one whole."""

import os
import secrets
from pathlib import Path

import charset_normalizer

from streamguard.config.errors import StreamGuardError

AnyPath = str | os.PathLike[str]


def read_text(path: Path) -> str:
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise StreamGuardError(f"{path} is not a text file; save it as UTF-8")
    return str(text)


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise StreamGuardError(f"cannot write {path}: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)
