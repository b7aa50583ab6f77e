"""Keeping liblsl on loopback. Its own default is multicast, and it falls back to that on any config error.

`parse` and `check` follow liblsl's `INI::load` and `api_config::load_from_file`, whose syntax no INI library has.
"""

import ipaddress
import os
import re
from pathlib import Path

import pylsl

from streamguard.config import StreamGuardError

_QUIET = "[log]\nlevel = -3\n"
_LOOPBACK = """\
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
Interfaces = {127.0.0.1}
MachineAddresses = {127.0.0.1}
AddressesOverride = {127.0.0.1}
TTLOverride = 0
[lab]
KnownPeers = {127.0.0.1}
[tuning]
MulticastMinRTT = 0.05
UnicastMinRTT = 0.15
"""
_SPACE = " \t\r\n"
_SCOPES = ("machine", "link", "site", "organization", "global")
_CHOICES = {
    "ports.IPv6": ("disable", "disabled", "allow", "allowed", "force", "forced"),
    "multicast.ResolveScope": _SCOPES,
}
_ANSWER_S = 0.35
_in_force: dict[str, str] = {}
"""liblsl has one config for the whole process."""


def lsl_config(network: bool) -> str | None:
    """The config to give liblsl, or None where the user has a file of their own."""
    if _own_settings() is None:
        return _QUIET if network else _LOOPBACK + _QUIET
    return None


def configure_lsl(network: bool) -> None:
    """Call this before any other use of LSL: liblsl reads its config once."""
    content = lsl_config(network)
    _in_force.update(parse(content) if content else _own_settings() or {})
    try:
        if content:
            pylsl.set_config_content(content)
    except NotImplementedError as error:
        raise StreamGuardError(
            f"this liblsl ({pylsl.library_version() / 100:.2f}) cannot be configured by a program; install liblsl "
            "1.17.7 or later, or name an lsl_api.cfg of your own in LSLAPICFG"
        ) from error


def search_s() -> float:
    """How long a search must last to hear from every stream. liblsl asks `KnownPeers` only after a wait."""
    has_peers = bool(_members(_in_force.get("lab.KnownPeers", "{}")))
    return _ANSWER_S + (_number(_in_force.get("tuning.MulticastMinRTT", "0.5")) if has_peers else 0.05)


def _own_settings() -> dict[str, str] | None:
    named = os.environ.get("LSLAPICFG")
    usual = (Path("lsl_api.cfg"), Path.home() / "lsl_api/lsl_api.cfg", Path("/etc/lsl_api/lsl_api.cfg"))
    own = Path(named) if named else next((path for path in usual if path.is_file()), None)
    try:
        return None if own is None else check(parse(own.read_bytes().decode("latin-1")))
    except (OSError, ValueError) as error:
        raise StreamGuardError(f"liblsl would not obey the config {own}, and would send multicast: {error}") from error


def parse(text: str) -> dict[str, str]:
    settings, section = {}, ""
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith(";") or not line.strip(_SPACE):
            continue
        if line.startswith("["):
            if "]" not in line:
                raise ValueError(f"line {number} has no closing ]")
            section = line[1 : line.index("]")] + "."
            continue
        key, equals, value = (part.strip(_SPACE) for part in line.partition("="))
        if not equals:
            raise ValueError(
                f"line {number} is no `key = value`; a comment's ';' and a section's '[' must be the line's very "
                "first character, with no byte-order mark before it"
            )
        if not key or not value:
            raise ValueError(f"line {number} has an empty {'value' if key else 'key'}")
        if section + key in settings:
            raise ValueError(f"line {number} repeats {section + key}")
        settings[section + key] = value
    return settings


def check(settings: dict[str, str]) -> dict[str, str]:
    for key, choices in _CHOICES.items():
        if settings.get(key, choices[0]) not in choices:
            raise ValueError(f"{key} is {settings[key]!r}; it must be one of {', '.join(choices)}, with no comment")
    if not -3 <= int(_number(settings.get("log.level", "0"))) <= 9:
        raise ValueError("log.level must be from -3 to 9")
    reach = _SCOPES.index(settings.get("multicast.ResolveScope", "site"))
    groups = [f"multicast.{scope.title()}Addresses" for scope in _SCOPES[: reach + 1]]
    override, interfaces = "multicast.AddressesOverride", "multicast.Interfaces"
    for key in (*groups, override, interfaces, "lab.KnownPeers"):
        # liblsl takes anything else for an empty set, without a word.
        if not re.fullmatch(r"\{.*\}", settings.get(key, "{}")):
            raise ValueError(f"{key} is {settings[key]!r}; it must be {{a, b}}, with no comment")
    for key in (interfaces, *([override] if _members(settings.get(override, "{}")) else groups)):
        for address in _members(settings.get(key, "{}")):
            ipaddress.ip_address(address)
    return settings


def _members(value: str) -> list[str]:
    return [member.strip(_SPACE) for member in value[1:-1].split(",") if member.strip(_SPACE)]


def _number(value: str) -> float:
    """As C++ reads one: from the start, as far as it goes."""
    found = re.match(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", value, re.IGNORECASE)
    return float(found[0]) if found else 0.0
