"""What coded lights show in one block."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.recordings.markers import bits_of


def signs_of(marker: str, lights: Sequence[str], n_symbols: int) -> Array:
    """(lights, symbols): 1 for a bit of 1, -1 for a 0, and 0 where the block does not say."""
    block = bits_of(marker)
    digits = "".join(block.get(light, "")[:n_symbols].ljust(n_symbols) for light in lights)
    codes = np.frombuffer(digits.encode(), np.uint8).reshape(len(lights), n_symbols)
    return np.asarray(1.0 * (codes == ord("1")) - (codes == ord("0")))
