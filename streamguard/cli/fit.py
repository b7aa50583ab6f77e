"""`streamguard fit`."""

from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain, progress
from streamguard.config import kinds, load_config


def fit(
    *,
    config: options.ConfigArgument,
    recordings: options.RecordingsArgument,
    output: Annotated[Path, typer.Option("-o", "--output", help="The bundle to write.")],
    model: Annotated[
        str | None, typer.Option(help="A built-in network's name, or your own .onnx, .pt2 or .skops file.")
    ] = None,
    robust: Annotated[
        bool | None, typer.Option(help="Train against a stream attacker. Default: as in the config.")
    ] = None,
    paper: Annotated[
        bool,
        typer.Option("--paper", help="Chen and Wu's guard: EEGNet or --model, with BU, LID and Mahalanobis alone."),
    ] = False,
    seed: options.Seed = 0,
    source: options.Files,
    force: options.Force = False,
) -> None:
    """Train a classifier or take your own, fit the detectors, and write a bundle."""
    settings = load_config(config)
    outputs.check_output(output, (kinds.BUNDLE,), force, config, model, settings.model.file, *recordings)
    loaded = source.read(recordings, settings)

    from streamguard.cli.describing import accuracy_line, guarantee_lines, rate_lines
    from streamguard.fitting import fit as fitting

    settings, own = fitting.with_model(fitting.as_in_paper(settings) if paper else settings, model, robust)
    bundle = fitting.fit(settings, loaded, own, seed, progress, cross_validates=True)
    bundle.save(output)
    for name, why in bundle.skipped.items():
        print(f"Skipped {name}: {why}.")
    print(plain(f"Wrote {output}, with {', '.join(bundle.panel.detectors)}."))
    print(plain(accuracy_line(bundle)), *guarantee_lines(bundle), *rate_lines(bundle), sep="\n")
    print(
        f"Its thresholds come from {bundle.provenance.calibration_s:.0f} s held out of these recordings; "
        "for another user or day, run `streamguard calibrate`."
    )
