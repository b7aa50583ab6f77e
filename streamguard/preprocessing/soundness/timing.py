"""What raw timestamps say about a stretch of samples.

Stamps are never smoothed in place, since that hides gaps. Everything here looks at the lag of each stamp behind
a perfect clock: jitter moves the lag up and down, while a loss moves it up for good.
"""

import numpy as np

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.preprocessing.soundness.quality import Problem

BLOCK_S = 0.5


def locate(time: float, stamps: Array, sfreq: float) -> int:
    """The position of `time` among unbroken samples around it, with the stamps' jitter averaged out."""
    lag = stamps - time - np.arange(len(stamps)) / sfreq
    close = np.diff(stamps) < 0.25 / sfreq
    if len(close) and 0.5 < close.mean() < 1 and (np.diff(stamps) >= 0).all():
        lag = lag[:-1][~close]  # Bursts are stamped on arrival, so only the last stamp of each is true.
    return round(-float(np.median(lag)) * sfreq)


def timing_problem(stamps: Array, lead: int, sfreq: float, rate_tolerance: float) -> Problem | None:
    """Judge the epoch `stamps[lead:]`. The unbroken samples before it show how much the source jitters."""
    lag = stamps - stamps[0] - np.arange(len(stamps)) / sfreq
    if np.ptp(lag) < 0.5 / sfreq:
        return None
    block = min(max(round(BLOCK_S * sfreq), 2), len(lag) // 2)
    blocks = lag[len(lag) % block :].reshape(-1, block)
    floors = blocks.min(axis=1)
    drift = float(np.median(np.diff(floors))) / block * sfreq
    step_back = -float(np.diff(lag).min())
    jitter = max(float(np.sort(np.ptp(blocks, axis=1))[(len(blocks) - 1) // 2]), step_back)
    allowed = max(rate_tolerance * (len(blocks) - 1) * block / sfreq, 3 * step_back)
    if abs(drift) > rate_tolerance and abs(floors[-1] - floors[0]) > allowed:
        return Problem(
            "stream_gap",
            Cause.RATE,
            f"about {sfreq / max(1 + drift, 1e-3):.4g} samples arrive each second, not the nominal {sfreq:g}: "
            "samples are being lost, or the source states the wrong rate",
        )
    # For each block: how far every later sample stays above its floor.
    later = np.minimum.accumulate(lag[::-1])[::-1]
    ends = len(lag) % block + block * np.arange(1, len(blocks) + 1)
    inside = ends + block > lead
    lost = float((later[np.minimum(ends + block, len(lag)) - 1] - floors)[inside].max())
    if lost > 0.75 / sfreq + 3 * jitter:
        return Problem("stream_gap", Cause.LOSS, f"about {1000 * lost:.0f} ms of samples are missing")
    return None
