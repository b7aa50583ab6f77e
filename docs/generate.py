"""Writes the pages and schemas that come from the code: python docs/generate.py"""

import inspect
import json
from pathlib import Path
from typing import get_args

import typer.main

from streamguard.cli.main import make_app
from streamguard.config.settings import Config, Section
from streamguard.messages import schemas

HERE = Path(__file__).parent
COMMANDS = """# Commands

A mistake exits with status 2 and one message. A recording may also be `synthetic[:SUBJECT[:SESSION[:SECONDS]]]`.
[Security](security.md#attacks) lists the attacks, and [operations](operations.md#testing-an-installation) the faults.
"""
CONFIG = """# Config

A config is a TOML file with `format = 1`, an optional `name`, and the sections below. An unknown key is an error. The
presets in [configs/](../configs) work by name wherever a path does: `bci-iv-2a`, `kaggle-ern`, `eegmmidb`,
`ssvep-exo`, `bci-iv-2b`, `bnci2015-003`, `synthetic`, and the yardsticks `eegmmidb-baseline` and `ssvep-exo-baseline`.

## What you will set

`streamguard init` drafts these from a recording. The rest can stay as they are.
"""
USUAL = (
    *("signal.channels", "signal.rate_hz", "signal.band_hz", "epochs.markers", "epochs.length_s", "epochs.starts_s"),
    *("model.architecture", "model.file", "policy.risk", "policy.false_per_hour", "policy.guarantee"),
)


def commands():
    lines = [COMMANDS]
    for name, command in typer.main.get_command(make_app()).commands.items():
        options = [one for one in command.params if one.opts[0].startswith("-")]
        arguments = [one.name.upper() + "..." * (one.nargs == -1) for one in command.params if one not in options]
        lines += [f"## {name}\n\n`{' '.join(['streamguard', name, *arguments])}`\n\n{command.help}\n"]
        lines += ["| Option | Default | Meaning |", "|---|---|---|"]
        for one in options:
            is_plain = one.default is None or one.default is False
            default = "required" if one.required else "" if is_plain else f"`{one.default}`"
            lines.append(f"| `{', '.join(one.opts + one.secondary_opts)}` | {default} | {one.help} |")
        lines.append("")
    return "\n".join(lines)


def config():
    lines = [CONFIG, "| Key | Meaning |", "|---|---|"]
    for section, key in (one.split(".") for one in USUAL):
        described = Config.model_fields[section].annotation.model_fields[key].description
        lines.append(f"| `{section}.{key}` | {' '.join(described.split())} |")
    lines.append("")
    for name, field in Config.model_fields.items():
        section = next(iter(get_args(field.annotation)), field.annotation)
        if isinstance(section, type) and issubclass(section, Section):
            lines += [
                f"## [{name}]\n\n{inspect.cleandoc(section.__doc__)}\n",
                "| Key | Default | Meaning |",
                "|---|---|---|",
            ]
            for key, one in section.model_fields.items():
                default = "required" if one.is_required() else "" if one.default is None else f"`{toml(one.default)}`"
                lines.append(f"| `{key}` | {default} | {' '.join(one.description.split())} |")
            lines.append("")
    return "\n".join(lines)


def toml(value):
    return json.dumps(value).replace('":', '" =')


def pages():
    messages = {f"schemas/{name}.json": json.dumps(schema, indent=1) + "\n" for name, schema in schemas().items()}
    return {"commands.md": commands(), "config.md": config(), **messages}


if __name__ == "__main__":
    for path, text in pages().items():
        (HERE / path).write_text(text)
