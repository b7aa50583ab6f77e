"""`streamguard calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain, progress
from streamguard.config import StreamGuardError

_WAIT_S = 30.0


def calibrate(
    bundle: options.BundleArgument,
    output: Annotated[Path, typer.Option("-o", "--output", help="The bundle to write. It may be the same one.")],
    recordings: Annotated[list[Path] | None, typer.Argument(help="One user's clean EEG; no labels needed.")] = None,
    stream: Annotated[
        str | None, typer.Option(help="The LSL stream to record; with files, an XDF's stream or a MAT's run.")
    ] = None,
    duration: Annotated[float, typer.Option(min=1, max=3600, help="Seconds to record from a live stream.")] = 120,
    seed: options.Seed = 0,
    channels: options.Channels = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    network: options.Network = False,
    force: options.Force = False,
) -> None:
    """Set a guard's thresholds on one user's clean EEG, from files or a live stream."""
    from streamguard.fitting import calibration
    from streamguard.guard.bundle import Bundle

    outputs.check_output(output, (outputs.BUNDLE,), force, *(recordings or ()))
    loaded = Bundle.load(bundle)
    if recordings:
        clean = options.read_all(recordings, options.source_settings(loaded.config.source, stream, rate, unit))
    elif stream:
        from streamguard.live.capture import capture
        from streamguard.live.lsl_config import configure_lsl

        configure_lsl(network)
        print(plain(f"Recording {duration:g} s from {stream!r}. The user should work as usual."), flush=True)
        with progress("recording", duration) as advance:
            given = options.overrides(channels, rate, unit)
            clean = [capture(stream, loaded.config, given, duration, _WAIT_S, advance).recording]
    else:
        raise StreamGuardError("give recordings, or --stream NAME to record from a live stream")
    result = calibration.calibrate(loaded, clean, seed)
    result.save(output)
    print(plain(f"Wrote {output}, calibrated on {result.provenance.calibration_s:.0f} s of signal."))
