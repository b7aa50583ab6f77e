"""`streamguard streams`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from streamguard.cli import options
from streamguard.cli.output import plain


def streams(
    wait: Annotated[float, typer.Option(min=0.1, max=60, help="Seconds to listen.")] = 1.5,
    as_json: options.Json = False,
    network: options.Network = False,
) -> None:
    """List the LSL streams, with their channels, rates and units."""
    from streamguard.live.lsl.lsl_config import configure_lsl
    from streamguard.live.lsl.streams import LSL_ERRORS, open_inlet, search

    configure_lsl(network)
    found = []
    for info in sorted(search(wait), key=lambda one: one.name()):
        try:
            found.append(open_inlet(info)[1])
        except LSL_ERRORS:
            typer.echo(plain(f"warning: stream {info.name()!r} does not answer"), err=True)
    if as_json:
        print(json.dumps([asdict(stream) for stream in found]))
        return
    if not found:
        print("No LSL stream found." + ("" if network else " For streams on other machines, add --network."))
    for stream in found:
        rate = f"{stream.sfreq:g} Hz" if stream.sfreq else "irregular"
        unit = "text" if stream.is_text else ", ".join(sorted(set(stream.units) - {""})) or "no unit"
        print(plain(f"{stream.name}  ({stream.type}, {len(stream.labels)} channels, {rate}, {unit})"))
        print(plain(f"  source id {stream.source_id!r} on {stream.host}: {', '.join(stream.labels)}"))
