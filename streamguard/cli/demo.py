"""`streamguard demo`."""

from pathlib import Path
from typing import Annotated

import typer


def demo(
    duration: Annotated[
        float, typer.Option(min=2, max=3600, help="Seconds to play for; the signal is sped up to fit.")
    ] = 45,
    headless: Annotated[bool, typer.Option("--headless", help="Do not open the dashboard in a browser.")] = False,
    config: Annotated[str, typer.Option(help="A TOML file or a preset's name.")] = "cvep",
    data: Annotated[Path | None, typer.Option(help="A folder of recordings for that config.")] = None,
) -> None:
    """Watch a user spell, and an attacker take over the stream and get nothing, over real LSL and MQTT."""
    from streamguard.cli.demo_run import run_demo

    run_demo(config, data, duration, headless)
