"""What the user of a recording wanted, and which of its trials serve each wish."""

from dataclasses import dataclass

import numpy as np

from streamguard.arrays import Array
from streamguard.evaluation.truth import TrueIntention
from streamguard.paradigms.intentions import annotated_intentions, cued_intentions, intention_at
from streamguard.simulator.trials import Trials


@dataclass(frozen=True)
class Intentions:
    each: list[TrueIntention]
    owners: list[int | None]
    """For each trial, its place in `each`."""

    @classmethod
    def of(cls, trials: Trials) -> "Intentions":
        config, recording, rule = trials.prepared.config, trials.prepared.recording, trials.rule
        if config.epochs.hop_s:
            found = annotated_intentions(config, recording)
        else:
            found = cued_intentions(rule, recording, trials.cues.tolist())
        each = [
            TrueIntention(
                start=one.start,
                end=one.end,
                label=one.label,
                idle=one.idle,
                flashes=len(one.rows) if rule.selects else 0,
            )
            for one in found
        ]
        if config.epochs.hop_s:
            starts = trials.times[:, 0].tolist()
            return cls(each, [intention_at(each, start, start + config.epochs.length_s) for start in starts])
        owners = {row: place for place, one in enumerate(found) for row in one.rows}
        return cls(each, [owners.get(row) for row in range(len(trials))])

    def rows(self, place: int) -> Array:
        return np.flatnonzero([owner == place for owner in self.owners])
