"""Seeded synthetic motor imagery, so that the demo and the tests need no download."""

import numpy as np
from scipy import fft, signal

from streamguard.recordings.recording import Array, Event, Recording

CHANNELS = ("Fz", "FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4")
_POSITIONS = np.array([(0, 2), (-1, 1), (1, 1), (-1, 0), (0, 0), (1, 0), (-1, -1), (1, -1)], dtype=float)
_TRIAL_S = 3.0
_FIRST_CUE_S = 2.0
_IMAGERY_S = 2.4


def synthetic(
    subject: int = 1, session: int = 1, duration_s: float = 120.0, sfreq: float = 128.0, seed: int = 0
) -> Recording:
    """A cue every 3 s, `left` or `right`, which weakens the rhythm over the opposite hemisphere.

    The subject fixes the head (mixing, rhythm, strength of the effect); the session draws the signal. The
    effect varies from trial to trial and is sometimes absent, so no classifier is perfect.
    """
    head, rng = np.random.default_rng([seed, subject]), np.random.default_rng([seed, subject, session])
    n = round(duration_s * sfreq)
    frequencies = fft.rfftfreq(n, 1 / sfreq)

    def noise(spectrum: Array, count: int) -> Array:
        shaped = fft.irfft(fft.rfft(rng.standard_normal((count, n))) * spectrum, n)
        return np.asarray(shaped / shaped.std(axis=1, keepdims=True))

    def field(places: Array, width: float) -> Array:
        moved = places + head.normal(0, 0.15, places.shape)
        return np.asarray(np.exp(-((_POSITIONS[:, None] - moved) ** 2).sum(axis=2) / (2 * width**2)))

    pink = 1 / np.sqrt(np.maximum(frequencies, 0.5))
    eeg = 10 * field(_POSITIONS, 1.6) @ noise(pink, len(CHANNELS)) + 0.6 * noise(pink, len(CHANNELS))

    peak_hz, depth = head.uniform(9.5, 11.5), head.uniform(0.4, 0.6)
    bumps = np.exp(-((frequencies - peak_hz) ** 2) / 3) + 0.3 * np.exp(-((frequencies - 2 * peak_hz) ** 2) / 8)
    strength = np.ones((2, n))
    cues = np.round(np.arange(_FIRST_CUE_S, duration_s - _TRIAL_S, _TRIAL_S) * sfreq).astype(int)
    hands = rng.permutation(np.arange(len(cues)) % 2)
    for cue, hand in zip(cues, hands, strict=True):
        drop = np.clip(rng.normal(depth, 0.2), 0, 0.9)
        strength[1 - hand, cue : cue + round(_IMAGERY_S * sfreq)] = 1 - drop
    eeg += 9 * field(np.array([(-1.0, 0.0), (1.0, 0.0)]), 1.0) @ (strength * noise(bumps, 2))

    blinks = (rng.random(n) < 1 / (12 * sfreq)) * rng.uniform(60, 140, n)
    lid = signal.windows.hann(round(0.3 * sfreq))
    eeg += field(np.array([(0.0, 3.0)]), 1.5) * signal.oaconvolve(blinks, lid, mode="same")

    gains = head.uniform(0.7, 1.4) * rng.uniform(0.98, 1.02, len(CHANNELS))
    samples = eeg.T * gains + rng.normal(0, 50, len(CHANNELS))
    events = tuple(Event(int(cue), ("left", "right")[hand]) for cue, hand in zip(cues, hands, strict=True))
    return Recording(samples, CHANNELS, sfreq, events, f"synthetic:{subject}:{session}", synthetic=True)
