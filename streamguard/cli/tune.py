"""`streamguard tune`."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain
from streamguard.config import StreamGuardError


def tune(
    bundle: options.BundleArgument,
    settings: Annotated[
        list[str],
        typer.Argument(help="KEY=VALUE with a TOML value, such as policy.guarantee=0.1. KEY= restores the default."),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The bundle to write. It may be the same one.")],
    force: options.Force = False,
) -> None:
    """Change the guarantee, the false-reject budget or another policy setting, without retraining."""
    outputs.check_output(output, (outputs.BUNDLE,), force)
    changes = dict(map(_parsed, settings))

    from streamguard.cli.describing import guarantee_lines
    from streamguard.fitting import tuning
    from streamguard.guard.bundle import Bundle

    tuned = tuning.tune(Bundle.load(bundle), changes)
    tuned.save(output)
    print(plain(f"Wrote {output}, with {', '.join(settings)}."))
    if "policy.guarantee" in changes:
        print(*guarantee_lines(tuned), sep="\n")


def _parsed(setting: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals or not key:
        raise StreamGuardError(f"{setting!r} is not KEY=VALUE, such as policy.guarantee=0.1")
    try:
        return key, tomllib.loads(f"value = {text}")["value"] if text else None
    except tomllib.TOMLDecodeError as error:
        raise StreamGuardError(
            f"{text!r} is not a TOML value; text needs quotes that reach this program, as in 'name=\"chair\"'"
        ) from error
