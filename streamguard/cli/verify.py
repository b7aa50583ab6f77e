"""`streamguard verify`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain
from streamguard.config import StreamGuardError

_NO_GO = 1


def verify(
    *,
    bundle: options.BundleArgument,
    recordings: Annotated[list[Path] | None, typer.Argument(help="One user's EEG of today, with cues.")] = None,
    duration: Annotated[
        float, typer.Option(min=1, max=3600, help="The longest that a live check takes, in seconds.")
    ] = 420,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Write the bundle with this check in it. It may be the same one."),
    ] = None,
    as_json: options.Json = False,
    source: options.FilesOrLive,
    force: options.Force = False,
) -> None:
    """Check on cued EEG that the decoder works today. Exits with 0 on go, and with 1 on no-go or too few cues."""
    from streamguard.checking import verifying
    from streamguard.cli.describing import check_lines, comparison
    from streamguard.guard.bundle import Bundle

    outputs.check_output(output, (outputs.BUNDLE,), force, *(recordings or ()))
    loaded = Bundle.load(bundle)
    if recordings:
        check = verifying.verify(loaded, source.read(recordings, loaded.config, loaded.rebuilt))
    elif source.stream:
        from streamguard.cli.recording_live import verify_live

        check = verify_live(loaded, source, duration)
    else:
        raise StreamGuardError("give recordings, or --stream NAME to check on a live stream")
    last = loaded.provenance.last_check
    if as_json:
        print(json.dumps({"schema": 1, **check.model_dump(mode="json"), "last": last and last.model_dump(mode="json")}))
    else:
        print(*map(plain, [*check_lines(check), comparison(check, last)]), sep="\n")
    if output:
        # A check that decides nothing must not clear a failed one.
        loaded.child().recording(last_check=last if check.verdict == "too_few" and last else check).save(output)
    if check.verdict != "go":
        raise typer.Exit(_NO_GO)
