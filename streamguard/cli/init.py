"""`streamguard init`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain
from streamguard.config.files import write_atomically
from streamguard.config.settings import SourceSettings


class ParadigmName(StrEnum):
    motor_imagery = "motor-imagery"
    mi = "mi"
    ssvep = "ssvep"
    p300 = "p300"
    cvep = "cvep"


def init(
    *,
    recordings: options.RecordingsArgument,
    output: Annotated[Path, typer.Option("-o", "--output", help="The config to write.")],
    model: Annotated[Path | None, typer.Option(help="Your own .onnx, .pt2 or .skops file.")] = None,
    paradigm: Annotated[
        ParadigmName | None,
        typer.Option(case_sensitive=False, help="motor-imagery (or mi), ssvep, p300 or cvep. Fast cues suggest p300."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing config.")] = False,
    source: options.Files,
) -> None:
    """Draft a commented config from your recordings."""
    from streamguard.fitting.drafting.draft import draft_config

    outputs.check_output(output, (), force, model, *recordings)
    named = ParadigmName.motor_imagery if paradigm is ParadigmName.mi else paradigm
    draft = draft_config(source.read(recordings), source.over(SourceSettings()), model, output, named)
    write_atomically(output, draft.encode())
    print(plain(f"Wrote {output}. Go over the lines marked CHECK, then run `streamguard fit {output} ...`."))
