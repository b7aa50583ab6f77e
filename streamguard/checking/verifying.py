"""The check of a guard on cued recordings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.provenance import Check
from streamguard.bundle.stored_check import StoredCheck
from streamguard.checking import freshness, verdicts
from streamguard.checking.accuracy import Outcome, decide
from streamguard.checking.diagnosis import diagnoses
from streamguard.checking.scoresheet import scoresheet
from streamguard.checking.trial import answer_of, steps_on
from streamguard.config import Config, StreamGuardError
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import Played, play, without_rates
from streamguard.evaluation.truth import Truth
from streamguard.guard.check_status import threshold_of
from streamguard.guard.exposure import cue_spacing_s
from streamguard.guard.pipeline import Step
from streamguard.paradigms.registry import paradigm_of
from streamguard.preprocessing.epoching.cues import texts_of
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
    runs = _played(bundle, recordings, without_rates(config))
    steps = _cue_steps(bundle, recordings)
    check = _of_decoder(bundle, runs, steps).model_copy(update={"recorded_at": recorded_at})

    stored = None
    if has_one_rate and not (learnt or config.commands.secret):
        basis = np.frombuffer(bundle.basis, np.uint8)
        stored = StoredCheck(basis, recordings[0].sfreq, recorded_at, scoresheet(bundle, runs))
    result = bundle.child(stored_check=stored, seen_eeg=bundle.seen_eeg.having("checked", config, recordings))
    if config.needs_check and stored:
        tally = AttemptTable.of(runs if threshold_of(result) is None else _played(result, recordings)).tally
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
    runs = [play(bundle, one, config=without_rates(bundle.config)) for one in recordings]
    steps = _cue_steps(bundle, recordings)
    return _explained(_of_decoder(bundle, runs, steps), bundle, recordings, steps)


def _played(bundle: Bundle, recordings: Sequence[Recording], config: Config | None = None) -> list[Played]:
    """With their rest, as the paradigm counts it."""
    paradigm = paradigm_of(bundle.config)
    starts = [[one.start for one in paradigm.labelled(recording).intentions] for recording in recordings]
    spacing_s = cue_spacing_s(np.concatenate([np.diff(own) for own in starts]))
    labelled = [paradigm.for_check(recording, spacing_s) for recording in recordings]
    return [play(bundle, one.recording, Truth.of(one, bundle.config), config=config) for one in labelled]


def _cue_steps(bundle: Bundle, recordings: Sequence[Recording]) -> list[Step]:
    return steps_on(bundle, recordings) if paradigm_of(bundle.config).decoder_can_be_scored() else []


def _of_decoder(bundle: Bundle, runs: Sequence[Played], steps: Sequence[Step]) -> Check:
    config = bundle.config
    check = decide(config, [answer_of(step, bundle) for step in steps], any(run.recording.synthetic for run in runs))
    tally = AttemptTable.of(runs).tally
    check = check.model_copy(update={"commands": tally})
    return _with(check, verdicts.on_commands(config, tally)) if paradigm_of(config).combines_epochs else check


def _with(check: Check, outcome: Outcome) -> Check:
    return check.model_copy(update=vars(outcome))


def _explained(check: Check, bundle: Bundle, recordings: Sequence[Recording], steps: Sequence[Step]) -> Check:
    config = bundle.config
    markers, paradigm = config.epochs.markers, paradigm_of(config)
    if check.verdict == "go":
        return check
    if any(map(is_sealed, recordings)):
        return check.model_copy(update={"hint": "the markers are sealed; give their key with --key"})
    if not any(text in markers or paradigm.is_cue(text) for one in recordings for text in texts_of(config, one)):
        expected = ", ".join(markers) or paradigm.cue_names
        hint = f"none of the markers {expected} came; there were {recordings[0].some_markers}"
        return check.model_copy(update={"hint": hint})
    if (paradigm.decoder_can_be_scored() and not steps) or (
        cause := next(diagnoses(bundle, recordings, steps), None)
    ) is None:
        return check
    return check.model_copy(
        update={"cause": cause.name, "hint": cause.hint, "channel": cause.channel, "delay_s": cause.delay_s}
    )
