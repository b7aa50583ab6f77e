"""Whether EEG is fresh enough to be a check."""

import math
from collections.abc import Sequence
from itertools import combinations

from streamguard.bundle import Bundle
from streamguard.bundle.seen_eeg import landmarks_of
from streamguard.config import Config, StreamGuardError
from streamguard.recordings import Recording
from streamguard.recordings.landmarks import shared
from streamguard.recordings.recording import refuse_duplicates


def refuse_overlaps(config: Config, recordings: Sequence[Recording]) -> None:
    """A cue that came twice would count twice."""
    refuse_duplicates([one.name for one in recordings], [one.fingerprint() for one in recordings])
    found = [(one.name, landmarks_of(config, one)) for one in recordings]
    for (name, own), (other_name, other) in combinations(found, 2):
        if shared(own, other).any():
            raise StreamGuardError(f"{other_name} holds some of the same EEG as {name}; leave one of them out")


def learnt_from(bundle: Bundle, recordings: Sequence[Recording]) -> str | None:
    """What the guard has already learnt from these recordings, if anything."""
    for recording in recordings:
        if use := bundle.learnt_from(recording):
            return f"the guard was {use} on EEG that is in {recording.name}"
    return None


def older_than_failure(bundle: Bundle, recordings: Sequence[Recording]) -> str | None:
    """If the last check was a no-go: why these recordings say nothing of the time since."""
    last = bundle.last_check
    if last is None or last.verdict != "no_go":
        return None
    for recording in recordings:
        if bundle.seen_eeg.use_of(bundle.config, recording):
            return f"{recording.name} has been checked before"
        if (recording.recorded_at or math.inf) < (last.recorded_at or 0.0):
            return f"{recording.name} was recorded before the check that failed"
    return None
