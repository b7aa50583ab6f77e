"""Which of a recording's markers are its cues, for a drafted config."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamguard.recordings import Recording

MOST_CLASSES = 64
_BRACKET = re.compile(r"(?<![a-z])(start|begin|end|stop|finish)(s|ed|ped|ning|ing)?(?![a-z])", re.IGNORECASE)
_ECHO_S = 0.5


def counts_of(recordings: Sequence[Recording]) -> Counter[str]:
    return Counter(event.marker for one in recordings for event in one.events if 0 < len(event.marker) <= 200)


def no_cues(recordings: Sequence[Recording]) -> dict[str, str]:
    """The markers that only bracket a trial or repeat another, each with that reason."""
    counts = counts_of(recordings)
    times: dict[str, list[float]] = {}
    for place, recording in enumerate(recordings):
        for event in recording.events:
            times.setdefault(event.marker, []).append(1e6 * place + event.sample / recording.sfreq)
    found = {}
    common = [marker for marker, count in counts.most_common(4 * MOST_CLASSES) if count > 1]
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


def likely_cues(recordings: Sequence[Recording], n_classes: int | None) -> list[str]:
    counts, excluded = counts_of(recordings), no_cues(recordings)
    repeated = [marker for marker, count in counts.most_common() if count > 1 and marker not in excluded]
    wanted = min(n_classes or MOST_CLASSES, len(repeated))
    # Cues of different classes are about equally frequent; a rest or trial-start marker is not.
    runs = [repeated[first : first + wanted] for first in range(len(repeated) - wanted + 1)] if wanted else [[]]
    return sorted(min(runs, key=lambda run: np.ptp(np.log([counts[marker] for marker in run] or [1]))))


def flashes_of(recordings: Sequence[Recording]) -> dict[str, list[str]]:
    """For a speller: each flash's code and its items. Twelve codes with two targets a round are taken for a grid."""
    flashes = [event for one in recordings for event in one.events if event.code and event.marker.endswith("target")]
    codes = sorted({event.code or "" for event in flashes}, key=lambda code: (len(code), code))
    targets_a_round = len(codes) * np.mean([event.marker == "target" for event in flashes] or [False])
    if codes == [str(code) for code in range(1, 13)] and targets_a_round > 1.5:
        rows = [list(row) for row in ("ABCDEF", "GHIJKL", "MNOPQR", "STUVWX", "YZ0123", "456789")]
        return dict(zip(codes, [*map(list, zip(*rows, strict=True)), *rows], strict=True))
    return {code: [code] for code in codes} if len(codes) > 1 else {}
