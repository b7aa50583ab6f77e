"""A secret stimulus, from the system's secure source. A seeded generator would let an attacker work it out."""

import secrets
from collections.abc import Iterable, Mapping
from typing import TypeVar

Flash = TypeVar("Flash")


def draw_round(flashes: Iterable[Flash]) -> list[Flash]:
    """Each flash once, in any order with equal chance. To redraw an unwanted order breaks the bound."""
    order = list(flashes)
    secrets.SystemRandom().shuffle(order)
    return order


def draw_block(lights: Iterable[str], symbols: int = 9) -> dict[str, str]:
    """Each light's next bits, as in `{"A": "100000100"}`."""
    return {light: f"{secrets.randbits(symbols):0{symbols}b}" for light in lights}


def block_marker(block: Mapping[str, str]) -> str:
    """The text to seal at the block's first frame."""
    return " ".join(f"{light}={bits}" for light, bits in block.items())
