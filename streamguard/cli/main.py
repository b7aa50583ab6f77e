"""The `streamguard` command."""

import io
import os
import sys
import warnings
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from streamguard.cli import (
    calibrate,
    demo,
    doctor,
    fit,
    init,
    inspect,
    replay,
    report,
    run,
    simulate,
    streams,
    tune,
    verify,
)
from streamguard.cli.output import plain
from streamguard.config import StreamGuardError, StreamGuardWarning

_USER_ERROR = 2


def _show_version(wanted: bool) -> None:
    if wanted:
        print(version("streamguard"))
        raise typer.Exit


def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Accept or reject each command of an EEG classifier, live."""


def make_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for command in (
        demo.demo,
        inspect.inspect,
        init.init,
        fit.fit,
        calibrate.calibrate,
        verify.verify,
        tune.tune,
        streams.streams,
        doctor.doctor,
        run.run,
        simulate.simulate,
        replay.replay,
        report.report,
    ):
        app.command()(command)
    for entry in entry_points(group="streamguard.commands"):
        app.command(entry.name)(entry.load())
    return app


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {plain(str(message))}", file=sys.stderr)


def main() -> None:
    # Epochs are small: more threads only spin, and one keeps a run's sums equal to its replay's.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", StreamGuardWarning)
        warnings.showwarning = _show_warning
        try:
            make_app()(prog_name="streamguard")
        except (StreamGuardError, OSError) as error:
            is_about_file = isinstance(error, OSError) and error.filename
            message = (
                f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and is_about_file else str(error)
            )
            print(f"error: {plain(message)}", file=sys.stderr)
            sys.exit(_USER_ERROR)
