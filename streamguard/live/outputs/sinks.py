"""Optional destinations of decisions. None of them can hold up the next decision."""

import io
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import pylsl

from streamguard.config.files import privately
from streamguard.live.outputs.outbox import Issued
from streamguard_client.decision import Mode

Item = TypeVar("Item")


class Background(Generic[Item]):
    """Slow work in a thread of its own. What does not fit its queue is dropped."""

    def __init__(self, work: Callable[[Item], None], most: int) -> None:
        self._queue: queue.Queue[Item | None] = queue.Queue(most)
        self._work = work
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def put(self, item: Item) -> None:
        with suppress(queue.Full):
            self._queue.put_nowait(item)

    def close(self) -> None:
        with suppress(queue.Full):
            self._queue.put(None, timeout=1)
        self._thread.join(2)

    def _run(self) -> None:
        while (item := self._queue.get()) is not None:
            self._work(item)


class RejectStore:
    """Keeps the newest rejected epochs as .npz files that only their owner can read."""

    def __init__(self, folder: Path, most: int, channels: tuple[str, ...], rate_hz: float) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._most, self._channels, self._rate_hz = folder, most, channels, rate_hz
        self._kept = deque(sorted(folder.glob("rejected-*.npz"), key=lambda path: path.stat().st_mtime))
        self._writer = Background(self._write, 16)
        self.close = self._writer.close
        self.problem: str | None = None

    def offer(self, issued: Issued) -> None:
        if issued.window and issued.decision.reason not in ("ok", "warming_up"):
            self._writer.put(issued)

    def _write(self, issued: Issued) -> None:
        assert issued.window is not None
        content = io.BytesIO()
        np.savez(
            content, epoch=issued.window.epoch, channels=self._channels, rate_hz=self._rate_hz, decision=issued.json
        )
        path = self._folder / f"rejected-{issued.decision.run}-{issued.decision.seq:08d}.npz"
        try:
            while len(self._kept) >= self._most:
                self._kept.popleft().unlink(missing_ok=True)
            self._kept.append(path)
            with open(path, "wb", opener=privately) as file:
                file.write(content.getvalue())
            self.problem = None
        except OSError as error:
            self.problem = f"cannot save a rejected epoch in {self._folder}: {error.strerror}"


class MarkerOutlet:
    """Each decision's JSON as an LSL marker, so that a recorder stores it beside the EEG."""

    def __init__(self, guard_id: str, mode: Mode) -> None:
        name = f"streamguard-{guard_id}-{'decisions' if mode == 'enforce' else 'shadow'}"
        self._outlet = pylsl.StreamOutlet(pylsl.StreamInfo(name, "Markers", 1, 0, pylsl.cf_string, name))

    def send(self, issued: Issued) -> None:
        self._outlet.push_sample([issued.json])
