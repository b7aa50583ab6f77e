"""The check of a guard on cued recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.provenance import Check
from streamguard.bundle.stored_check import StoredCheck
from streamguard.checking import attempts, freshness, verdicts
from streamguard.checking.accuracy import Outcome, decide
from streamguard.checking.diagnosis import diagnoses
from streamguard.checking.scoresheet import scoresheet
from streamguard.checking.trial import answer_of, counted, steps_on
from streamguard.config import StreamGuardError
from streamguard.guard.check_status import threshold_of
from streamguard.guard.pipeline import Step
from streamguard.preprocessing.epoching.cues import cue_names, is_cue, texts_of
from streamguard.recordings import Recording
from streamguard.recordings.sealed import is_sealed


@dataclass(frozen=True)
class Verified:
    check: Check
    bundle: Bundle
    """With the check in it."""


def verify(bundle: Bundle, recordings: Sequence[Recording]) -> Verified:
    """The check, and the threshold that it gives. Only cues that the guard has never learnt from can give a go."""
    if not recordings:
        raise StreamGuardError("a check needs at least one recording")
    config = bundle.config
    freshness.refuse_overlaps(config, recordings)
    has_one_rate = all(one.sfreq == recordings[0].sfreq for one in recordings)
    if config.needs_check and not has_one_rate:
        raise StreamGuardError("a threshold holds for one sampling rate, so check on recordings that share theirs")
    learnt = freshness.learnt_from(bundle, recordings)
    recorded_at = min(bundle.seen_eeg.recorded_at(config, one) for one in recordings)
    runs = attempts.play_check(replace(bundle, stored_check=None, known_as=bundle.checksum), recordings)
    steps = _cue_steps(bundle, runs)
    check = _of_decoder(bundle, runs, steps).model_copy(update={"recorded_at": recorded_at})

    stored = None
    if has_one_rate and not (learnt or config.commands.secret):
        basis = np.frombuffer(bundle.basis, np.uint8)
        stored = StoredCheck(basis, recordings[0].sfreq, recorded_at, scoresheet(bundle, runs))
    result = bundle.child(stored_check=stored, seen_eeg=bundle.seen_eeg.having("checked", config, recordings))
    if config.needs_check and stored:
        tally = attempts.tally(runs if threshold_of(result) is None else attempts.play_check(result, recordings))
        found = verdicts.on_rates(config, stored, tally)
        check = _with(check, found.outcome).model_copy(update={"commands": tally, "rates": found.rates})
    check = _explained(check, bundle, recordings, steps)

    if learnt and (config.needs_check or check.verdict != "no_go"):
        check = _with(check, Outcome("too_few", f"{learnt}, and a check needs fresh cues"))
    elif check.verdict == "go" and (stale := freshness.older_than_failure(bundle, recordings)):
        check = _with(check, Outcome("too_few", f"{stale}, and only fresh cues can clear a no-go"))
    # A check that decides nothing must not clear a failed one, nor hide a go that still counts.
    last = bundle.last_check
    keeps_last = check.verdict == "too_few" and last and (last.verdict == "no_go" or not (config.needs_check or learnt))
    return Verified(check, result.recording(last_check=last if keeps_last else check))


def check_decoder(bundle: Bundle, recordings: Sequence[Recording]) -> Check:
    """Whether the decoder works, with no regard to a stated rate."""
    runs = [attempts.play(bundle.without_rates(), one) for one in recordings]
    steps = _cue_steps(bundle, runs)
    return _explained(_of_decoder(bundle, runs, steps), bundle, recordings, steps)


def _cue_steps(bundle: Bundle, runs: Sequence[attempts.Played]) -> list[Step]:
    if bundle.config.commands.items:
        return []
    if bundle.on_cues() is bundle and bundle.config.epochs.markers:
        return counted(step for run in runs for step in run.labelled_steps())
    return steps_on(bundle, [run.recording for run in runs])


def _of_decoder(bundle: Bundle, runs: Sequence[attempts.Played], steps: Sequence[Step]) -> Check:
    config = bundle.config
    check = decide(config, [answer_of(step, bundle) for step in steps], any(run.recording.synthetic for run in runs))
    tally = attempts.tally(runs)
    check = check.model_copy(update={"commands": tally})
    return _with(check, verdicts.on_commands(config, tally)) if config.commands.has_rule else check


def _with(check: Check, outcome: Outcome) -> Check:
    return check.model_copy(update=vars(outcome))


def _explained(check: Check, bundle: Bundle, recordings: Sequence[Recording], steps: Sequence[Step]) -> Check:
    config = bundle.config
    markers = config.epochs.markers
    if check.verdict == "go":
        return check
    if any(map(is_sealed, recordings)):
        return check.model_copy(update={"hint": "the markers are sealed; give their key with --key"})
    if not any(text in markers or is_cue(config, text) for one in recordings for text in texts_of(config, one)):
        found = ", ".join(list(recordings[0].event_counts())[:20]) or "no events"
        return check.model_copy(
            update={"hint": f"none of the markers {', '.join(markers) or cue_names(config)} came; there were {found}"}
        )
    if not (steps or config.commands.items) or (cause := next(diagnoses(bundle, recordings, steps), None)) is None:
        return check
    return check.model_copy(
        update={"cause": cause.name, "hint": cause.hint, "channel": cause.channel, "delay_s": cause.delay_s}
    )
