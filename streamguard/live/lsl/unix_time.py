"""LSL's clock against the Unix clock."""

import time

import pylsl

_READINGS = 5


def unix_origin() -> float:
    """The Unix time at which LSL's clock read zero.

    Another thread may run between reading the two clocks, for several samples' time. LSL's is read first, so that
    can only raise the difference, and the least of a few is the best.
    """
    origins = []
    for _ in range(_READINGS):
        lsl_s = pylsl.local_clock()
        origins.append(time.time() - lsl_s)
    return float(min(origins))
