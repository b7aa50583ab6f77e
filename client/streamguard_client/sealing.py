"""Sealed markers, which only a holder of the key can read, make or move. docs/stimulus.md has the format.

It needs the extra `seal`.
"""

import base64
import importlib
import itertools
import secrets
import struct
import time
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from streamguard_client.errors import StreamGuardError

PREFIX = "sg1:"
KEY_BYTES = 32
SENDER_BYTES = 8
BLOCK_BYTES = 256
"""The text is padded to a multiple of this, so that a seal's length does not tell flash 1 from flash 12."""
_NONCE_BYTES = 12
_HEAD = struct.Struct("<8sQdd")


@dataclass(frozen=True)
class Seal:
    """What a sealed marker holds."""

    sender: bytes
    """Drawn at random for each run of the stimulus program."""
    number: int
    """From 0, with none left out."""
    timestamp: float
    """The stamp that the marker is sent with."""
    unix_time: float
    text: str


class Cipher:
    """AES-256-GCM, from the `cryptography` package."""

    def __init__(self, key: bytes) -> None:
        if not isinstance(key, bytes) or len(key) != KEY_BYTES:
            raise StreamGuardError(f"a key is {KEY_BYTES} bytes; `read_key` gives them from a key file")
        try:
            self._aes: Any = importlib.import_module("cryptography.hazmat.primitives.ciphers.aead").AESGCM(key)
        except ImportError as error:
            raise StreamGuardError("sealing needs one more package: pip install cryptography") from error
        self._invalid: type[Exception] = importlib.import_module("cryptography.exceptions").InvalidTag

    def close(self, seal: Seal, nonce: bytes | None = None) -> str:
        """Only a test vector may give the nonce."""
        nonce = nonce or secrets.token_bytes(_NONCE_BYTES)
        text = seal.text.encode()
        padded = text + bytes(BLOCK_BYTES - len(text) % BLOCK_BYTES)
        content = _HEAD.pack(seal.sender, seal.number, seal.timestamp, seal.unix_time) + padded
        return PREFIX + base64.b64encode(nonce + self._aes.encrypt(nonce, content, PREFIX.encode())).decode()

    def open(self, marker: str) -> Seal | None:
        """None unless it was sealed with this key, and has not been altered."""
        if not marker.startswith(PREFIX):
            return None
        try:
            sealed = base64.b64decode(marker.removeprefix(PREFIX), validate=True)
            content = self._aes.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], PREFIX.encode())
            sender, number, timestamp, unix_time = _HEAD.unpack_from(content)
            return Seal(sender, number, timestamp, unix_time, content[_HEAD.size :].rstrip(b"\0").decode())
        except (ValueError, struct.error, self._invalid):
            return None


class Sealer:
    """Make one for each run of a stimulus program, and send all that it seals, in order."""

    def __init__(self, key: bytes) -> None:
        self._cipher = Cipher(key)
        self._sender = secrets.token_bytes(SENDER_BYTES)
        self._numbers = itertools.count()

    def seal(self, text: str, timestamp: float) -> str:
        """The string to send at once as a marker, with this same timestamp."""
        return self._cipher.close(Seal(self._sender, next(self._numbers), float(timestamp), time.time(), str(text)))


def read_key(path: str | PathLike[str]) -> bytes:
    """From a file that `streamguard key` wrote."""
    try:
        key = bytes.fromhex(Path(path).read_text("utf-8-sig"))
    except ValueError:
        key = b""  # The library's message could quote the key.
    if len(key) != KEY_BYTES:
        raise StreamGuardError(f"{path} is not a key file, which holds {2 * KEY_BYTES} hexadecimal digits")
    return key
