"""Settings with their comments, as TOML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit


@dataclass(frozen=True)
class Setting:
    key: str
    value: Any
    check: str = ""
    """What the user must make sure of."""
    note: str = ""
    is_off: bool = False
    """Whether it is only suggested, in a comment."""


def document(sections: Mapping[str, Sequence[Setting]]) -> tomlkit.TOMLDocument:
    """A section's name may be dotted. One with no settings is left out."""
    found = tomlkit.document()
    found.add(
        tomlkit.comment("StreamGuard config. Check each line marked CHECK; docs/config.md describes every setting.")
    )
    for name, settings in sections.items():
        table: Any = found
        for part in name.split(".") if name and settings else ():
            table = table.setdefault(part, tomlkit.table())
        for one in settings:
            if one.check:
                table.add(tomlkit.comment(f"CHECK: {one.check}"))
            if one.is_off:
                line = tomlkit.dumps({one.key: one.value}).strip()
                table.add(tomlkit.comment(f"{line}  # {one.note}" if one.note else line))
            else:
                table.add(one.key, tomlkit.item(one.value).comment(one.note) if one.note else one.value)
    return found
