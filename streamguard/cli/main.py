"""The `streamguard` command."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Callable
from importlib.metadata import entry_points, version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from streamguard.cli import (
    calibrate,
    demo,
    doctor,
    fit,
    init,
    inspect,
    key,
    keyboard,
    replay,
    report,
    run,
    simulate,
    streams,
    tune,
    verify,
)
from streamguard.cli.options import spread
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


_JOBS: dict[str, tuple[Callable[..., None], ...]] = {
    "Set up a guard": (demo.demo, inspect.inspect, init.init, fit.fit, tune.tune, key.key, streams.streams),
    "Every day": (doctor.doctor, calibrate.calibrate, verify.verify, run.run, keyboard.keyboard),
    "Test it": (simulate.simulate, replay.replay, report.report),
}
_RESEARCH = "Research"
"""The job of the commands that other packages add."""


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        jobs = {command.__name__: job for job, commands in _JOBS.items() for command in commands}
        for job in (*_JOBS, _RESEARCH):
            names = [name for name in self.commands if jobs.get(name, _RESEARCH) == job]
            with formatter.section(job):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(200)) for name in names])


def make_app() -> typer.Typer:
    app = typer.Typer(
        cls=_ByJob, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_root)
    for commands in _JOBS.values():
        for command in commands:
            app.command()(spread(command))
    for entry in entry_points(group="streamguard.commands"):
        app.command(entry.name)(spread(entry.load()))
    return app


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"warning: {plain(str(message))}", file=sys.stderr)


def main() -> None:
    # Epochs are small: more threads only spin, and one keeps a run's sums equal to its replay's.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Importing SciPy makes many objects and no garbage, and the default would walk them again and again.
    gc.set_threshold(50_000)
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
