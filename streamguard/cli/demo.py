"""`streamguard demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    duration: Annotated[
        float, typer.Option(min=2, max=3600, help="Seconds to play for; the signal is sped up to fit.")
    ] = 45,
    headless: Annotated[bool, typer.Option("--headless", help="Do not open the dashboard in a browser.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The dashboard's port; 0 picks a free one.")] = 0,
    config: Annotated[
        str | None, typer.Option(help="Show only this TOML file or preset, under its own attack.")
    ] = None,
    data: Annotated[Path | None, typer.Option(help="A folder of recordings for that config.")] = None,
) -> None:
    """Watch detectors catch an attack, and a secret stimulus foil a takeover, over real LSL and MQTT."""
    from streamguard.cli.demo_run import run_demo

    run_demo(config, data, duration, headless, port)
