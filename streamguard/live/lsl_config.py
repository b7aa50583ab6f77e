"""Keeping liblsl on loopback. Its own default is multicast, and it falls back to that on any config error."""

import configparser
import os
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


def lsl_config(network: bool) -> str | None:
    """The config to give liblsl, or None where the user has a file of their own."""
    named = os.environ.get("LSLAPICFG")
    usual = (Path("lsl_api.cfg"), Path.home() / "lsl_api/lsl_api.cfg", Path("/etc/lsl_api/lsl_api.cfg"))
    own = Path(named) if named else next((path for path in usual if path.is_file()), None)
    if own is None:
        return _QUIET if network else _LOOPBACK + _QUIET
    parser = configparser.ConfigParser(delimiters="=", comment_prefixes=";", interpolation=None)
    try:
        parser.read_string("\n".join(line.strip() for line in own.read_text("latin-1").splitlines()), str(own))
    except (OSError, configparser.Error) as error:
        raise StreamGuardError(
            f"liblsl would ignore the config {own} and send multicast (comments start with ';', and no key may "
            f"repeat): {' '.join(str(error).split())}"
        ) from error
    return None


def configure_lsl(network: bool) -> None:
    """Call this before any other use of LSL: liblsl reads its config once."""
    if content := lsl_config(network):
        pylsl.set_config_content(content)
