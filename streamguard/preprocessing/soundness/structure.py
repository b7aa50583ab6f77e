"""Whether a stretch of signal has more structure than an amplifier's noise.

An unplugged amplifier gives each channel a noise of its own, less the noise of the reference. Mixed in the right
shares, those correlate as strongly as a head's channels do. But they have only one source in common, and their
spectrum is a plain power law. A head has many sources, and rhythms.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft, signal

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.config import Config
from streamguard.preprocessing.path.signal_path import SignalPath
from streamguard.preprocessing.soundness.head import living_bins
from streamguard.preprocessing.soundness.quality import Problem

NO_HEAD = Problem(
    "bad_signal",
    Cause.NOISE,
    "the signal is like an amplifier's own noise, not like the calibrated head: look whether the cap is on and "
    "plugged in",
)
_SPANS_S = (2.0, 4.0, 8.0, 16.0)
_CLEAR, _CLEAR_SHARE = 2.0, 0.9
_BANDS = 12
_FACTOR_STEPS = 8
_TINY = 1e-30


class Structure:
    """Measures stretches of one length."""

    def __init__(self, config: Config, sfreq: float, span_s: float) -> None:
        settings = config.signal
        self.n_times = round(span_s * settings.rate_hz)
        self._bins = living_bins(config, self.n_times)
        hz = fft.rfftfreq(self.n_times, 1 / settings.rate_hz)[self._bins]
        self._gain = SignalPath(settings, sfreq).filter.gain_at(hz).clip(1e-6)
        self._taper = signal.windows.tukey(self.n_times, 0.25)
        self._band_width = max(len(hz) // _BANDS, 1)
        self._log_hz = np.log(hz)
        self._band_log_hz = self._by_band(self._log_hz)
        line = np.vander(self._band_log_hz, 2)
        self._off_line = np.eye(len(line)) - line @ np.linalg.pinv(line)

    def __call__(self, filtered: Array) -> float:
        """How badly noise explains (channels, `n_times`): the larger of two misfits, each about 1 for noise."""
        centred = filtered - filtered.mean(axis=1, keepdims=True)
        spectrum = fft.rfft(centred * self._taper)[:, self._bins] / self._gain
        spectrum /= np.sqrt(np.square(np.abs(spectrum)).mean(axis=1, keepdims=True)) + _TINY
        band_powers = self._by_band(np.square(np.abs(spectrum)).mean(axis=0)) + _TINY
        evened = spectrum / np.sqrt(np.interp(self._log_hz, self._band_log_hz, band_powers))
        correlation = _correlation(np.hstack([evened.real, evened.imag]))
        spectral = self._spectral_misfit(band_powers, correlation)
        # One common source can explain nearly any three channels.
        return spectral if len(filtered) <= 3 else max(spectral, _spatial_misfit(correlation, 2 * len(self._gain)))

    def _spectral_misfit(self, band_powers: Array, correlation: Array) -> float:
        """The variance of log power about a straight line in log frequency, over what chance gives."""
        residuals = self._off_line @ np.log(band_powers)
        by_chance = np.square(correlation).mean() / self._band_width
        return float(residuals @ residuals / max(len(residuals) - 2, 1) / (by_chance + _TINY))

    def _by_band(self, values: Array) -> Array:
        whole = len(values) // self._band_width * self._band_width
        return np.asarray(values[:whole].reshape(-1, self._band_width).mean(axis=1))


def _correlation(rows: Array) -> Array:
    covariance = rows @ rows.T
    sizes = np.sqrt(covariance.diagonal()) + _TINY
    return np.asarray(covariance / sizes / sizes[:, None])


def _spatial_misfit(correlation: Array, n_samples: int) -> float:
    """The mean squared correlation that is left once one common source is taken out, over what chance gives."""
    count = len(correlation)
    between = correlation - np.eye(count)
    strengths, directions = np.linalg.eigh(correlation)
    loadings = directions[:, -1] * np.sqrt(strengths[-1])
    for _ in range(_FACTOR_STEPS):
        # Each loading by least squares given the others, damped.
        loadings = (loadings + between @ loadings / (loadings @ loadings - loadings**2 + 1e-9)) / 2
    own_variances = np.maximum(1 - loadings**2, 1e-3)
    left = np.square(between - np.outer(loadings, loadings)) / np.outer(own_variances, own_variances)
    np.fill_diagonal(left, 0)
    return float(left.sum() / (count * (count - 1)) * n_samples)


def telling_span_s(config: Config, signals: Sequence[tuple[Array, float]]) -> float:
    """The shortest span over which this head is clearly no noise, or 0 if there is none.

    Each signal is filtered (channels, n), with its source's rate.
    """
    for span_s in _SPANS_S:
        found = []
        for filtered, sfreq in signals:
            structure = Structure(config, sfreq, span_s)
            starts = range(0, filtered.shape[1] - structure.n_times, structure.n_times)
            found += [structure(filtered[:, start : start + structure.n_times]) for start in starts]
        if found and np.mean(np.array(found) > _CLEAR * config.constants.noise_structure) >= _CLEAR_SHARE:
            return span_s
    return 0.0
