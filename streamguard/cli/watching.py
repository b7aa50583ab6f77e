"""A live guard on the terminal, for `run` and `demo`."""

import asyncio
import signal
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any

from streamguard.cli.output import console, plain
from streamguard.dashboard.monitor import Monitor
from streamguard.dashboard.server import dashboard
from streamguard.dashboard.story import Story
from streamguard.evaluation.incidents import Stretch
from streamguard.guard.promise_text import guarantee_met_uv
from streamguard.live.outputs.outbox import Issued
from streamguard.live.outputs.sinks import Background
from streamguard.live.service import Service
from streamguard.rules.verdict import is_waiting
from streamguard_client import Decision, Status

_STYLES = {"attack": "red", "alarm": "bold red", "error": "bold red", "warming_up": "dim"}
_WATCH_S = 0.25
_REWORD_S = 10.0
"""A problem's text may hold a figure that changes at every look. It gets a new line no more often than this."""


@dataclass(frozen=True)
class _Shown:
    text: str
    at_s: float


class View:
    """Prints from a thread of its own: a terminal that nobody reads must not stop the guard."""

    def __init__(self) -> None:
        screen = console()

        def show(line: tuple[str, str | None]) -> None:
            with suppress(OSError, SystemExit):
                if screen.is_terminal:
                    screen.print(plain(line[0]), style=line[1])
                else:
                    print(plain(line[0]), flush=True)  # A tenth of the cost.

        self._printer = Background(show, 2000)
        self.close = self._printer.close
        self._shown: dict[str, _Shown] = {}
        self._last: Decision | None = None
        self._n_incidents = 0
        self._unfinished: list[Stretch] = []

    def say(self, text: str, style: str | None = None) -> None:
        self._printer.put((text, style))

    def decision(self, issued: Issued) -> None:
        one = issued.decision
        if is_waiting(one) and self._is_routine(one):
            return
        self._last = one
        if one.undelivered:
            self.say(
                f"{one.seq:>5}  accept  {one.command}  NOT DELIVERED: the broker did not pass it on in time", "red"
            )
            return
        if one.accepted:
            met_uv = guarantee_met_uv(one)
            proven = f"  (meets a guarantee of {met_uv:.2g} uV)" if met_uv else ""
            self.say(f"{one.seq:>5}  accept  {one.command}{proven}", "green")
            return
        building = f"  [{one.leading.label} {one.leading.nearness:.0%}]" if one.leading else ""
        if is_waiting(one):
            self.say(f"{one.seq:>5}  wait    {one.detail}{building}", "dim")
        else:
            self.say(f"{one.seq:>5}  reject  {one.reason}: {one.detail}{building}", _STYLES.get(one.reason, "yellow"))

    def _is_routine(self, one: Decision) -> bool:
        """While a command builds up, only a change in who leads, or by a fifth, is worth a line."""

        def gist(decision: Decision) -> object:
            return decision.cause, decision.leading and (decision.leading.label, int(5 * decision.leading.nearness))

        return self._last is not None and gist(one) == gist(self._last)

    def status(self, status: Status) -> None:
        """Say what has changed."""
        parts = {"status": f"{status.state}, {status.detail}", **status.problems}
        if status.alarm.raised:
            parts["alarm"] = "raised"
        now_s = time.monotonic()
        for part, text in parts.items():
            shown = self._shown.get(part)
            is_too_soon = shown and part in status.problems and now_s - shown.at_s < _REWORD_S
            if shown is None or (text != shown.text and not is_too_soon):
                self.say(f"[{part}] {text}", "cyan")
                self._shown[part] = _Shown(text, now_s)
        for part in [part for part in self._shown if part not in parts]:
            self.say(f"[{part}] cleared", "cyan")
            del self._shown[part]

    def incidents(self, monitor: Monitor, is_final: bool = False) -> None:
        """Each is told when it is found, and again with its whole account when it is over."""
        for one in monitor.incidents.found[self._n_incidents :]:
            self.say(f"[incident] {one.title}", "magenta")
            self._unfinished.append(one)
        self._n_incidents = len(monitor.incidents.found)
        for one in [one for one in self._unfinished if is_final or not monitor.incidents.is_open(one)]:
            start, end = (time.strftime("%H:%M:%S", time.localtime(at)) for at in (one.start, one.end))
            self.say(f"[incident] {start} to {end}: {one.title}. {one.account}", "magenta")
            self._unfinished.remove(one)


async def watch(
    service: Service,
    view: View,
    port: int | None,
    duration_s: float | None,
    started: Callable[[str | None], None] = lambda url: None,
    story: Story | None = None,
) -> None:
    """Run until the time is up, a signal comes or `service.finished` is set. `port` is the dashboard's."""
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(service.end))
    async with AsyncExitStack() as stack:
        monitor = Monitor(service)
        service.listeners += [view.decision, monitor.observe]
        guarding = await stack.enter_async_context(AsyncExitStack())
        await guarding.enter_async_context(service.running())
        view.say(f"Publishing on {service.endpoint}, topic {service.topics.decisions(service.options.mode)}")
        url = None
        if port is not None:
            url = await stack.enter_async_context(dashboard(monitor, port, story))
            view.say(f"Dashboard: {url}")
        started(url)
        end = time.monotonic() + (duration_s or float("inf"))
        while not service.finished.is_set() and time.monotonic() < end:
            status, _ = monitor.look()
            if not service.ended:
                view.status(status)
                view.incidents(monitor)
            with suppress(TimeoutError):
                await asyncio.wait_for(service.finished.wait(), _WATCH_S)
        if not service.finished.is_set():
            service.end()
        await guarding.aclose()
        view.incidents(monitor, is_final=True)


def run_loop(main: Coroutine[Any, Any, None]) -> None:
    # aiomqtt needs a selector loop, which is not the default on Windows.
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        runner.get_loop().set_exception_handler(_without_broker_noise)
        runner.run(main)


def _without_broker_noise(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A lost broker leaves stray errors in aiomqtt's futures. The status already reports the loss."""
    error = context.get("exception")
    if not isinstance(error, OSError) and type(error).__module__.split(".")[0] not in ("aiomqtt", "amqtt"):
        loop.default_exception_handler(context)
