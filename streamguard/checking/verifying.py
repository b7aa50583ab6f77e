"""The check of a guard on cued recordings."""

import warnings
from collections.abc import Sequence

from streamguard.checking.causes import causes
from streamguard.checking.rule import decide
from streamguard.checking.trial import answer_of, steps_on
from streamguard.config import StreamGuardError, StreamGuardWarning
from streamguard.guard.bundle import Bundle
from streamguard.guard.pipeline import Step
from streamguard.guard.provenance import Check
from streamguard.recordings import Recording
from streamguard.recordings.recording import refuse_duplicates


def verify(bundle: Bundle, recordings: Sequence[Recording]) -> Check:
    if not recordings:
        raise StreamGuardError("a check needs at least one recording")
    fingerprints = [recording.fingerprint() for recording in recordings]
    refuse_duplicates([recording.name for recording in recordings], fingerprints)
    for recording, fingerprint in zip(recordings, fingerprints, strict=True):
        if bundle.provenance.use_of(fingerprint) == "fitted":
            message = f"the guard was fitted on {recording.name}, so this check flatters it"
            warnings.warn(message, StreamGuardWarning, stacklevel=2)
    return checked(bundle, recordings, steps_on(bundle, recordings))


def checked(bundle: Bundle, recordings: Sequence[Recording], steps: Sequence[Step]) -> Check:
    """`steps` are the guard's on these recordings."""
    check = decide(bundle.config, [answer_of(step, bundle) for step in steps], any(one.synthetic for one in recordings))
    markers = bundle.config.epochs.markers
    if not any(event.marker in markers for one in recordings for event in one.events):
        found = ", ".join(list(recordings[0].event_counts())[:20]) or "no events"
        return check.model_copy(update={"hint": f"none of the markers {', '.join(markers)} came; there were {found}"})
    if check.verdict == "go" or not steps or (cause := next(causes(bundle, recordings, steps), None)) is None:
        return check
    return check.model_copy(update={"cause": cause.name, "hint": cause.hint})
