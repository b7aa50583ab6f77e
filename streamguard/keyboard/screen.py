"""The window. It knows frames and pixels, and nothing of markers or guards."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pygame
import pylsl

from streamguard.config import StreamGuardError
from streamguard.config.layout import Place
from streamguard_client.decision import Leading

WARNING = """WARNING: these lights flash, which can cause seizures in people with photosensitive epilepsy.
Do not use it, or let anyone watch it, who has had a seizure or has epilepsy in the family.
Stop at once (Escape) on any dizziness, twitching or disturbed sight."""

_CELL, _GAP, _HEADER = 120, 12, 150
_TIMED_FRAMES = 90
_TOLERANCE = 0.015
_FASTEST_HZ = 500.0


@dataclass(frozen=True)
class Picture:
    """All that is on the screen but the flashing."""

    text: str = ""
    hint: str = ""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    leading: Leading | None = None
    """A bar under that light shows how near it is to being chosen."""
    is_trouble: bool = False


def frames_for_half_symbol(refresh_hz: float, symbol_hz: float) -> int:
    """A symbol is a bright half and a dark one, and each must be a whole number of frames."""
    if refresh_hz > _FASTEST_HZ:
        raise StreamGuardError(
            "this display does not wait for its refresh, so the lights cannot be timed; turn on vsync"
        )
    frames = refresh_hz / (2 * symbol_hz)
    if abs(frames / max(round(frames), 1) - 1) > _TOLERANCE:
        raise StreamGuardError(
            f"this display refreshes at {refresh_hz:.0f} Hz, which cannot show {symbol_hz:g} symbols a second evenly; "
            f"set it to {2 * symbol_hz:g} Hz or a multiple of that"
        )
    return round(frames)


class Screen:
    def __init__(self, places: Mapping[str, Place], symbol_hz: float) -> None:
        """`places` are each light's row and column. It times the display, and refuses one that does not suit."""
        pygame.display.init()
        pygame.font.init()
        self.lights = {
            light: pygame.Rect(column * _CELL, _HEADER + row * _CELL, _CELL, _CELL).inflate(-_GAP, -_GAP)
            for light, (row, column) in places.items()
        }
        size = (
            max(one.right for one in self.lights.values()) + _GAP,
            max(one.bottom for one in self.lights.values()) + _GAP,
        )
        self._surface = pygame.display.set_mode(size, pygame.SCALED | pygame.RESIZABLE, vsync=1)
        pygame.display.set_caption("StreamGuard keyboard")
        self._large, self._small = pygame.font.Font(None, 60), pygame.font.Font(None, 30)
        self._rendered = lru_cache(256)(self._render)
        self.picture = Picture()
        self._drawn: Picture | None = None
        self.is_pause_pressed = False
        self.n_dropped = 0
        self._frame_s = self._shown_at = math.inf
        self._frame_s = float(np.median(np.diff([self.show() for _ in range(_TIMED_FRAMES)])))
        self.frames_for_half = frames_for_half_symbol(1 / self._frame_s, symbol_hz)

    def show(self, bright: Collection[str] = ()) -> float:
        """Draws one frame, and returns the LSL time at which it appeared. Escape raises KeyboardInterrupt."""
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_ESCAPE:
                raise KeyboardInterrupt
            self.is_pause_pressed ^= key == pygame.K_SPACE
        if self.picture != self._drawn:
            self._draw_surroundings()
        for light, place in self.lights.items():
            self._surface.fill("white" if light in bright else "black", place)
            label = self._rendered(tuple(self.picture.labels.get(light, ())))
            self._surface.blit(label, label.get_rect(center=place.center))
        pygame.display.flip()
        now: float = pylsl.local_clock()
        if now > self._shown_at:
            self.n_dropped += max(round((now - self._shown_at) / self._frame_s) - 1, 0)
        self._shown_at = now
        return now

    def wait(self, duration_s: float) -> None:
        for _ in range(round(duration_s / self._frame_s)):
            self.show()

    def _draw_surroundings(self) -> None:
        self._drawn = picture = self.picture
        self._surface.fill("gray30")
        text = self._large.render(f"{picture.text[-80:]}_", True, "white")
        self._surface.blit(text, (min(_GAP, self._surface.get_width() - _GAP - text.get_width()), _GAP))
        colour = "salmon" if picture.is_trouble else "gray85"
        hint = self._small.render(picture.hint, True, colour, wraplength=self._surface.get_width() - 2 * _GAP)
        self._surface.blit(hint, (_GAP, _HEADER // 2))
        if picture.leading and (place := self.lights.get(picture.leading.label)):
            self._surface.fill(
                "springgreen", (place.left, place.bottom + 2, place.width * picture.leading.nearness, _GAP - 4)
            )

    def _render(self, keys: tuple[str, ...]) -> pygame.Surface:
        """In a grey that shows on black and on white."""
        if len(keys) == 1 and len(keys[0]) == 1:
            return self._large.render(keys[0], True, "gray50")
        in_a_row = 3 if all(len(key) == 1 for key in keys) else 1
        rows = [" ".join(keys[first : first + in_a_row]) for first in range(0, len(keys), in_a_row)]
        return self._small.render("\n".join(rows), True, "gray50")
