"""Runs `streamguard keyboard` before a simulated display and a simulated user: python simulated_user.py PLAN ARGUMENTS

The user sees only the window's pixels and labels, and their EEG goes out on a real LSL stream. PLAN is JSON.
"""

import bisect
import json
import math
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pygame
import pylsl

from rig import outlet
from streamguard.cli.main import main
from streamguard.keyboard.screen import Screen
from streamguard.live.lsl.lsl_config import configure_lsl
from streamguard.recordings.synthetic import coded

SFREQ = 240
PLAN = json.loads(sys.argv.pop(1))
GIVES_UP_AT = time.monotonic() + 120
seen_at, seen, flashed, pictures = [0.0], [0.0], [], []


def amplifier():
    """Background EEG, and a wave 0.1 s after each change of the watched light."""
    background = coded(7, PLAN["session"], 200)
    stream, origin = outlet(PLAN["stream"], [*background.channels, "Counter"], SFREQ), pylsl.local_clock()
    lags = np.arange(SFREQ // 4) / SFREQ
    wave = np.exp(-(((lags - 0.1) / 0.02) ** 2)) * np.sin(2 * np.pi * 28 * (lags - 0.1))
    gains, light = np.array([0, 0.1, 0.6, 0.6, 1, 0.7, 0.6, 0.1]), np.zeros(len(background.samples) + len(wave))
    for first in range(0, len(background.samples) - 6, 6):
        times = origin + np.arange(first, first + 6) / SFREQ
        time.sleep(max(times[-1] + 0.005 - pylsl.local_clock(), 0))
        for row, at in enumerate(times - PLAN.get("lag_s", 0), first):
            light[row : row + len(wave)] += 3 * seen[bisect.bisect(seen_at, at) - 1] * wave
        samples = background.samples[first : first + 6] + light[first : first + 6, None] * gains
        stream.push_chunk(np.column_stack([samples, np.zeros(6)]).astype(np.float32), times[-1])


class User:
    def __init__(self, keys):
        self.keys, self.labels = list(keys), None

    def watches(self, picture):
        """Once a key is typed, the groups come back."""
        has_groups = any(len(keys) > 1 for keys in picture.labels.values())
        if self.labels and picture.labels != self.labels and has_groups and self.keys:
            self.keys.pop(0)
        self.labels = picture.labels
        if picture.hint.startswith("Paused") or time.monotonic() > GIVES_UP_AT:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))
        wanted = self.keys[0] if self.keys else "+"
        places = {key: light for light, keys in picture.labels.items() for key in keys}
        return places.get(wanted, places.get("back"))


def flip_at_the_next_refresh(flip=pygame.display.flip):
    if PLAN["hz"] == 60:  # Xvfb draws in software, and cannot keep up with more.
        flip()
    now = pylsl.local_clock()
    time.sleep(math.ceil(now * PLAN["hz"]) / PLAN["hz"] - now)


def show_and_look(screen, bright=(), show=Screen.show, user=User(PLAN.get("keys", ()))):  # noqa: B008
    shown_at, surface = show(screen, bright), pygame.display.get_surface()
    lit = [light for light, place in screen.lights.items() if surface.get_at(place.move(2, 2).topleft).r > 200]
    seen.append(float(user.watches(screen.picture) in lit))
    seen_at.append(shown_at)
    if isinstance(bright, set):
        flashed.append(lit)
    if screen.picture.leading and screen.picture.text and not pictures:
        pictures.append(surface.copy())
    return shown_at


if __name__ == "__main__":
    configure_lsl(network=False)
    pygame.display.flip, Screen.show = flip_at_the_next_refresh, show_and_look
    threading.Thread(target=amplifier, daemon=True).start()
    try:
        main()
    finally:
        Path("frames.json").write_text(json.dumps(flashed))
        for picture in pictures:
            pygame.image.save(picture, "typing.png")
