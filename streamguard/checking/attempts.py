"""A guard, with its own command rule, on recordings that say what the user wanted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.provenance import CommandTally
from streamguard.causes import Cause
from streamguard.guard.check_status import threshold_of
from streamguard.guard.exposure import USUAL_SPACING_S, cue_spacing_s
from streamguard.guard.pipeline import Pipeline, Step
from streamguard.paradigms.intentions import (
    UNLABELLED,
    Intention,
    annotated_intentions,
    cued_intentions,
    intention_at,
    unlabelled,
)
from streamguard.paradigms.registry import rule_for
from streamguard.preprocessing.epoching.stream import Format
from streamguard.recordings import Event, Recording
from streamguard.rules.rule import Rule

_DIGITS = 6
"""Of the times by which an epoch is matched with its cue."""


@dataclass(frozen=True)
class Played:
    recording: Recording
    steps: list[Step]
    intentions: list[Intention]
    owners: list[int | None]
    """For each step, its place among the intentions."""

    def attempts(self) -> Iterator[tuple[Intention, list[Step]]]:
        """Each intention that was judged after warm-up, with its steps."""
        owned = defaultdict(list)
        for step, owner in zip(self.steps, self.owners, strict=True):
            if owner is not None and step.decision.reason != "warming_up":
                owned[owner].append(step)
        return ((self.intentions[owner], steps) for owner, steps in owned.items())

    def labelled_steps(self) -> list[Step]:
        """Without those of the cues that were put into rest."""
        pairs = zip(self.steps, self.owners, strict=True)
        return [step for step, owner in pairs if owner is None or self.intentions[owner].label != UNLABELLED]


def play(bundle: Bundle, recording: Recording, takes_rest: bool = False, spacing_s: float = USUAL_SPACING_S) -> Played:
    """With `takes_rest`, what has no label is rest. A cued guard then meets a cue there every `spacing_s`."""
    config, rule = bundle.config, rule_for(bundle.config)
    if config.epochs.hop_s:
        steps, intentions = _steps(bundle, recording), annotated_intentions(config, recording)
        if takes_rest:
            intentions = sorted(intentions + unlabelled(recording, intentions), key=lambda one: one.start)
        spans = [step.decision.epoch for step in steps]
        return Played(recording, steps, intentions, [intention_at(intentions, one.start, one.end) for one in spans])

    added = _cues_at_rest(rule, recording, spacing_s) if takes_rest and not rule.selects else []
    cued = replace(recording, events=tuple(sorted([*recording.events, *added]))) if added else recording
    steps, cues, at_rest = _steps(bundle, cued), rule.cues(cued), {one.sample for one in added}
    intentions = [
        replace(one, label=UNLABELLED, idle=True) if cues[one.rows[0]].sample in at_rest else one
        for one in cued_intentions(rule, cued, cues, takes_rest)
    ]
    spans, clock = [step.decision.epoch for step in steps], recording.times()
    owner_at = {
        round(float(clock[cues[row].sample]) + start_s, _DIGITS): owner
        for owner, intention in enumerate(intentions)
        for row in intention.rows
        for start_s in config.epochs.offsets_s
    }
    return Played(recording, steps, intentions, [owner_at.get(round(one.start, _DIGITS)) for one in spans])


def play_check(bundle: Bundle, recordings: Sequence[Recording]) -> list[Played]:
    """Rest gives no command on cues unless a cue falls in it, so there it counts only for `false_per_hour`."""
    config, rule = bundle.config, rule_for(bundle.config)
    starts = [[one.start for one in cued_intentions(rule, own, rule.cues(own))] for own in recordings]
    spacing_s = cue_spacing_s(np.concatenate([np.diff(own) for own in starts]))
    takes_rest = bool(config.epochs.hop_s or config.policy.false_per_hour)
    guard = bundle if threshold_of(bundle) is not None else bundle.without_rates()
    return [play(guard, one, takes_rest, spacing_s) for one in recordings]


def _steps(bundle: Bundle, recording: Recording) -> list[Step]:
    pipeline = Pipeline(bundle, Format(recording.channels, recording.sfreq), 0, simulated=True)
    return [step for step in pipeline.play(recording) if step.decision.cause != Cause.CLASH]


def _cues_at_rest(rule: Rule, recording: Recording, spacing_s: float) -> list[Event]:
    epochs = rule.config.epochs
    last_s = max(epochs.offsets_s) + epochs.length_s
    rests = unlabelled(recording, cued_intentions(rule, recording, rule.cues(recording)))
    times = [time for one in rests for time in np.arange(one.start + spacing_s / 2, one.end - last_s, spacing_s)]
    return [Event(int(sample), next(iter(epochs.markers))) for sample in recording.times().searchsorted(times)]


def tally(runs: Sequence[Played]) -> CommandTally:
    attempts = right = wrong = false_at_rest = 0
    rest_s = 0.0
    for intention, steps in (attempt for run in runs for attempt in run.attempts()):
        given = [step.decision.command for step in steps if step.decision.accepted]
        if intention.idle:
            false_at_rest += len(given)
            rest_s += intention.end - max(intention.start, steps[0].decision.epoch.start)
        else:
            attempts += 1
            right += set(given) == {intention.label}
            wrong += bool(set(given) - {intention.label})
    return CommandTally(
        attempts=attempts,
        right=right,
        wrong=wrong,
        undecided=attempts - right - wrong,
        false_at_rest=false_at_rest,
        rest_minutes=round(rest_s / 60, 3),
    )
