"""Writes the pages and schemas that come from the code: python docs/generate.py"""

import inspect
import json
from collections import Counter
from pathlib import Path
from typing import get_args

import typer.main

from streamguard.cli.main import make_app
from streamguard.config.settings import Config, Section
from streamguard_client.decision import DECISION
from streamguard_client.status import STATUS

HERE = Path(__file__).parent
COMMANDS = """# Commands

A mistake exits with status 2 and one message. A recording may also be generated:
`synthetic[:SUBJECT[:SESSION[:SECONDS]]]`, and likewise `synthetic-speller`, `synthetic-flicker` and `synthetic-cvep`.
[Security](replay.md#attacks) lists the attacks, and [operations](operations.md#testing-an-installation) the faults.
Defaults are in brackets.
"""
CONFIG = """# Config

A config is a TOML file with `format = 1`, an optional `name`, and the sections below. An unknown key is an error. The
presets in [configs/](../configs) work by name wherever a path does. Defaults are in brackets.

## What you will set

`streamguard init` drafts these from a recording. The rest can stay as they are.

- **The signal:** `signal.channels`, `signal.rate_hz` and `signal.band_hz`.
- **The cues:** `epochs.markers`, `epochs.length_s` and `epochs.starts_s`.
- **The classifier:** `model.architecture`, or your own `model.file`.
- **[The promise](promises.md):** `policy.risk`, `policy.false_per_hour` and `policy.guarantee`.
"""
UNLISTED = {"constants": "[settings.py](../streamguard/config/settings.py) describes each."}


def commands():
    """An option that several commands take with one meaning is described once."""
    every = typer.main.get_command(make_app()).commands
    options = {name: [one for one in each.params if one.opts[0].startswith("-")] for name, each in every.items()}
    counts = Counter(option_line(one) for own in options.values() for one in own)
    shared = {}
    for line, _ in counts.most_common():
        if counts[line] > 1:
            shared.setdefault(line.split("`")[1], line)
    lines = [COMMANDS]
    for name, command in every.items():
        arguments = [one.name.upper() + "..." * (one.nargs == -1) for one in command.params if one not in options[name]]
        lines.append(f"## {name}\n\n`{' '.join(['streamguard', name, *arguments])}`\n\n{command.help}\n")
        own = [option_line(one) for one in options[name] if option_line(one) not in shared.values()]
        lines += [*own, ""] if own else []
        if common := [f"`{one.opts[-1]}`" for one in options[name] if option_line(one) in shared.values()]:
            lines.append(f"[Shared](#shared-options): {', '.join(common)}.\n")
    return "\n".join([*lines, "## Shared options\n", *(shared[name] for name in sorted(shared)), ""])


def option_line(option):
    has_default = option.default is not None and option.default is not False
    return entry(
        ", ".join(option.opts + option.secondary_opts),
        option.required,
        has_default and str(option.default),
        option.help,
    )


def entry(name, is_required, default, meaning):
    brackets = " (required)" if is_required else f" (`{default}`)" if default else ""
    return f"- `{name}`{brackets}: {' '.join(meaning.split())}"


def config():
    lines = [CONFIG]
    for name, field in Config.model_fields.items():
        section = next(iter(get_args(field.annotation)), field.annotation)
        if not (isinstance(section, type) and issubclass(section, Section)):
            continue
        lines.append(f"## [{name}]\n\n{inspect.cleandoc(section.__doc__)}\n")
        if name in UNLISTED:
            lines.append(UNLISTED[name])
        else:
            for key, one in section.model_fields.items():
                has_default = not one.is_required() and one.default not in (None, (), {})
                lines.append(entry(key, one.is_required(), has_default and toml(one.default), one.description))
        lines.append("")
    return "\n".join(lines)


def toml(value):
    return json.dumps(value).replace('":', '" =')


def schemas():
    """The JSON Schema of each message, by name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {"decision": dialect | DECISION.json_schema(), "status": dialect | STATUS.json_schema()}


def pages():
    messages = {f"schemas/{name}.json": json.dumps(schema, indent=1) + "\n" for name, schema in schemas().items()}
    return {"commands.md": commands(), "config.md": config(), **messages}


if __name__ == "__main__":
    for path, text in pages().items():
        (HERE / path).write_text(text)
