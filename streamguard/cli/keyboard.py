"""`streamguard keyboard`."""

from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options
from streamguard.config import StreamGuardError


def keyboard(
    *,
    bundle: Annotated[Path | None, typer.Argument(help="The keyboard's guard, from `fit`.")] = None,
    calibrate: Annotated[
        Path | None, typer.Option(help="With no bundle: record trials to this .fif file, and write a config beside it.")
    ] = None,
    dense: Annotated[
        bool,
        typer.Option("--dense", help="Calibrate a light for each key. Faster, but an attacker may give the next key."),
    ] = False,
    test: Annotated[
        bool, typer.Option("--test", help="Copy some lights, and find and store the screen's lag.")
    ] = False,
    duration: Annotated[
        float | None, typer.Option(min=5, max=3600, help="Seconds of calibration (default 300) or of the test (60).")
    ] = None,
    text: Annotated[Path, typer.Option(help="The .txt file that keeps the text. Typing goes on at its end.")] = Path(
        "typed.txt"
    ),
    source: options.Live,
    broker: options.Broker,
    force: options.Force = False,
) -> None:
    """Type by looking at lights that flash at random. It starts its own guard, unless --key names a running one's."""
    if bool(bundle) == bool(calibrate) or (test and calibrate) or (dense and bundle):
        raise StreamGuardError("give a bundle, with or without --test; or --calibrate FILE, with or without --dense")
    from streamguard.cli import keyboard_run

    if calibrate:
        keyboard_run.calibrate(calibrate, dense, duration or 300, source, force)
    elif bundle and test:
        keyboard_run.test(bundle, duration or 60, source)
    elif bundle:
        keyboard_run.type_text(bundle, text, source, broker)
