"""aiomqtt needs a selector loop, and Windows' default loop is none. So it gets one of its own."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run(main: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
        return runner.run(main)


async def aside(work: Coroutine[Any, Any, None]) -> None:
    """Run on a thread of its own, from any loop, until this is cancelled."""
    started: Future[asyncio.Task[None]] = Future()
    ended: Future[None] = Future()

    async def main() -> None:
        started.set_result(task := asyncio.create_task(work))
        await asyncio.wait([task])
        ended.set_result(None)

    threading.Thread(target=run, args=(main(),), name="streamguard client", daemon=True).start()
    task = started.result()
    try:
        await asyncio.shield(asyncio.wrap_future(ended))
    finally:
        with suppress(RuntimeError):  # Its loop has closed if it ended by itself.
            task.get_loop().call_soon_threadsafe(task.cancel)
        await asyncio.shield(asyncio.wrap_future(ended))
