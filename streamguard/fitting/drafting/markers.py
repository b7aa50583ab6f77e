"""Which of a recording's markers are its cues, for a drafted config."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from streamguard.config import StreamGuardError
from streamguard.recordings import Recording

MOST_CLASSES = 64
_BRACKET = re.compile(r"(?<![a-z])(start|begin|end|stop|finish)(s|ed|ped|ning|ing)?(?![a-z])", re.IGNORECASE)
_ECHO_S = 0.5
_GDF_CUES = range(769, 781)
_GDF_NO_CUES = {
    **dict.fromkeys(range(257, 267), "an artefact"),
    **dict.fromkeys((276, 277), "a baseline with the eyes open or closed"),
    768: "a trial's start",
    **dict.fromkeys((781, 782, 897, 898, 899), "feedback"),
    783: "a cue whose class is withheld",
    **dict.fromkeys((785, 33282), "a beep"),
    786: "the fixation cross",
    800: "a trial's end",
    1010: "a session's end",
    1023: "a rejected trial",
    **dict.fromkeys(range(1072, 1082), "an eye movement"),
    32766: "a new run",
    **dict.fromkeys((*range(32769, 32785), 33281), "one of OpenViBE's steps"),
}
_GDF_EVENTS = {*_GDF_CUES, *_GDF_NO_CUES}
_GDF_END = 0x8000
"""Added to a code, it marks that event's end."""


def counts_of(recordings: Sequence[Recording]) -> Counter[str]:
    return Counter(event.marker for one in recordings for event in one.events if 0 < len(event.marker) <= 200)


def no_cues(recordings: Sequence[Recording]) -> dict[str, str]:
    """The markers that only bracket a trial or repeat another, each with that reason."""
    counts = counts_of(recordings)
    times: dict[str, list[float]] = {}
    for place, recording in enumerate(recordings):
        for event in recording.events:
            times.setdefault(event.marker, []).append(1e6 * place + event.sample / recording.sfreq)
    found = _gdf_housekeeping(counts)
    common = [marker for marker, count in counts.most_common(4 * MOST_CLASSES) if count > 1 and marker not in found]
    for marker in common:
        for other in (one for one in common if one != marker and counts[one] == counts[marker]):
            lags_s = np.sort(times[marker]) - np.sort(times[other])
            if lags_s.min() >= 0 and lags_s.max() < _ECHO_S and (other in marker or lags_s.min() > 0):
                found[marker] = "it follows another marker each time"
    words = {marker: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", marker) for marker in counts}
    brackets = [marker for marker in counts if _BRACKET.search(words[marker])]
    # A lone `stop` beside `left` and `right` is a command.
    has_opening = any(re.search("start|begin", marker, re.IGNORECASE) for marker in brackets)
    if has_opening and len(set(common) - set(found) - set(brackets)) >= 2:
        found |= dict.fromkeys(brackets, "it seems to mark a trial's start or end")
    return found


def _gdf_housekeeping(markers: Collection[str]) -> dict[str, str]:
    """One such number alone may be a lab's own code."""
    codes = {marker: int(marker) for marker in markers if marker.isdecimal()}
    ends = {marker: "the end of an event" for marker, code in codes.items() if code - _GDF_END in _GDF_EVENTS}
    found = ends | {marker: _GDF_NO_CUES[code] for marker, code in codes.items() if code in _GDF_NO_CUES}
    n_standard = len(found) + sum(code in _GDF_CUES for code in codes.values())
    return {marker: f"GDF's code for {what}" for marker, what in found.items()} if n_standard > 1 else {}


def likely_cues(recordings: Sequence[Recording], n_classes: int | None) -> list[str]:
    counts, excluded = counts_of(recordings), no_cues(recordings)
    repeated = [marker for marker, count in counts.most_common() if count > 1 and marker not in excluded]
    wanted = min(n_classes or MOST_CLASSES, len(repeated))
    # Cues of different classes are about equally frequent; a rest or trial-start marker is not.
    runs = [repeated[first : first + wanted] for first in range(len(repeated) - wanted + 1)] if wanted else [[]]
    return sorted(min(runs, key=lambda run: np.ptp(np.log([counts[marker] for marker in run] or [1]))))


def flashes_of(recordings: Sequence[Recording]) -> dict[str, list[str]]:
    """For a speller: each flash's code and its items.

    Where the files do not say, twelve codes with two targets a round are taken for a grid with its columns first.
    """
    flashes = [event for one in recordings for event in one.events if event.code and event.marker.endswith("target")]
    codes = sorted({event.code or "" for event in flashes}, key=lambda code: (len(code), code))
    if stated := [one.flashes for one in recordings if one.flashes and set(codes) <= set(one.flashes) and codes]:
        if any(one != stated[0] for one in stated):
            raise StreamGuardError("the recordings' headers give different layouts of the speller; use those of one")
        return {code: list(items) for code, items in stated[0].items()}
    targets_a_round = len(codes) * np.mean([event.marker == "target" for event in flashes] or [False])
    if codes == [str(code) for code in range(1, 13)] and targets_a_round > 1.5:
        rows = [list(row) for row in ("ABCDEF", "GHIJKL", "MNOPQR", "STUVWX", "YZ0123", "456789")]
        return dict(zip(codes, [*map(list, zip(*rows, strict=True)), *rows], strict=True))
    return {code: [code] for code in codes} if len(codes) > 1 else {}
