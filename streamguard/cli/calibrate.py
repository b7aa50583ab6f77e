"""`streamguard calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain, progress
from streamguard.config import StreamGuardError, kinds


def calibrate(
    *,
    bundle: options.BundleArgument,
    output: Annotated[Path, typer.Option("-o", "--output", help="The bundle to write. It may be the same one.")],
    recordings: Annotated[list[Path] | None, typer.Argument(help="One user's clean EEG; no labels needed.")] = None,
    adapt: Annotated[
        bool, typer.Option("--adapt", help="Also fit a built-in model and the witness to the cues, if that helps.")
    ] = False,
    without: Annotated[
        list[str] | None,
        typer.Option(help="Rebuild this broken channel from the others, until the next calibration. Repeatable."),
    ] = None,
    duration: Annotated[float, typer.Option(min=1, max=3600, help="Seconds to record from a live stream.")] = 120,
    seed: options.Seed = 0,
    source: options.FilesOrLive,
    force: options.Force = False,
) -> None:
    """Set a guard's thresholds on one user's clean EEG, from files or a live stream, and check it on any cues."""
    from streamguard.bundle import Bundle
    from streamguard.cli.describing import check_lines, proof_line, rate_lines
    from streamguard.fitting import calibration

    outputs.check_output(output, (kinds.BUNDLE,), force, *(recordings or ()))
    loaded = Bundle.load(bundle)
    if recordings:
        clean = source.read(recordings, loaded.config, without or ())
    elif source.stream:
        from streamguard.cli.recording_live import record

        clean = [record(loaded.config, source, duration)]
    else:
        raise StreamGuardError("give recordings, or --stream NAME to record from a live stream")
    result = calibration.calibrate(
        loaded, clean, seed, adapt=adapt, without=without or (), progress=progress, say=print
    )
    result.save(output)
    check = result.provenance.last_check
    lines = [f"Wrote {output}, calibrated on {result.provenance.calibration_s:.0f} s of signal.", proof_line(result)]
    if result.rebuilt or loaded.rebuilt:
        lines.append(f"Rebuilt from the other channels: {', '.join(result.rebuilt) or 'none any more'}.")
    if check and check is not loaded.provenance.last_check:
        lines += check_lines(check, result.config)
    else:
        lines.append(
            f"Not checked on cues, so run `streamguard verify`{f'; {result.provenance.failure}' if check else ''}."
        )
    print(*map(plain, [*lines, *rate_lines(result)]), sep="\n")
