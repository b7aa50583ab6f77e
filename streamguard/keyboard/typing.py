"""Typing: the lights flash, the guard's commands choose among them, and the screen says how things stand."""

import asyncio
import queue
import threading
from collections.abc import Callable

import pylsl

from streamguard.causes import Cause
from streamguard.config import Config
from streamguard.keyboard.flashing import PAUSE_S, flash
from streamguard.keyboard.screen import Picture, Screen
from streamguard.keyboard.typist import Typist
from streamguard.rules.verdict import is_waiting
from streamguard_client import Command, Feedback, Promise, Sealer, Stop, commands
from streamguard_client.decision import Decision, Leading

_HINT = "Look at a light until it is chosen. The space bar pauses, and Escape ends."
_PAUSED = "Paused. Press the space bar to go on."


class Session:
    def __init__(self, screen: Screen, config: Config, typist: Typist, keep: Callable[[str], None]) -> None:
        """`keep` is given the text after each choice."""
        self._screen, self._config, self._typist, self._keep = screen, config, typist, keep
        self._events: queue.SimpleQueue[Command | Stop | Feedback | Exception] = queue.SimpleQueue()
        self._trouble: str | None = "Waiting for the guard."
        self._leading: Leading | None = None

    def listen(self, url: str, guard_id: str) -> None:
        """To a guard that promises what the layout allows, and to no other."""
        demand = Promise(secret=True, any_signal=self._config.commands.are_apart)

        async def listen() -> None:
            try:
                async for event in commands(url, guard_id, feedback=True, demand=demand):
                    self._events.put(event)
            except Exception as error:
                self._events.put(error)

        threading.Thread(target=asyncio.run, args=(listen(),), daemon=True).start()

    def run(self, markers: str, key: bytes, check_guard: Callable[[], None]) -> None:
        """Until Escape. The markers go out sealed, on an LSL stream of that name."""
        sealer, outlet = Sealer(key), pylsl.StreamOutlet(pylsl.StreamInfo(markers, "Markers", 1, 0, "string", markers))

        def send(text: str, shown_at: float) -> None:
            outlet.push_sample([sealer.seal(text, shown_at)], shown_at)

        while True:
            check_guard()
            self._rest()
            if outlet.have_consumers():
                for _ in flash(self._screen, self._config, send, self._config.commands.secret_limit_s):
                    if self._catch_up() or self._typist.is_paused:
                        break

    def _rest(self) -> None:
        """The last block's command may come only now. The user then gets the whole pause to read the new labels."""
        rested_s, step_s = 0.0, 0.1
        while rested_s < PAUSE_S or self._typist.is_paused:
            self._screen.wait(step_s)
            rested_s = 0.0 if self._catch_up() or self._typist.is_paused else rested_s + step_s
            self._leading = None

    def _catch_up(self) -> bool:
        """Takes in what has happened, and tells whether a light was chosen."""
        typist, is_chosen = self._typist, False
        if self._screen.is_pause_pressed:
            self._screen.is_pause_pressed = False
            typist.is_paused = not typist.is_paused
        for event in [self._events.get() for _ in range(self._events.qsize())]:
            if isinstance(event, Exception):
                raise event
            if isinstance(event, Stop):
                self._trouble, self._leading = f"Stopped: {event.reason}.", None
                continue
            self._trouble, self._leading = _trouble_in(event.decision), event.decision.leading
            if isinstance(event, Command) and not typist.is_paused:
                typist.choose(event.label)
                self._keep(typist.text)
                is_chosen = True
        hint = _PAUSED if typist.is_paused else self._trouble or _HINT
        self._screen.picture = Picture(
            typist.text, hint, typist.offered, self._leading, is_trouble=hint == self._trouble
        )
        return is_chosen


def _trouble_in(decision: Decision) -> str | None:
    if decision.cause == Cause.NO_RESPONSE:
        return "No response is seen. Is the user looking at a light, and is the cap on?"
    return None if decision.accepted or is_waiting(decision) else f"Rejected: {decision.detail}."
