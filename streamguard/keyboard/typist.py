"""From the lights that a user chooses to text."""

import math
import string
from collections.abc import Sequence

from streamguard.config import StreamGuardError

SPACE, DELETE, PAUSE, BACK = "space", "del", "pause", "back"
KEYS = (*string.ascii_uppercase, *string.digits, SPACE, DELETE, PAUSE)
LEAST_LIGHTS = 7
"""Seven groups of six keys hold them all, and leave a light for going back."""

APART = [["A", "", "B", "", "C", "", "D"], [""] * 7, ["", "E", "", "F", "", "G", ""]]
DENSE = [list(KEYS[first : first + 8]) for first in range(0, len(KEYS), 8)]


class Typist:
    """With a light for each key, one choice types it. With fewer, the first choice opens a group of keys."""

    def __init__(self, lights: Sequence[str], text: str = "") -> None:
        if len(lights) < LEAST_LIGHTS:
            raise StreamGuardError(
                f"a keyboard needs {LEAST_LIGHTS} lights or more, and commands.items has {len(lights)}"
            )
        self._lights = lights
        size = math.ceil(len(KEYS) / len(lights))
        groups = [KEYS[first : first + size] for first in range(0, len(KEYS), size)]
        self._groups = dict(zip(lights, groups, strict=False))
        self.offered = self._groups
        """The keys on each light now."""
        self.text = text
        self.is_paused = False

    def choose(self, light: str) -> None:
        keys = self.offered.get(light, ())
        if len(keys) > 1:
            self.offered = {own: (key,) for own, key in zip(self._lights, keys, strict=False)}
            self.offered[self._lights[-1]] = (BACK,)
        elif keys:
            self.offered = self._groups
            self._press(keys[0])

    def _press(self, key: str) -> None:
        if key == PAUSE:
            self.is_paused = True
        elif key == DELETE:
            self.text = self.text[:-1]
        elif key != BACK:
            self.text += " " if key == SPACE else key
