"""Configs from preset names and TOML files."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from streamguard.config.errors import StreamGuardError, explain
from streamguard.config.files import AnyPath, read_text
from streamguard.config.settings import CONFIG_FORMAT, Config


def presets() -> dict[str, Path]:
    # A wheel carries configs/ inside the package; a checkout has it at the root.
    here = Path(__file__).parent
    folder = here / "presets" if (here / "presets").is_dir() else here.parents[1] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_config(source: AnyPath) -> Config:
    """Read a TOML file, or the preset of that name."""
    path = Path(source) if Path(source).is_file() else presets().get(str(source))
    if path is None:
        raise StreamGuardError(f"{source} is neither a config file nor a preset ({', '.join(presets())})")
    try:
        table = tomllib.loads("\n".join(read_text(path).splitlines()))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise StreamGuardError(f"{path} is not valid TOML: {error}") from error
    if isinstance(version := table.get("format"), int) and version > CONFIG_FORMAT:
        raise StreamGuardError(f"{path} has config format {version}; upgrade StreamGuard to read it")
    config = _validated(table, str(path))
    if config.model.file:
        config = revised(config, model={"file": str(path.parent / config.model.file)})
    return config


def revised(config: Config, **sections: dict[str, Any]) -> Config:
    """A checked copy with some keys of some sections replaced."""
    table = config.model_dump()
    for name, changes in sections.items():
        table[name] = {**(table.get(name) or {}), **changes}
    return _validated(table, "config")


def with_keys(config: Config, settings: Mapping[str, Any]) -> Config:
    """A checked copy with dotted keys set. None gives a key its default."""
    table = config.model_dump()
    for key, value in dotted(settings).items():
        *sections, last = key.split(".", 2)
        place = table
        if sections[:1] == ["plugins"]:
            table["plugins"].setdefault(sections[-1], {})
        for section in sections:
            if not isinstance(place := place.get(section), dict):  # type: ignore[assignment]
                raise StreamGuardError(f"config: {key}: unknown key")
        if value is None and last in place:
            del place[last]
        else:
            place[last] = value
    return _validated(table, "config")


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A table that is given for a whole section becomes its keys, so that the section's other keys stay."""
    found: dict[str, Any] = {}
    for key, value in settings.items():
        is_section = "." not in key or (key.startswith("plugins.") and key.count(".") == 1)
        if is_section and isinstance(value, Mapping):
            found |= dotted({f"{key}.{inner}": one for inner, one in value.items()})
        else:
            found[key] = value
    return found


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    """Each dotted key that differs, with its old and its new value."""
    before = dotted(old.model_dump(mode="json"))
    after = dotted(new.model_dump(mode="json"))
    return {key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}


def _validated(table: dict[str, Any], origin: str) -> Config:
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        raise StreamGuardError(f"{origin}: {explain(error)}") from error
