"""The dashboard's server. Browsers poll it, so a slow one holds nothing but its own connection."""

import asyncio
import json
import math
import time
from collections import Counter, OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib import resources
from typing import Any

import numpy as np
from aiohttp import web

from streamguard.arrays import Array
from streamguard.checking.causes import MOST_SCALE_CHANGE
from streamguard.config import StreamGuardError
from streamguard.dashboard.outlook import Outlook, Tally, outlook
from streamguard.live.engine import Issued
from streamguard.live.outputs.metrics import Metrics
from streamguard.live.service import Service
from streamguard_client.decision import needed_radius
from streamguard_client.status import Status

_HOST = "127.0.0.1"
_MOST_DECISIONS = 200
_MOST_CHANNELS = 22
_FAREWELL_S = 1.0
_MOST_POINTS = 320
_FILES = {
    "/": ("index.html", "text/html"),
    "/app.js": ("app.js", "text/javascript"),
    "/style.css": ("style.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@web.middleware
async def _only_this_machine(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site must not read EEG through the user's browser, directly or by rebinding its name to loopback."""
    host = request.headers.get("Host", "")
    name = host.rpartition(":")[0] if host.rpartition(":")[2].isdigit() else host
    if name not in (_HOST, "localhost", "[::1]"):
        raise web.HTTPForbidden(text="the dashboard answers only to 127.0.0.1 and localhost")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise web.HTTPForbidden(text="the dashboard answers only to its own page")
    response = await handler(request)
    response.headers.update(_HEADERS)
    return response


@dataclass(frozen=True)
class _Kept:
    text: str
    signal: Array | None
    """A thinned copy of the epoch, in robust SDs."""
    channel: str | None


class _Views:
    def __init__(self, service: Service) -> None:
        self._service, self._metrics, self._tally = service, Metrics(), Tally()
        self._recent: OrderedDict[int, _Kept] = OrderedDict()
        self.polled = -math.inf
        """When a page last asked."""

    def observe(self, issued: Issued) -> None:
        self._metrics.observe(issued)
        self._tally.observe(issued.decision)
        signal = None
        if window := issued.window:
            thinned = window.filtered[:, :: -(-window.filtered.shape[1] // _MOST_POINTS)]
            signal = (thinned / self._service.bundle.amplitude_uv[:, None]).astype(np.float32)
        self._recent[issued.decision.seq] = _Kept(issued.json, signal, issued.decision.channel)
        if len(self._recent) > _MOST_DECISIONS:
            self._recent.popitem(last=False)

    def _outlook(self, status: Status) -> Outlook:
        return outlook(status, self._tally, self._service.ended, self._service.is_held)

    def _shown(self, around: str | None) -> slice:
        """The page of channels that holds this one."""
        channels = self._service.bundle.config.signal.channels
        first = channels.index(around) // _MOST_CHANNELS * _MOST_CHANNELS if around in channels else 0
        return slice(first, first + _MOST_CHANNELS)

    async def file(self, request: web.Request) -> web.Response:
        name, kind = _FILES[request.path]
        return web.Response(
            body=(resources.files(__package__) / "static" / name).read_bytes(), content_type=kind, charset="utf-8"
        )

    async def state(self, request: web.Request) -> web.Response:
        service, status = self._service, self._service.status()
        channels, self.polled = service.bundle.config.signal.channels, time.monotonic()
        service.engine.traces_wanted_until = self.polled + 2
        after = request.query.get("after", "")
        is_following = request.query.get("run") == status.run and after.isdecimal() and len(after) < 18
        fresh = [kept.text for seq, kept in self._recent.items() if not is_following or seq > int(after)]
        traces, last = service.engine.snapshot.traces, next(reversed(self._recent.values()), None)
        blamed, ratios = last.channel if last else None, None
        if traces is not None:
            ratios = np.nan_to_num(traces[len(traces) // 2 :]).std(axis=0)
            oddness = np.abs(np.log(ratios.clip(1e-9)))
            blamed = blamed or (channels[oddness.argmax()] if oddness.max() > math.log(MOST_SCALE_CHANGE) else None)
        shown = self._shown(request.query.get("channel") or blamed)
        state = self._constants | {
            "status": status.to_dict(),
            "outlook": asdict(self._outlook(status)),
            "ended": bool(service.ended),
            "tally": {"recent": Counter(self._tally.recent), "overall": self._tally.overall},
            "blamed": blamed,
            "first": shown.start,
            "traces": None if traces is None else _integers(traces[:: -(-len(traces) // _MOST_POINTS), shown].T),
            "rms": None if ratios is None else _integers(ratios, 100),
        }
        text = json.dumps(state)[:-1] + f', "decisions": [{",".join(fresh)}]}}'
        return web.Response(text=text, content_type="application/json")

    @cached_property
    def _constants(self) -> dict[str, Any]:
        bundle, config = self._service.bundle, self._service.bundle.config
        check = bundle.provenance.last_check
        is_proven = bundle.witness and not config.commands.secret
        return {
            "name": config.name,
            "synthetic": bundle.provenance.synthetic,
            "channels": config.signal.channels,
            "budget": config.policy.false_reject_budget,
            "guarantee_uv": config.policy.guarantee * bundle.least_unit_uv if is_proven else None,
            "needed_uv": needed_radius(config.policy.guarantee) * bundle.least_unit_uv if is_proven else None,
            "check": check and {"verdict": check.verdict, "summary": check.summary},
            "has_rule": config.commands.has_rule,
            "phrases": {name: one.phrase for name, one in bundle.panel.detectors.items()},
            "max_ratio": config.quality.max_ratio,
            "skipped": bundle.skipped,
        }

    async def epoch(self, request: web.Request) -> web.Response:
        kept = self._recent.get(int(request.match_info["seq"]))
        if kept is None or kept.signal is None:
            raise web.HTTPNotFound(text="that epoch had no samples, or is no longer held")
        shown = self._shown(kept.channel)
        return web.json_response(
            {"traces": _integers(kept.signal[shown]), "first": shown.start, "blamed": kept.channel}
        )

    async def metrics(self, request: web.Request) -> web.Response:
        return web.Response(
            body=self._metrics.render(self._service.status()),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )

    async def health(self, request: web.Request) -> web.Response:
        status = self._service.status()
        seen = self._outlook(status)
        return web.json_response(status.to_dict() | {"headline": seen.headline}, status=200 if seen.is_well else 503)


def _integers(values: Array, factor: int = 20) -> Any:
    """Whole numbers are several times quicker to write as JSON."""
    return (np.nan_to_num(values).clip(-1000, 1000) * factor).round().astype(int).tolist()


@asynccontextmanager
async def dashboard(service: Service, port: int) -> AsyncIterator[str]:
    """Serves a running service on loopback, and gives the page's URL. Port 0 picks a free one."""
    views, app = _Views(service), web.Application(middlewares=[_only_this_machine])
    app.add_routes([web.get(path, views.file) for path in _FILES])
    app.add_routes(
        [
            web.get("/state", views.state),
            web.get(r"/epochs/{seq:\d{1,18}}", views.epoch),
            web.get("/metrics", views.metrics),
            web.get("/healthz", views.health),
        ]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _HOST, port).start()
        except OSError as error:
            raise StreamGuardError(f"the dashboard cannot listen on {_HOST}:{port}; choose another --port") from error
        service.listeners.append(views.observe)
        yield f"http://{_HOST}:{runner.addresses[0][1]}/"
        # An open page gets the time to hear that this is no crash, and to fetch the last epochs.
        if service.ended and time.monotonic() - views.polled < _FAREWELL_S:
            await asyncio.sleep(_FAREWELL_S)
    finally:
        await runner.cleanup()
