"""Working out how to rebuild a broken electrode's channel from the others."""

from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.preprocessing.path.channels import match_channels
from streamguard.preprocessing.path.repair import Repair
from streamguard.recordings.names import canonical

_LEAST_KEPT = 3
_LEAST_EXPLAINED = 0.5
_RIDGE = 1e-3
_TINY = 1e-30
_CORRELATION_LENGTH_M = 0.25


def repair_for(config: Config, without: Sequence[str], covariance: Array, with_noise: bool) -> Repair:
    """Least squares, by the covariance of a calibration in which the channels still worked."""
    names = config.signal.channels
    if unknown := [name for name in without if canonical(name) not in map(canonical, names)]:
        raise StreamGuardError(f"--without names {unknown[0]}, but the guard's channels are {', '.join(names)}")
    kept = np.ones(len(names), bool)
    kept[[match_channels([name], names)[0] for name in without]] = False
    if kept.sum() < max(_LEAST_KEPT, 2 * len(names) / 3):
        raise StreamGuardError(
            f"too little is left: {kept.sum()} of {len(names)} channels, and a guard needs {_LEAST_KEPT} and two "
            "thirds of them. Mend the electrodes, or fit a guard on those that work"
        )
    among = covariance[np.ix_(kept, kept)]
    weights = np.linalg.solve(among + _RIDGE * np.diag(among.diagonal()), covariance[np.ix_(kept, ~kept)]).T
    mixing = np.diag(kept.astype(float))
    mixing[np.ix_(~kept, kept)] = weights
    lost = np.eye(len(names)) - mixing
    residual = np.einsum("cd,de,ce->c", lost, covariance, lost).clip(0)
    if (shares := 1 - (residual + _TINY) / (covariance.diagonal() + _TINY) * ~kept).min() < _LEAST_EXPLAINED:
        raise StreamGuardError(
            f"too little is left: the other channels explain only {max(shares.min(), 0):.0%} of "
            f"{names[shares.argmin()]}. Mend the electrode, or fit a guard on those that work"
        )
    low_hz, high_hz = config.signal.band_hz or (0, config.signal.rate_hz / 2)
    return Repair(mixing, with_noise * np.sqrt(residual / (2 * (high_hz - low_hz))))


def covariance_by_position(names: Sequence[str], amplitude_uv: Array) -> Array:
    """For a bundle that holds none that serves: correlation that falls with distance on the scalp."""
    import mne

    with mne.use_log_level("error"):
        known = mne.channels.make_standard_montage("spherical_1005").get_positions()["ch_pos"]
    places = {canonical(name): place for name, place in known.items()}
    if unknown := [name for name in names if canonical(name) not in places]:
        raise StreamGuardError(
            f"this guard holds no covariance, and {unknown[0]} has no standard position; run `calibrate` "
            "on a recording in which all channels work, and use --without on the result"
        )
    points = np.array([places[canonical(name)] for name in names])
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return np.asarray(np.exp(-distances / _CORRELATION_LENGTH_M) * np.outer(amplitude_uv, amplitude_uv))
