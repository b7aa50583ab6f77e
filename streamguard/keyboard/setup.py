"""The settings of a keyboard, and the guard that runs beside it."""

import secrets
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from streamguard.config import Config, StreamGuardError
from streamguard.config.files import read_text, write_atomically
from streamguard.config.layout import Place
from streamguard.config.loading import presets
from streamguard_client.sealing import KEY_BYTES

_STOP_S = 10


def keyboard_config(layout: Sequence[Sequence[str]], channels: Sequence[str], name: str) -> str:
    """The preset for coded lights, as TOML, with this screen and these electrodes."""
    config: Any = tomlkit.parse(read_text(presets()["cvep"]))
    config["name"] = name
    config["signal"]["channels"] = list(channels)
    items = [light for row in layout for light in row if light]
    config["commands"].update(items=items, layout=tomlkit.item(list(layout)).multiline(True))
    return str(config.as_string())


def places_of(config: Config) -> dict[str, Place]:
    commands = config.commands
    if not (commands.items and commands.screen and commands.start_markers and config.policy.false_per_hour is None):
        raise StreamGuardError(
            "a keyboard's guard needs commands.items, layout and start_markers, and no policy.false_per_hour; "
            "make one with `streamguard keyboard --calibrate` and `fit`"
        )
    return {light: commands.screen.places[light] for light in commands.items}


@contextmanager
def own_guard(bundle: Path, arguments: Sequence[str]) -> Iterator[tuple[bytes, Callable[[], None]]]:
    """`streamguard run` with a new key, in a process of its own so that scoring drops no frame.

    Gives the key, and a function that raises if the guard has ended.
    """
    key = secrets.token_bytes(KEY_BYTES)
    with tempfile.TemporaryDirectory() as folder:
        write_atomically(key_file := Path(folder, "key"), key.hex().encode(), is_private=True)
        command = [sys.executable, "-m", "streamguard", "run", str(bundle), "--key", str(key_file), *arguments]
        guard = subprocess.Popen(command, stdout=subprocess.DEVNULL)

        def check() -> None:
            if guard.poll() is not None:
                raise StreamGuardError(f"the guard has ended, with the status {guard.returncode}")

        try:
            yield key, check
        finally:
            guard.terminate()
            guard.wait(_STOP_S)
