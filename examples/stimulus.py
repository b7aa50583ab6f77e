"""Coded lights for the preset `cvep`: python examples/stimulus.py KEY_FILE [--copy TEXT]

It needs a 60 Hz display, and `pip install "streamguard-client[seal]" pygame-ce pylsl`. With --copy it names each
light to look at, which makes a recording for `fit`. Escape ends it.
"""

import argparse
import asyncio
import itertools
import threading

import pygame
import pylsl

from streamguard_client import Command, Sealer, block_marker, commands, draw_block, read_key

WARNING = """WARNING: these lights flash, which can cause seizures in people with photosensitive epilepsy.
Do not use it, or let anyone watch it, who has had a seizure or has epilepsy in the family.
Stop at once (Escape) on any dizziness, twitching or disturbed sight."""
ON_THIS_MACHINE = """[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
Interfaces = {127.0.0.1}
AddressesOverride = {127.0.0.1}
TTLOverride = 0
"""
LIGHTS = "ABCDEFGHIJKLMNOPQRST"
FRAME_S = 1 / 60
CELL, COLUMNS = 160, 5
BLOCKS_FOR_A_LETTER, PAUSE_FRAMES = 34, 60


def place(light):
    row, column = divmod(LIGHTS.index(light), COLUMNS)
    return pygame.Rect(column * CELL, (row + 1) * CELL, CELL, CELL).inflate(-40, -40)


class Screen:
    def __init__(self):
        pygame.display.init()
        pygame.font.init()
        self.surface = pygame.display.set_mode((COLUMNS * CELL, 5 * CELL), pygame.SCALED, vsync=1)
        self.font = pygame.font.Font(None, 56)
        self.spelt = ""
        self.dropped = 0
        self.shown_at = None

    def show(self, bright=(), hint=""):
        """Draws one frame, waits for the display, and returns the time at which it appeared."""
        if any(
            event.type == pygame.QUIT or getattr(event, "key", 0) == pygame.K_ESCAPE for event in pygame.event.get()
        ):
            raise KeyboardInterrupt
        self.surface.fill("gray30")
        self.surface.blit(self.font.render(f"{self.spelt[-20:]}_   {hint}", True, "white"), (20, 50))
        for light in LIGHTS:
            self.surface.fill("white" if light in bright else "black", place(light))
            self.surface.blit(self.font.render(light, True, "gray50"), place(light).move(45, 40))
        pygame.display.flip()
        now = pylsl.local_clock()
        if self.shown_at and (late := round((now - self.shown_at) / FRAME_S) - 1) > 0:
            self.dropped += late
            print(f"Dropped {late} frame(s), {self.dropped} in all. That slows commands, and makes none wrong.")
        self.shown_at = now
        return now


def select(screen, send, wanted, n_blocks):
    """One selection, which ends as soon as the guard gives its letter."""
    for _ in range(PAUSE_FRAMES):
        screen.show(hint=f"look at {wanted}" if wanted else "")
    before = screen.spelt
    for number in range(n_blocks):
        block = draw_block(LIGHTS)
        # A 1 is a bright frame and then a dark one, and a 0 is the reverse.
        for symbol, bright_bit in itertools.product(range(9), "10"):
            now = screen.show([light for light, bits in block.items() if bits[symbol] == bright_bit])
            if (symbol, bright_bit) == (0, "1"):
                for text in [] if number else ["start", *wanted]:
                    send(text, now)
                send(block_marker(block), now)
        if screen.spelt != before and not wanted:
            return


async def listen(screen, url, guard_id):
    async for event in commands(url, guard_id):
        if isinstance(event, Command):
            screen.spelt += event.label


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("key")
    parser.add_argument("--copy", help="letters from A to T to look at in turn")
    parser.add_argument("--blocks", type=int, default=BLOCKS_FOR_A_LETTER, help="the most blocks for one letter")
    parser.add_argument("--name", default="EEG-markers", help="of the LSL marker stream")
    parser.add_argument("--mqtt", default="mqtt://127.0.0.1:1883")
    parser.add_argument("--id", default="default")
    parser.add_argument("--network", action="store_true", help="let LSL reach other machines")
    options = parser.parse_args()
    if not options.network:
        pylsl.set_config_content(ON_THIS_MACHINE)
    if set(options.copy or "") - set(LIGHTS):
        parser.error(f"--copy takes only the letters {LIGHTS}")
    sealer = Sealer(read_key(options.key))
    outlet = pylsl.StreamOutlet(pylsl.StreamInfo(options.name, "Markers", 1, 0, "string", options.name))
    print(WARNING, flush=True)
    if input("Type yes to start the lights: ").strip().lower() != "yes":
        return

    def send(text, now):
        outlet.push_sample([sealer.seal(text, now)], now)

    screen = Screen()
    threading.Thread(target=asyncio.run, args=(listen(screen, options.mqtt, options.id),), daemon=True).start()
    try:
        for wanted in options.copy or itertools.repeat(""):
            select(screen, send, wanted, options.blocks)
        for _ in range(PAUSE_FRAMES):
            screen.show(hint="done")
    except KeyboardInterrupt:
        pass
    print(f"Spelt {screen.spelt!r}; dropped {screen.dropped} frames.")


if __name__ == "__main__":
    main()
