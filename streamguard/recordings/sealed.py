"""Which sealed markers may be used, live and in a recording."""

import warnings
from collections import Counter
from dataclasses import replace

import numpy as np

from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.recordings.markers import marker_text
from streamguard.recordings.recording import Event, Recording
from streamguard_client.sealing import PREFIX, Cipher, Seal

LOST = "(markers lost)"
"""Stands in an opened recording where numbers are missing."""
PLAIN, FORGED, REPEATED, MOVED = "not sealed", "forged, altered or sealed with another key", "repeated", "moved in time"
_MOST_MOVED_S = 0.05
"""In a file, whose clocks have been aligned since the markers were sealed."""


class Numbering:
    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self._sender: bytes | None = None

    def is_repeat(self, seal: Seal) -> bool:
        return seal.number <= self._numbers.get(seal.sender, -1)

    def follows_loss(self, seal: Seal) -> bool:
        """Takes the seal as used. A new sender counts as a loss, since the old one's last markers may be missing."""
        is_next = seal.number == self._numbers.get(seal.sender, -1) + 1 and self._sender in (None, seal.sender)
        self._numbers[seal.sender] = seal.number
        self._sender = seal.sender
        return not is_next


def refusals(counts: Counter[str]) -> str:
    return "ignored markers: " + "; ".join(f"{count} {why}" for why, count in counts.items())


def opened(recording: Recording, key: bytes | None) -> Recording:
    """With the text of its sealed markers, and then with no others. One that has no sealed marker stays as it is."""
    if key is None or not is_sealed(recording):
        return recording
    cipher = Cipher(key)
    refused: Counter[str] = Counter()
    found: list[tuple[Event, Seal]] = []
    for event in recording.events:
        if seal := cipher.open(event.marker):
            found.append((event, seal))
        else:
            refused[FORGED if event.marker.startswith(PREFIX) else PLAIN] += 1
    if not found:
        raise StreamGuardError(f"the markers of {recording.name} were sealed with another key")
    found.sort(key=lambda pair: (pair[0].sample, pair[1].number))
    numbering = Numbering()
    events = []
    for (event, seal), is_moved in zip(found, _moved(recording, found), strict=True):
        if is_moved or numbering.is_repeat(seal):
            refused[REPEATED if numbering.is_repeat(seal) else MOVED] += 1
            continue
        if numbering.follows_loss(seal):
            events.append(Event(event.sample, LOST))
        events.append(replace(event, marker=marker_text(seal.text)))
    if refused:
        warnings.warn(f"{recording.name}: {refusals(refused)}", StreamGuardWarning, stacklevel=2)
    return replace(recording, events=tuple(events))


def is_sealed(recording: Recording) -> bool:
    return any(event.marker.startswith(PREFIX) for event in recording.events)


def refuse_sealed(recording: Recording) -> None:
    if is_sealed(recording):
        raise StreamGuardError(f"the markers of {recording.name} are sealed; give their key with --key")


def _moved(recording: Recording, found: list[tuple[Event, Seal]]) -> list[bool]:
    """A marker's time less its sealed stamp must be like its neighbours'. It may drift, as clocks do.

    Its own stamp is used where it has one, since no amplifier runs at quite its nominal rate.
    """
    times = recording.times()
    offsets = np.array(
        [(times[one.sample] if one.stamp is None else one.stamp) - seal.timestamp for one, seal in found]
    )
    usual = [np.median(offsets[max(row - 4, 0) : row + 5]) for row in range(len(offsets))]
    return list(np.abs(offsets - usual) > _MOST_MOVED_S + 1 / recording.sfreq)
