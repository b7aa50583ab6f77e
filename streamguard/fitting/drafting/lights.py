"""A commented config for coded lights, drafted from the blocks in recordings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tomlkit

from streamguard.config import StreamGuardError
from streamguard.config.files import read_text
from streamguard.config.loading import presets
from streamguard.recordings import Recording
from streamguard.recordings.markers import bits_of

_RESPONSE_S = 0.3
_RATE_HZ = 120.0


def draft_lights(head: tomlkit.TOMLDocument, recordings: Sequence[Recording], channels: Sequence[str]) -> str:
    """The preset, with its comments, and with what the blocks show."""
    first = recordings[0]
    blocks = [event for event in first.events if bits_of(event.marker)]
    if len(blocks) < 2:
        raise StreamGuardError(
            f"{first.name} has no markers such as 'A=0110 B=1011', which give each light's next bits. "
            "If they are sealed, add --key"
        )
    lights = bits_of(blocks[0].marker)
    symbols = max(map(len, lights.values()))
    steps_s = np.diff([event.sample for event in blocks]) / first.sfreq
    block_s = float(steps_s[steps_s < 1.25 * np.median(steps_s)].mean())
    rate_hz = min(_RATE_HZ, *(one.sfreq for one in recordings))
    others = [text for text in first.event_counts() if text not in lights and not bits_of(text)]
    starts = [text for text in others if "start" in text.lower()]
    preset: Any = tomlkit.parse(read_text(presets()["cvep"]))
    preset["signal"].update(channels=channels, rate_hz=rate_hz, band_hz=[3, min(45, round(0.4 * rate_hz, 1))])
    preset["epochs"].update(cue_gap_s=_rounded(block_s / 3), length_s=_rounded(block_s + _RESPONSE_S))
    preset["model"].update(symbol_hz=_rounded(symbols / block_s), symbols=symbols)
    layout = tomlkit.item(_rows(list(lights))).multiline(True)
    preset["commands"].update(items=list(lights), layout=layout, start_markers=starts)
    for section, key, check in (
        ("signal", "channels", "those over the back of the head matter most"),
        ("model", "symbol_hz", "how many symbols each light shows in a second"),
        ("policy", "risk", "how often a selection may go wrong. For self-paced control, set false_per_hour"),
        ("commands", "items", "the lights that are commands"),
        ("commands", "layout", 'this is a guess at the rows of the screen; "" is an empty place'),
        ("commands", "start_markers", f"the markers that begin a selection. There are also {others[:20]!r}"),
    ):
        preset[section].item(key).comment(f"CHECK: {check}")
    head.update({name: table for name, table in preset.items() if name not in head})
    return head.as_string()


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _rows(lights: list[str]) -> list[list[str]]:
    """As square as can be, and with no gaps, which promises least."""
    width = math.ceil(math.sqrt(len(lights)))
    return [lights[first : first + width] for first in range(0, len(lights), width)]
