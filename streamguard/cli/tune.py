"""`streamguard tune`."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import plain
from streamguard.config import StreamGuardError, kinds
from streamguard.config.loading import differences


def tune(
    bundle: options.BundleArgument,
    settings: Annotated[
        list[str],
        typer.Argument(help="KEY=VALUE with a TOML value, such as policy.guarantee=0.1. KEY= restores the default."),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", help="The bundle to write. It may be the same one.")],
    force: options.Force = False,
) -> None:
    """Change the risk, the guarantee or another policy setting without retraining, and estimate the effect."""
    outputs.check_output(output, (kinds.BUNDLE,), force)
    changes = dict(map(_parsed, settings))

    from streamguard.bundle import Bundle
    from streamguard.cli.describing import effect_lines, guarantee_lines, rate_lines
    from streamguard.fitting import tuning

    loaded = Bundle.load(bundle)
    tuned = tuning.tune(loaded, changes)
    tuned.save(output)
    changed = differences(loaded.config, tuned.config)
    print(plain(f"Wrote {output}, with {'these changes:' if changed else 'no setting changed.'}"))
    for key, (old, new) in changed.items():
        print(plain(f"  {key}: {_shown(old)} -> {_shown(new)}"))
    if "policy.guarantee" in changed or "policy.guarantee" in changes:
        print(*guarantee_lines(tuned), sep="\n")
    for line in (*effect_lines(loaded, tuned, changed), *rate_lines(tuned)):
        print(line)


def _shown(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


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
