"""A commented config for coded lights, drafted from the blocks in recordings."""

import math
from collections.abc import Sequence

import numpy as np

from streamguard.config import StreamGuardError
from streamguard.fitting.toml_text import as_toml
from streamguard.recordings import Recording
from streamguard.recordings.markers import bits_of

_RESPONSE_S = 0.3
_RATE_HZ = 120.0


def light_lines(recordings: Sequence[Recording], channels: Sequence[str]) -> list[str]:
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
    return [
        "[signal]",
        "# CHECK: the channels. Those over the back of the head matter most.",
        f"channels = {as_toml(channels)}",
        f"rate_hz = {rate_hz:g}",
        f"band_hz = [3, {min(45, round(0.4 * rate_hz, 1)):g}]",
        "filter_order = 2",
        "settle_s = 0.3",
        "",
        "[epochs]",
        'classes = ["0", "1"]  # the bits',
        f"cue_gap_s = {block_s / 3:.3g}",
        f"length_s = {block_s + _RESPONSE_S:.3g}  # a block, and the response to its last symbol",
        "",
        "[model]",
        'architecture = "symbols"',
        "# CHECK: how many symbols each light shows in a second, and how many a marker holds.",
        f"symbol_hz = {symbols / block_s:.3g}",
        f"symbols = {symbols}",
        "",
        "# The bound needs no check of the signal, and each reject costs time.",
        "[quality]",
        "max_ratio = 100",
        "max_peak = 150",
        "check_head = false",
        "",
        "[policy]",
        "# CHECK: how often a selection may end in a wrong command. For self-paced control, set false_per_hour.",
        "risk = 0.01",
        "warmup_s = 0",
        "",
        "[detectors]",
        "weights = { margin = 1 }  # rejects nothing; subspace would report attacks, and stop at a noisy electrode",
        "",
        "[commands]",
        "secret = true  # your program must draw its bits at random: docs/stimulus.md",
        "# CHECK: the lights that are commands.",
        f"items = {as_toml(list(lights))}",
        '# CHECK: where they are on the screen, row by row; "" is an empty place. This is only a guess. The rate holds',
        "# against any signal only if no two commands touch, by side or corner.",
        "layout = [",
        *(f"    {as_toml(row)}," for row in _rows(list(lights))),
        "]",
        f"# CHECK: the markers that begin a selection. The recording also has {as_toml(others[:20])}.",
        f"start_markers = {as_toml(starts)}",
    ]


def _rows(lights: list[str]) -> list[list[str]]:
    """As square as can be, and with no gaps, which promises least."""
    width = math.ceil(math.sqrt(len(lights)))
    return [lights[first : first + width] for first in range(0, len(lights), width)]
