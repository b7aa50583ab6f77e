"""The dashboard's server. Browsers poll it, so a slow one holds nothing but its own connection."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from importlib import resources

from aiohttp import web

from streamguard.config import StreamGuardError
from streamguard.dashboard.monitor import Monitor
from streamguard.dashboard.story import Story
from streamguard.dashboard.views import Views

_HOST = "127.0.0.1"
_FAREWELL_S = 5.0
_LINGER_S = 1.0
_FILES = {
    "/": ("index.html", "text/html"),
    "/style.css": ("style.css", "text/css"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("app", "dom", "commands", "decisions", "drawing")},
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


async def _file(request: web.Request) -> web.Response:
    name, kind = _FILES[request.path]
    content = (resources.files(__package__) / "static" / name).read_bytes()
    return web.Response(body=content, content_type=kind, charset="utf-8")


@asynccontextmanager
async def dashboard(monitor: Monitor, port: int, story: Story | None = None) -> AsyncIterator[str]:
    """Serves a running service on loopback, and gives the page's URL. Port 0 picks a free one.

    Leave it after the service has stopped, so that an open page gets the last decisions.
    """
    views, service = Views(monitor, story), monitor.service
    app = web.Application(middlewares=[_only_this_machine])
    app.add_routes(
        [
            *(web.get(path, _file) for path in _FILES),
            web.get("/state", views.state),
            web.get("/epochs", views.last_epochs),
            web.get(r"/epochs/{seq:\d{1,18}}", views.epoch),
            web.get("/metrics", views.metrics),
            web.get("/healthz", views.health),
        ]
    )
    service.listeners.append(views.observe)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _HOST, port).start()
        except OSError as error:
            raise StreamGuardError(f"the dashboard cannot listen on {_HOST}:{port}; choose another --port") from error
        yield f"http://{_HOST}:{runner.addresses[0][1]}/"
        if service.ended:
            await _say_farewell(views)
    finally:
        await runner.cleanup()


async def _say_farewell(views: Views) -> None:
    """An open page gets the time to hear that this is no crash, and to fetch the last epochs."""
    views.is_final = True
    if time.monotonic() - views.polled < _FAREWELL_S:
        with suppress(TimeoutError):
            await asyncio.wait_for(views.handed_over.wait(), _FAREWELL_S)
        await asyncio.sleep(_LINGER_S)  # There may be a second page.
