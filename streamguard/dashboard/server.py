"""The dashboard's server. Browsers poll it, so a slow one holds nothing but its own connection."""

import json
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from importlib import resources
from typing import Any

import numpy as np
from aiohttp import web

from streamguard.config import StreamGuardError
from streamguard.live.engine import Issued
from streamguard.live.metrics import Metrics
from streamguard.live.service import Service
from streamguard.recordings import Array

_HOST = "127.0.0.1"
_MOST_DECISIONS = 200
_MOST_CHANNELS = 32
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


class _Views:
    def __init__(self, service: Service) -> None:
        self._service, self._metrics = service, Metrics()
        self._recent: OrderedDict[int, tuple[str, dict[str, Any] | None]] = OrderedDict()
        """Each decision's JSON, and a thinned copy of its epoch."""

    def observe(self, issued: Issued) -> None:
        self._metrics.observe(issued)
        window, kept = issued.window, None
        if window:
            shown = window.epoch[:_MOST_CHANNELS, :: -(-window.epoch.shape[1] // (2 * _MOST_POINTS))]
            kept = {"signal": shown.copy(), "rms": window.levels.rms}
        self._recent[issued.decision.seq] = issued.json, kept
        if len(self._recent) > _MOST_DECISIONS:
            self._recent.popitem(last=False)

    async def file(self, request: web.Request) -> web.Response:
        name, kind = _FILES[request.path]
        return web.Response(
            body=(resources.files(__package__) / "static" / name).read_bytes(), content_type=kind, charset="utf-8"
        )

    async def state(self, request: web.Request) -> web.Response:
        service, config = self._service, self._service.bundle.config
        service.engine.traces_wanted_until = time.monotonic() + 2
        after = request.query.get("after", "")
        is_following = request.query.get("run") == service.status().run and after.isdecimal() and len(after) < 18
        fresh = [text for seq, (text, _) in self._recent.items() if not is_following or seq > int(after)]
        traces = service.engine.snapshot.traces
        state = {
            "status": service.status().to_dict(),
            "name": config.name,
            "synthetic": service.bundle.provenance.synthetic,
            "channels": config.signal.channels,
            "budget": config.policy.false_reject_budget,
            "limits": self._limits,
            "max_ratio": config.quality.max_ratio,
            "skipped": service.bundle.skipped,
            "traces": _integers(traces[:: -(-len(traces) // _MOST_POINTS), :_MOST_CHANNELS].T)
            if traces is not None
            else None,
            "rms": _integers(traces[len(traces) // 2 :].std(axis=0), 100) if traces is not None else None,
        }
        text = json.dumps(state)[:-1] + f', "decisions": [{",".join(fresh)}]}}'
        return web.Response(text=text, content_type="application/json")

    @cached_property
    def _limits(self) -> dict[str, float]:
        """About the p-value at which each detector alone rejects."""
        fusion = self._service.bundle.fusion
        threshold = fusion.threshold(self._service.bundle.config.policy.false_reject_budget)
        limits: dict[str, float] = {}
        for tail in fusion.tails:
            limits[tail.detector] = limits.get(tail.detector, 0.0) + float(np.exp(tail.log_share - threshold))
        return limits

    async def epoch(self, request: web.Request) -> web.Response:
        _, kept = self._recent.get(int(request.match_info["seq"]), ("", None))
        if kept is None:
            raise web.HTTPNotFound(text="that epoch had no samples, or is no longer held")
        centred = kept["signal"] - kept["signal"].mean(axis=1, keepdims=True)
        scale = kept["rms"][: len(centred), None] / np.maximum(centred.std(axis=1, keepdims=True), 1e-30)
        return web.json_response({"traces": _integers(centred * scale)})

    async def metrics(self, request: web.Request) -> web.Response:
        return web.Response(
            body=self._metrics.render(self._service.status()),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )

    async def health(self, request: web.Request) -> web.Response:
        status = self._service.status()
        is_well = status.state in ("running", "warming_up") and not {"broker", "log", "scoring"} & set(status.problems)
        return web.json_response(status.to_dict(), status=200 if is_well else 503)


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
    finally:
        await runner.cleanup()
