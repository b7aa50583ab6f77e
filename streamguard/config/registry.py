"""Parts by name: the built-in ones, and those that installed packages offer through entry points."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from streamguard.config.errors import StreamGuardError, explain
from streamguard.config.settings import Config

Part = TypeVar("Part")


class Registry(Mapping[str, Part]):
    """A name is only ever looked up, never imported. A plug-in is loaded when it is first asked for."""

    def __init__(
        self, kind: str, base: type, built_in: Mapping[str, Part], make: Callable[[Any], Part] = lambda one: one
    ) -> None:
        self.kind, self.built_in, self._base, self._make = kind, dict(built_in), base, make
        self._loaded: dict[str, Part] = {}

    @cached_property
    def offered(self) -> dict[str, list[EntryPoint]]:
        """No plug-in can take a built-in name."""
        found = entry_points(group=f"streamguard.{self.kind}s")
        return {name: list(found.select(name=name)) for name in sorted(found.names - set(self.built_in))}

    def package_of(self, name: str) -> str | None:
        return None if name in self.built_in else package_offering(self.kind, name)

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *self.offered])

    def __len__(self) -> int:
        return len(self.built_in) + len(self.offered)

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or name in self.offered

    def __getitem__(self, name: str) -> Part:
        if name in self.built_in:
            return self.built_in[name]
        if name not in self._loaded:
            self._loaded[name] = self._load(name, *self.offered[name])
        return self._loaded[name]

    def _load(self, name: str, entry: EntryPoint, *rivals: EntryPoint) -> Part:
        what = f"the {self.kind} {name!r} of {self.package_of(name)}"
        if rivals:
            raise StreamGuardError(f"{what} is also offered as {rivals[0].value}; uninstall one of them")
        try:
            kind = entry.load()
        except (Exception, SystemExit) as error:  # Someone else's code.
            raise StreamGuardError(f"{what} cannot be imported: {error!r:.300}") from error
        if not (isinstance(kind, type) and issubclass(kind, self._base)) or getattr(kind, "name", name) != name:
            raise StreamGuardError(
                f"{what} must be a subclass of streamguard.plugins.{self._base.__name__} with that name"
            )
        return self._make(kind)


@contextmanager
def blamed_on(part: str) -> Iterator[None]:
    """Around code that may be a plug-in's: whatever goes wrong there becomes an error that names it."""
    try:
        yield
    except StreamGuardError:
        raise
    except (Exception, SystemExit) as error:
        raise blame(part, error) from error


def blame(part: str, error: BaseException) -> StreamGuardError:
    return StreamGuardError(f"{part} failed with {type(error).__name__}: {str(error)[:200]}")


def package_offering(kind: str, name: str) -> str | None:
    """The name and version of the installed package that offers this plug-in."""
    package = next((entry.dist for entry in entry_points(group=f"streamguard.{kind}s", name=name)), None)
    return f"{package.name} {package.version}" if package else None


def settings_for(part: Any, name: str, config: Config | None) -> Any:
    """The part's dataclass `Settings`, filled from `[plugins.NAME]`. None if it has none."""
    given, kind = config.plugins.get(name, {}) if config else {}, getattr(part, "Settings", None)
    known = [field.name for field in fields(kind)] if kind else []
    if strays := sorted(set(given) - set(known)):
        raise StreamGuardError(f"plugins.{name}.{strays[0]}: unknown key; it has {', '.join(known) or 'no settings'}")
    try:
        return TypeAdapter(kind).validate_python(given) if kind else None
    except ValidationError as error:
        raise StreamGuardError(f"plugins.{name}: {explain(error)}") from error
