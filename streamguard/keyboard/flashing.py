"""One selection of coded lights on the screen, with the markers that tell of it."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from streamguard.config import Config
from streamguard.keyboard.screen import Screen
from streamguard_client.stimulus import block_marker, draw_block

PAUSE_S = 1.5
"""Between selections, for the user to find the next light."""

Send = Callable[[str, float], None]
"""Takes a marker and its LSL time."""


def flash(screen: Screen, config: Config, send: Send, duration_s: float, opening: Sequence[str] = ()) -> Iterator[None]:
    """Shows secret blocks, and yields after each. `opening` markers go with the start marker."""
    model = config.model
    for number in range(int(duration_s * model.symbol_hz / model.symbols)):
        block = draw_block(screen.lights, model.symbols)
        markers = [*(() if number else (config.commands.start_markers[0], *opening)), block_marker(block)]
        # A 1 is bright and then dark, and a 0 is the reverse.
        for symbol, bright_bit, _ in product(range(model.symbols), "10", range(screen.frames_for_half)):
            shown_at = screen.show({light for light, bits in block.items() if bits[symbol] == bright_bit})
            while markers:
                send(markers.pop(0), shown_at)
        yield
