"""Seeded synthetic EEG, so that the demo and the tests need no download.

The subject fixes the head (mixing, rhythm, strength of the effect); the session draws the signal.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import fft, signal

from streamguard.arrays import Array
from streamguard.recordings.recording import Event, Recording
from streamguard_client.stimulus import block_marker

CHANNELS = ("Fz", "FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4")
_POSITIONS = np.array([(0, 2), (-1, 1), (1, 1), (-1, 0), (0, 0), (1, 0), (-1, -1), (1, -1)], dtype=float)
_TRIAL_S = 3.0
_FIRST_CUE_S = 2.0
_IMAGERY_S = 2.4
_BACK_POSITIONS = np.array([(0, 2), (0, 1), (-1, 0), (0, 0), (1, 0), (-1.2, -1), (0, -1.3), (1.2, -1)])
_SPELLER_CHANNELS = ("Fz", "Cz", "P3", "Pz", "P4", "PO7", "Oz", "PO8")
_GRID = ("ABCDEF", "GHIJKL", "MNOPQR", "STUVWX", "YZ0123", "456789")
_ROWS_AND_COLUMNS = {str(code): lit for code, lit in enumerate([*zip(*_GRID, strict=True), *_GRID], 1)}
_TEXT = "WATERPLEASE"
_ROUNDS, _FLASH_SAMPLES, _PAUSE_S, _FIRST_FLASH_S = 10, 20, 2.5, 6.0
_FLICKER_CHANNELS = ("Oz", "O1", "O2", "PO3", "POz", "PO7", "PO8", "PO4")
_FLICKER_POSITIONS = np.array([(0, -1), (-1, -1), (1, -1), (-1, 0), (0, 0), (-2, -0.5), (2, -0.5), (1, 0)])
_FLICKER_HZ = {"2": 13, "3": 21, "4": 17}
_CODED_CHANNELS = ("Fz", "T7", "O1", "POz", "Oz", "Iz", "O2", "T8")
_CODED_POSITIONS = np.array([(0, 2), (-2, 1), (-1, -1), (0, 0), (0, -1), (0, -1.8), (1, -1), (2, 1)])
_LIGHTS, _CODED_TEXT = "ABCDEFGHIJKLMNOPQRST", "HELPMEPLEASE"
_BLOCKS, _SYMBOLS, _SYMBOL_SAMPLES = 12, 9, 8


class _Head:
    def __init__(
        self, positions: Array, subject: int, session: int, duration_s: float, sfreq: float, seed: int
    ) -> None:
        self.shape, self.rng = np.random.default_rng([seed, subject]), np.random.default_rng([seed, subject, session])
        self._positions, self._sfreq, self.n = positions, sfreq, round(duration_s * sfreq)
        self.frequencies = fft.rfftfreq(self.n, 1 / sfreq)
        pink = 1 / np.sqrt(np.maximum(self.frequencies, 0.5))
        count = len(positions)
        self.eeg = 10 * self.field(positions, 1.6) @ self.noise(pink, count) + 0.6 * self.noise(pink, count)

    def noise(self, spectrum: Array, count: int) -> Array:
        shaped = fft.irfft(fft.rfft(self.rng.standard_normal((count, self.n))) * spectrum, self.n)
        return np.asarray(shaped / shaped.std(axis=1, keepdims=True))

    def field(self, places: Array, width: float) -> Array:
        moved = places + self.shape.normal(0, 0.15, places.shape)
        return np.asarray(np.exp(-((self._positions[:, None] - moved) ** 2).sum(axis=2) / (2 * width**2)))

    def recorded(self, channels: tuple[str, ...], events: Sequence[Event], name: str) -> Recording:
        """With blinks, and each electrode's gain and offset."""
        blinks = (self.rng.random(self.n) < 1 / (12 * self._sfreq)) * self.rng.uniform(60, 140, self.n)
        lid = signal.windows.hann(round(0.3 * self._sfreq))
        eeg = self.eeg + self.field(np.array([(0.0, 3.0)]), 1.5) * signal.oaconvolve(blinks, lid, mode="same")
        gains = self.shape.uniform(0.7, 1.4) * self.rng.uniform(0.98, 1.02, len(channels))
        samples = eeg.T * gains + self.rng.normal(0, 50, len(channels))
        return Recording(samples, channels, self._sfreq, tuple(events), name, synthetic=True)


def synthetic(
    subject: int = 1, session: int = 1, duration_s: float = 120.0, sfreq: float = 128.0, seed: int = 0
) -> Recording:
    """A cue every 3 s, `left` or `right`, which weakens the rhythm over the opposite hemisphere.

    The effect varies from trial to trial and is sometimes absent, so no classifier is perfect.
    """
    head = _Head(_POSITIONS, subject, session, duration_s, sfreq, seed)
    peak_hz, depth, hz = head.shape.uniform(9.5, 11.5), head.shape.uniform(0.4, 0.6), head.frequencies
    bumps = np.exp(-((hz - peak_hz) ** 2) / 3) + 0.3 * np.exp(-((hz - 2 * peak_hz) ** 2) / 8)
    strength = np.ones((2, head.n))
    cues = np.round(np.arange(_FIRST_CUE_S, duration_s - _TRIAL_S, _TRIAL_S) * sfreq).astype(int)
    hands = head.rng.permutation(np.arange(len(cues)) % 2)
    for cue, hand in zip(cues, hands, strict=True):
        drop = np.clip(head.rng.normal(depth, 0.2), 0, 0.9)
        strength[1 - hand, cue : cue + round(_IMAGERY_S * sfreq)] = 1 - drop
    head.eeg += 9 * head.field(np.array([(-1.0, 0.0), (1.0, 0.0)]), 1.0) @ (strength * head.noise(bumps, 2))
    events = [Event(int(cue), ("left", "right")[hand]) for cue, hand in zip(cues, hands, strict=True)]
    return head.recorded(CHANNELS, events, f"synthetic:{subject}:{session}")


