"""A guard, with its own command rule, on recordings that say what the user wanted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from streamguard.guard.bundle import Bundle
from streamguard.guard.commands.intentions import Intention, annotated_intentions, cued_intentions, intention_at
from streamguard.guard.commands.registry import rule_for
from streamguard.guard.pipeline import Pipeline, Step
from streamguard.guard.provenance import CommandTally
from streamguard.preprocessing.epoching.stream import Format
from streamguard.recordings import Recording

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


def play(bundle: Bundle, recording: Recording, takes_rest: bool = False) -> Played:
    """With `takes_rest`, a recording with no aim in it is taken for rest."""
    config = bundle.config
    pipeline = Pipeline(bundle, Format(recording.channels, recording.sfreq), 0, simulated=True)
    steps = [step for step in pipeline.play(recording) if step.decision.cause != "clash"]
    spans = [step.decision.epoch for step in steps]
    if config.epochs.hop_s:
        intentions = annotated_intentions(config, recording)
        if takes_rest and not intentions:
            intentions = [Intention(0.0, float(recording.times()[-1]), "", idle=True)]
        return Played(recording, steps, intentions, [intention_at(intentions, one.start, one.end) for one in spans])
    rule = rule_for(config)
    cues = rule.cues(recording)
    intentions = cued_intentions(rule, recording, cues, takes_rest)
    clock = recording.times()
    owner_at = {
        round(float(clock[cues[row].sample]) + start_s, _DIGITS): owner
        for owner, intention in enumerate(intentions)
        for row in intention.rows
        for start_s in config.epochs.offsets_s
    }
    return Played(recording, steps, intentions, [owner_at.get(round(one.start, _DIGITS)) for one in spans])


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
