"""Bounds on input. Each lies well above real use, and keeps a bad file or stream from exhausting the host."""

from streamguard.config.errors import StreamGuardError

MAX_CHANNELS = 2048
MAX_RATE_HZ = 50_000.0
MAX_MARKER_CHARS = 1024
MAX_ITEMS = 256
MAX_PENDING_EPOCHS = 10_000
MAX_EPOCH_VALUES = 20_000_000
MAX_BUNDLE_BYTES = 1 << 30


def check_format(n_channels: int, sfreq: float) -> None:
    if not 1 <= n_channels <= MAX_CHANNELS:
        raise StreamGuardError(f"the source has {n_channels} channels; the limits are 1 to {MAX_CHANNELS}")
    if not 1 <= sfreq <= MAX_RATE_HZ:
        raise StreamGuardError(
            f"the source's rate is {sfreq:g} Hz; it must be regular and between 1 and {MAX_RATE_HZ:g} Hz"
        )


def least_band_hz(order: int, sfreq: float) -> float:
    """How near a band's edge may be to 0, to the other edge and to half the rate.

    The slowest pole then still decays within about a million samples.
    """
    return 5e-7 * order * sfreq