def speller(
    subject: int = 1,
    session: int = 1,
    duration_s: float = 120.0,
    flashes: Mapping[str, Sequence[str]] = _ROWS_AND_COLUMNS,
    text: Sequence[str] = _TEXT,
) -> Recording:
    """As much of the text as fits, again and again, in ten rounds of flashes 78 ms apart for each character.

    A flash that lights the wanted item is followed by a wave of varying size, which peaks over Pz at 0.3 s.
    """
    sfreq, events = 256.0, []
    head = _Head(_BACK_POSITIONS, subject, session, duration_s, sfreq, 1)
    span, sizes = _ROUNDS * len(flashes) * _FLASH_SAMPLES, np.zeros(head.n)
    firsts = range(round(_FIRST_FLASH_S * sfreq), head.n - span - round(sfreq), span + round(_PAUSE_S * sfreq))
    for place, first in enumerate(firsts):
        codes = [str(code) for _ in range(_ROUNDS) for code in head.rng.permutation(list(flashes))]
        for sample, code in zip(range(first, first + span, _FLASH_SAMPLES), codes, strict=True):
            is_target = text[place % len(text)] in flashes[code]
            sizes[sample] = is_target * head.rng.normal(9, 2)
            events.append(Event(sample, "target" if is_target else "nontarget", code))
    times = np.arange(round(0.6 * sfreq)) / sfreq
    wave = np.exp(-(((times - 0.3) / 0.07) ** 2)) - 0.5 * np.exp(-(((times - 0.18) / 0.04) ** 2))
    head.eeg += head.field(np.array([(0.0, 0.0)]), 0.9) * np.convolve(sizes, wave)[: head.n]
    return head.recorded(_SPELLER_CHANNELS, events, f"synthetic-speller:{subject}:{session}")


def flicker(subject: int = 1, session: int = 1, duration_s: float = 120.0) -> Recording:
    """A trial of 5.5 s every 8 s, with ssvep-exo's markers. In every other one the user rests."""
    sfreq, trial_s, events = 256.0, 5.5, []
    head = _Head(_FLICKER_POSITIONS, subject, session, duration_s, sfreq, 2)
    cues, response = np.round(np.arange(_FIRST_CUE_S, duration_s - 7, 8) * sfreq).astype(int), np.zeros(head.n)
    lights = np.concatenate([head.rng.permutation(list(_FLICKER_HZ)) for _ in range(len(cues) // 6 + 1)])
    times = np.arange(round(trial_s * sfreq)) / sfreq
    for place, cue in enumerate(cues.tolist()):
        events.append(Event(cue, str(lights[place // 2]) if place % 2 else "1", duration_s=trial_s))
        if hz := _FLICKER_HZ.get(events[-1].marker):
            phase = 2 * np.pi * (hz * times + head.rng.random())
            response[cue : cue + len(times)] = head.rng.normal(9, 1) * (np.sin(phase) + 0.3 * np.sin(2 * phase))
    head.eeg += head.field(np.array([(0.0, -1.0)]), 1.0) * response
    return head.recorded(_FLICKER_CHANNELS, events, f"synthetic-flicker:{subject}:{session}")


def coded(
    subject: int = 1, session: int = 1, duration_s: float = 120.0, text: Sequence[str] = _CODED_TEXT
) -> Recording:
    """As much of the text as fits, again and again, on 20 lights with random bits. Each letter is watched for 3.6 s."""
    sfreq, events = 240.0, []
    head = _Head(_CODED_POSITIONS, subject, session, duration_s, sfreq, 3)
    block = _SYMBOLS * _SYMBOL_SAMPLES
    signs = np.zeros(head.n)
    firsts = range(round(_FIRST_CUE_S * sfreq), head.n - (_BLOCKS + 2) * block, (_BLOCKS + 2) * block)
    for place, first in enumerate(firsts):
        wanted = text[place % len(text)]
        events += [Event(first, "start"), Event(first, wanted)]
        for sample in range(first, first + _BLOCKS * block, block):
            bits = dict(zip(_LIGHTS, head.rng.integers(2, size=(len(_LIGHTS), _SYMBOLS)), strict=True))
            signs[sample : sample + block : _SYMBOL_SAMPLES] = 2 * bits[wanted] - 1
            events.append(Event(sample, block_marker({light: "".join(map(str, own)) for light, own in bits.items()})))
    times = np.arange(round(0.25 * sfreq)) / sfreq
    wave = np.exp(-(((times - 0.1) / 0.03) ** 2)) * np.sin(2 * np.pi * 20 * (times - 0.1))
    head.eeg += 2.2 * head.field(np.array([(0.0, -1.0)]), 1.0) * np.convolve(signs, wave)[: head.n]
    return head.recorded(_CODED_CHANNELS, events, f"synthetic-cvep:{subject}:{session}")


GENERATORS: dict[str, Callable[[int, int, float], Recording]] = {
    "synthetic": synthetic,
    "synthetic-speller": speller,
    "synthetic-flicker": flicker,
    "synthetic-cvep": coded,
}
