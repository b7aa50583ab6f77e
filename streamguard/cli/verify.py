"""`streamguard verify`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain, progress
from streamguard.config import StreamGuardError, kinds

_NO_GO = 1


def verify(
    *,
    bundle: options.BundleArgument,
    recordings: Annotated[list[Path] | None, typer.Argument(help="One user's EEG of today, with cues.")] = None,
    duration: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=86_400,
            help="The longest that a live check takes, in seconds. With a stated rate it takes all. "
            "Default: 420, and the rest that policy.false_per_hour needs.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Write the bundle with this check in it. Live, by default over itself."),
    ] = None,
    mend: Annotated[
        bool,
        typer.Option("--mend", help="If calibrating or adapting is the cure, do it, and check again on fresh cues."),
    ] = False,
    as_json: options.Json = False,
    source: options.FilesOrLive,
    force: options.Force = False,
) -> None:
    """Check on cued EEG that the decoder works today, and set the threshold of a stated rate.

    Exits with 0 on go, and with 1 on no-go or too few cues.
    """
    from streamguard.bundle import Bundle
    from streamguard.checking import verifying
    from streamguard.cli.describing import check_lines, comparison, rate_lines

    if mend and not output:
        raise StreamGuardError("--mend changes the guard, so say where to write it with -o")
    loaded = Bundle.load(bundle)
    if not (recordings or output):
        output = bundle  # A live check cannot be had again, and its no-go must not be lost.
    outputs.check_output(output, (kinds.BUNDLE,), force, *(recordings or ()))

    def say(line: str) -> None:
        print(plain(line), file=sys.stderr if as_json else sys.stdout, flush=True)

    if recordings and mend:
        from streamguard.fitting.mending import verify_and_mend

        result = verify_and_mend(loaded, source.read(recordings, loaded.config, loaded.rebuilt), progress, say)
    elif recordings:
        result = verifying.verify(loaded, source.read(recordings, loaded.config, loaded.rebuilt))
    elif source.stream:
        from streamguard.cli.recording_live import verify_live

        result = verify_live(bundle, source, duration, say if mend else None)
    else:
        raise StreamGuardError("give recordings, or --stream NAME to check on a live stream")
    check, last = result.check, loaded.last_check
    if output:
        result.bundle.save(output)
    if as_json:
        print(json.dumps({"schema": 1, **check.model_dump(mode="json"), "last": last and last.model_dump(mode="json")}))
    else:
        print(*map(plain, [*check_lines(check, loaded.config), comparison(check, last)]), sep="\n")
    if not output:
        say("Nothing was stored, so the guard stays as it was: add -o to keep this check.")
    elif check.verdict == "go":
        for line in rate_lines(result.bundle):
            say(line)
    if check.verdict != "go":
        raise typer.Exit(_NO_GO)
