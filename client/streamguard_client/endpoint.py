"""Where a broker is, and how to log in to it. Secrets come from the environment, never from the URL."""

import os
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import aiomqtt

from streamguard_client.errors import StreamGuardError

DEFAULT_URL = "mqtt://127.0.0.1:1883"
TIMEOUT_S = 2
_PREFIX = "STREAMGUARD_MQTT_"


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None
    client_id: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, url: str) -> "Endpoint":
        """The messages never quote the URL, in case it holds a password."""
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            raise StreamGuardError("the MQTT URL is malformed; write mqtt://HOST:PORT or mqtts://HOST:PORT") from None
        if parts.password is not None:
            raise StreamGuardError(
                f"the MQTT URL holds a password, which other users could see; put it in {_PREFIX}PASSWORD, "
                f"or in a file named by {_PREFIX}PASSWORD_FILE"
            )
        if parts.scheme not in ("mqtt", "mqtts") or not parts.hostname:
            raise StreamGuardError("the MQTT URL must be mqtt://HOST[:PORT] or mqtts://HOST[:PORT]")
        secure = parts.scheme == "mqtts"
        username = unquote(parts.username) if parts.username else _setting("USERNAME")
        password = _setting("PASSWORD")
        if file := _file("PASSWORD_FILE"):
            password = Path(file).read_text("utf-8-sig").rstrip("\r\n")
        if password and not username:
            raise StreamGuardError(f"an MQTT password needs a user: mqtt://USER@HOST, or {_PREFIX}USERNAME")
        return cls(parts.hostname, port or (8883 if secure else 1883), username, password, _tls() if secure else None)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    def client(self, **options: Any) -> aiomqtt.Client:
        """Make a new one for each connection: an old one would deliver the messages that it failed to send."""
        client = aiomqtt.Client(
            self.host,
            self.port,
            username=self.username,
            password=self.password,
            identifier=self.client_id,
            tls_context=self.tls,
            protocol=aiomqtt.ProtocolVersion.V311,
            timeout=TIMEOUT_S,
            keepalive=TIMEOUT_S,
            socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
            **options,
        )
        client._client.connect_timeout = TIMEOUT_S  # noqa: SLF001 (aiomqtt has no option for it)
        return client


def _setting(name: str) -> str | None:
    return os.environ.get(_PREFIX + name) or None


def _file(name: str) -> str | None:
    path = _setting(name)
    if path and not Path(path).is_file():
        raise StreamGuardError(f"{_PREFIX}{name} names a file that does not exist")
    return path


def _tls() -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=_file("CA"))
        if certificate := _file("CERT"):
            context.load_cert_chain(certificate, _file("KEY"), password="")
    except ssl.SSLError as error:
        raise StreamGuardError(f"cannot use {_PREFIX}CA, _CERT or _KEY; each must be plain PEM: {error}") from error
    return context
