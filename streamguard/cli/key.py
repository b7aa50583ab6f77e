"""`streamguard key`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli.output import plain
from streamguard.config import StreamGuardError
from streamguard.config.files import privately
from streamguard_client.sealing import KEY_BYTES


def key(output: Annotated[Path, typer.Argument(help="The key file to write. It must not exist.")]) -> None:
    """Make a key for sealed markers, which the stimulus program and one guard share."""
    if output.exists():
        raise StreamGuardError(f"{output} exists, and recordings that were sealed with it need it; choose another name")
    with open(output, "x", opener=privately) as file:
        file.write(secrets.token_hex(KEY_BYTES) + "\n")
    print(plain(f"Wrote {output}. Give it to the stimulus program and to `streamguard run --key`, and to nobody else."))
