"""Filter-bank CCA (Chen et al. 2015) in NumPy: how well each light's sines and cosines explain each band."""

import numpy as np
from scipy import fft

from streamguard.arrays import Array
from streamguard.config import Config, StreamGuardError
from streamguard.models.classifier import Masks
from streamguard.models.frozen.base import Activations, Frozen

N_HARMONICS = 3
RIDGE = 1e-4
"""Of the mean power, so that a rebuilt or repeated channel leaves the covariance invertible."""
_BELOW_HZ = 3.0
"""Band k begins this far below the lowest light's k-th harmonic."""


class Bank:
    """The constants. Everything is in the Fourier domain, where a band is a mask and sums of products are kept."""

    def __init__(self, config: Config) -> None:
        rate_hz, n_times = config.signal.rate_hz, config.epoch_shape[1]
        lights_hz = np.array(config.model.frequencies_hz)
        top_hz = config.signal.band_hz[1] if config.signal.band_hz else rate_hz / 2
        if not len(lights_hz) or lights_hz.max() >= top_hz:
            raise StreamGuardError(f"fbcca needs the lights in model.frequencies_hz, each below {top_hz:g} Hz")
        hz = fft.rfftfreq(n_times, 1 / rate_hz)
        orders = np.arange(1, N_HARMONICS + 1)
        edges_hz = orders[orders * lights_hz.min() < top_hz] * lights_hz.min() - _BELOW_HZ
        masks = (hz > np.maximum(edges_hz, 0)[:, None]) & (hz < rate_hz / 2)
        self.masks = np.tile(masks, 2).astype(np.float32)
        """(bands, coefficients): the real parts, and then the imaginary ones."""
        harmonics_hz = lights_hz[:, None] * orders
        angles = 2 * np.pi * harmonics_hz[..., None] * np.arange(n_times) / rate_hz
        waves = np.hstack([np.cos(angles), np.sin(angles)]) * np.tile(harmonics_hz < top_hz, 2)[..., None]
        self.references = (coefficients_of(waves) * 2 / n_times).swapaxes(1, 2).astype(np.float32)
        """(lights, coefficients, waves): each wave has a norm of 1, and those above the band are 0."""


def coefficients_of(values: Array) -> Array:
    spectrum = fft.rfft(values)
    return np.concatenate([spectrum.real, spectrum.imag], axis=-1)


def best_filters(explained: Array, covariances: Array) -> Array:
    """The w that maximises |w'P|^2 / w'Cw, with w'Cw = 1.

    P is (..., bands, lights, channels, waves) and C is (..., bands, channels, channels).
    """
    whiteners = np.linalg.inv(np.linalg.cholesky(covariances.astype(float)))[..., None, :, :]
    whitened = whiteners @ explained
    directions = np.linalg.eigh(whitened @ whitened.swapaxes(-1, -2))[1][..., -1]
    return np.asarray((directions[..., None, :] @ whiteners)[..., 0, :], explained.dtype)


class FrozenFbcca(Frozen):
    dropout_rate = 1 / 16

    def __init__(self, config: Config, weights: dict[str, Array]) -> None:
        super().__init__(weights)
        self._bank = Bank(config)
        self._usual = weights["usual"]
        """Each correlation's median in calibration, which differs between users."""

    def _forward(self, epoch: Array) -> Activations:
        references = self._bank.references
        bands = coefficients_of(epoch) * self._bank.masks[:, None]  # (bands, channels, coefficients)
        covariances = bands @ bands.swapaxes(1, 2)
        powers = np.square(bands).sum((1, 2)) / len(epoch)
        covariances += (RIDGE * powers + 1e-20)[:, None, None] * np.eye(len(epoch), dtype=bands.dtype)
        filters = best_filters(bands[:, None] @ references, covariances)  # (bands, lights, channels)
        mixed = filters @ bands  # (bands, lights, coefficients)
        fitted = np.einsum("blk,lkw->blw", mixed, references)
        correlations = np.sqrt(np.square(fitted).sum(-1) + 1e-12)

        def backward(gradient: Array) -> Array:
            """The best filters need not be followed, since the correlation is at its maximum in them."""
            scale = gradient.reshape(correlations.shape) / correlations
            at_mixed = np.einsum("blw,lkw->blk", fitted, references) - correlations[..., None] ** 2 * mixed
            at_bands = (filters * scale[..., None]).swapaxes(1, 2) @ at_mixed
            at_ridge = RIDGE / len(epoch) * (scale * correlations**2 * np.square(filters).sum(-1)).sum(-1)
            at_bands -= at_ridge[:, None, None] * bands
            real, imaginary = np.split((at_bands * self._bank.masks[:, None]).sum(0), 2, axis=-1)
            return np.asarray(fft.irfft(real + 1j * imaginary, epoch.shape[1]) * epoch.shape[1] / 2)

        features = correlations.ravel() - self._usual
        return Activations(features, features, backward)

    def _dropped(self, stem: Array, passes: int, masks: Masks) -> Array:
        return np.asarray(self._drop(stem[None], passes, masks) @ self._head)
