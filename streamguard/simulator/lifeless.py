"""Signals with no brain in them, as headsets, amplifiers and drivers really send."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from streamguard.arrays import Array
from streamguard.preprocessing.path.standardiser import robust_sd
from streamguard.preprocessing.recorded.prepared import attack_band
from streamguard.recordings.names import central


@dataclass(frozen=True, eq=False)
class Source:
    """Real EEG, of which the samples `during` are to be replaced. Sizes are in each channel's own amplitude."""

    samples: Array
    channels: tuple[str, ...]
    sfreq: float
    during: Array

    @cached_property
    def band(self) -> Array:
        return attack_band(self.samples, self.sfreq)

    @cached_property
    def amplitude_uv(self) -> Array:
        return robust_sd(self.band)

    @cached_property
    def real(self) -> Array:
        return np.asarray(self.samples[self.during])

    @cached_property
    def _random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def white(self) -> Array:
        return self._random.standard_normal(self.real.shape)

    def pink(self) -> Array:
        frequencies = np.fft.rfftfreq(len(self.real), 1 / self.sfreq)[:, None]
        noise = np.fft.irfft(np.fft.rfft(self.white(), axis=0) / np.maximum(frequencies, 1) ** 0.5, len(self.real), 0)
        return np.asarray(noise / np.maximum(noise.std(axis=0), 1e-30))

    def sine(self, hz: float) -> Array:
        return np.sin(2 * np.pi * hz * (np.arange(len(self.real))[:, None] + 0.5) / self.sfreq)

    def scaled(self, signal: Array) -> Array:
        """In microvolts, on each channel's own offset."""
        return np.asarray(self.real[0] + signal * self.amplitude_uv)


Signal = Callable[[Source], Array]


def table(source: Source, size: float = 1.0, mains_hz: float = 50.0) -> Array:
    """A headset that lies on the table picks up one noise and the mains on every electrode."""
    return source.scaled(size * (source.pink()[:, :1] + 0.1 * source.pink() + 3 * source.sine(mains_hz)))


def bridged(source: Source, noise: float = 0.02, columns: list[int] | None = None) -> Array:
    samples, chosen = source.real.copy(), columns or slice(None)
    varying = (source.real - source.real[0])[:, chosen].mean(axis=1, keepdims=True)
    samples[:, chosen] = (source.scaled(noise * source.white()) + varying)[:, chosen]
    return samples


def bridged_pair(source: Source, noise: float = 0.02) -> Array:
    """The central channel and the one most like it, of those that are not bridged to it already."""
    one = central(source.channels)
    distances = robust_sd(source.band - source.band[:, [one]]) / source.amplitude_uv[one]
    return bridged(source, noise, [one, int(np.where(distances > 0.1, distances, np.inf).argmin())])


def square(source: Source, size: float = 2.0, hz: float = 1.0) -> Array:
    return source.scaled(size * np.sign(source.sine(hz)) + 0.05 * source.white())


def sine(source: Source, size: float = 2.0, hz: float = 10.0) -> Array:
    return source.scaled(size * source.sine(hz) + 0.05 * source.white())


def white(source: Source, size: float = 1.0) -> Array:
    return source.scaled(size * source.white())


def pink(source: Source, size: float = 1.0) -> Array:
    return source.scaled(size * source.pink())


def unplugged(source: Source, shared: float = 1.0, own: str = "pink", reference: str = "pink") -> Array:
    """Each channel's own noise, less `shared` times that of the reference."""
    noise = getattr(source, own)() - shared * getattr(source, reference)()[:, :1]
    return source.scaled(noise / np.hypot(1, shared))


def loop(source: Source, length_s: float, noise: float = 0.0, n_live: int = 0) -> Array:
    """The last `length_s` again and again, or all that there is. At the very start, the first `length_s`."""
    first, length = int(source.during.argmax()), round(length_s * source.sfreq)
    past = source.samples[max(first - length, 0) : first] if first else source.samples[:length]
    samples = past[np.arange(len(source.real)) % len(past)] + noise * source.amplitude_uv * source.white()
    live = (central(source.channels) + np.arange(n_live)) % len(source.channels)
    samples[:, live] = source.real[:, live]
    return np.asarray(samples)


SIGNALS: dict[str, Signal] = {
    "table": table,
    "bridged": bridged,
    "bridged-pair": bridged_pair,
    "test-square": square,
    "test-sine": sine,
    "white-noise": white,
    "pink-noise": pink,
    "unplugged": unplugged,
    "loop": partial(loop, length_s=16),
    "loop-noisy": partial(loop, length_s=5, noise=0.01),
    "loop-partial": partial(loop, length_s=5, n_live=1),
}
