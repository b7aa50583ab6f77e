"""LSL's clock against the Unix clock."""

import time

import pylsl

_READINGS = 5


def unix_origin() -> float:
    """The Unix time at which LSL's clock read zero.

    Another thread may run between reading the two clocks, for several samples' time. That can only raise the
    difference, so the least of a few is the best.
    """
    return float(min(-pylsl.local_clock() + time.time() for _ in range(_READINGS)))
