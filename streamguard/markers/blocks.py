"""What coded lights show in one block."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.config.settings import ModelSettings
from streamguard.recordings.markers import bits_of

LEAST_BLOCKS = 12
_TOLERANCE = 0.05


def signs_of(marker: str, lights: Sequence[str], n_symbols: int) -> Array:
    """(lights, symbols): 1 for a bit of 1, -1 for a 0, and 0 where the block does not say."""
    block = bits_of(marker)
    digits = "".join(block.get(light, "")[:n_symbols].ljust(n_symbols) for light in lights)
    codes = np.frombuffer(digits.encode(), np.uint8).reshape(len(lights), n_symbols)
    return np.asarray(1.0 * (codes == ord("1")) - (codes == ord("0")))


def pace_problem(times: Sequence[float], last_marker: str, model: ModelSettings) -> str | None:
    """How blocks at these times differ from what the decoder expects. A pause or a dropped frame is no difference."""
    n_symbols = max(map(len, bits_of(last_marker).values()), default=model.symbols)
    if n_symbols != model.symbols:
        return f"a block has {n_symbols} bits for each light, but model.symbols is {model.symbols}"
    expected_s = model.symbols / model.symbol_hz
    if len(times) < LEAST_BLOCKS:
        return None
    # Dropped frames only lengthen a block, so the shorter ones show the display's own pace.
    found_s = float(np.quantile(np.diff(times), 0.25))
    if abs(found_s / expected_s - 1) <= _TOLERANCE:
        return None
    return (
        f"blocks come every {found_s:.3g} s, but model.symbols and model.symbol_hz give {expected_s:.3g} s; "
        "check the display's refresh rate"
    )
