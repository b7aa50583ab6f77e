"""Curing what a failed check has found, and checking again on cues that the cure has not seen."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

from streamguard.bundle import Bundle
from streamguard.bundle.provenance import Check
from streamguard.checking.delay import found_delay_s
from streamguard.checking.verifying import Verified, verify
from streamguard.config import StreamGuardWarning
from streamguard.config.progress import Progress, silent
from streamguard.fitting.adaptation import TooFewToAdaptError
from streamguard.fitting.calibration import calibrate
from streamguard.fitting.tuning import tune
from streamguard.paradigms.registry import paradigm_of
from streamguard.recordings import Recording

_CURABLE = ("bad_channel", "delay", "one_class", "changed")
"""The other causes lie in the wiring or the signal, which no calibration should learn to live with."""

Say = Callable[[str], None]


def is_curable(check: Check) -> bool:
    if check.verdict == "go":
        return False
    if check.cause:
        return check.cause in _CURABLE
    # With no cause found, a decoder that was judged on enough cues may still gain from adapting.
    return check.verdict == "no_go" or (check.rates is None and check.low is not None)


def mended(bundle: Bundle, check: Check, recordings: Sequence[Recording], progress: Progress, say: Say) -> Bundle:
    if check.delay_s is not None:
        # A threshold's cues must choose nothing, so under a stated rate only these recordings may find the delay.
        delay_s = found_delay_s(bundle, recordings) if bundle.config.needs_check else check.delay_s
        if delay_s is not None:
            say(f"Mending: setting epochs.delay_s to {delay_s:g}.")
            seen_eeg = bundle.seen_eeg.having("calibrated", bundle.config, recordings)
            return tune(replace(bundle, seen_eeg=seen_eeg), {"epochs.delay_s": delay_s})
    without = [*bundle.rebuilt, *([check.channel] if check.channel else [])]
    say(f"Mending: calibrating{f' without {check.channel}' if check.channel else ''}, and adapting if that helps.")
    # What calibration says of these cues is no news, and the fresh check has the last word.
    with warnings.catch_warnings(action="ignore", category=StreamGuardWarning):
        try:
            return calibrate(bundle, recordings, adapt=True, without=without, progress=progress, say=say)
        except TooFewToAdaptError as error:
            say(f"Not adapted: {error}.")
            return calibrate(bundle, recordings, without=without, progress=progress, say=say)


def verify_and_mend(
    bundle: Bundle, recordings: Sequence[Recording], progress: Progress = silent, say: Say = lambda line: None
) -> Verified:
    """The cure takes the earlier half of the recordings, or of a single one, and the check the rest."""
    first = verify(bundle, recordings)
    if not is_curable(first.check):
        return first
    say(f"The first check was {first.check.summary}.")
    earlier, later = _halves(bundle, recordings)
    # The later half is to be checked for the first time, by the guard as it is mended.
    unmended = replace(first.bundle, seen_eeg=bundle.seen_eeg)
    return verify(mended(unmended, first.check, earlier, progress, say), later)


def _halves(bundle: Bundle, recordings: Sequence[Recording]) -> tuple[Sequence[Recording], Sequence[Recording]]:
    if len(recordings) > 1:
        return recordings[: len(recordings) // 2], recordings[len(recordings) // 2 :]
    (recording,) = recordings
    intentions = paradigm_of(bundle.config).labelled(recording).intentions
    middle = len(recording.samples) // 2
    if intentions:
        # Just before the middle attempt, so that none is cut in two.
        middle = int(recording.times().searchsorted(intentions[len(intentions) // 2].start)) - 1
    earlier = replace(recording.crop(0, middle), name=f"the first half of {recording.name}")
    return [earlier], [replace(recording.crop(middle, len(recording.samples)), name=f"the rest of {recording.name}")]
