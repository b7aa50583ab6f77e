"""A marker asks the user for a command, as in motor imagery or SSVEP with cues."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.paradigms.intentions import Labelled, unlabelled
from streamguard.paradigms.paradigm import Paradigm
from streamguard.preprocessing.recorded.prepared import Prepared
from streamguard.recordings import Event, Recording
from streamguard.recordings.sealed import refuse_sealed


class Cued(Paradigm):
    @classmethod
    def is_asked_for(cls, config: Config) -> bool:
        return True

    def check_cues(self, recording: Recording) -> None:
        refuse_sealed(recording)
        if recording.events:
            self.check_labels(recording)

    def never_judges(self, prepared: Prepared, starts: Sequence[int]) -> Array:
        """Those that hold a cue, unless its own epochs do."""
        cues = prepared.cues()
        onsets = np.array([prepared.resampler.to_output(cue.event.sample) for cue in cues])

        def hold_cue(firsts: Sequence[int]) -> Array:
            return np.asarray(
                onsets.searchsorted(firsts, "right") < onsets.searchsorted(np.add(firsts, prepared.n_times))
            )

        return hold_cue(starts) & (not hold_cue([start for cue in cues for start in cue.starts]).any())

    def for_check(self, recording: Recording, spacing_s: float) -> Labelled:
        """Rest gives no command unless a cue falls in it. So it counts only for `false_per_hour`, and gets cues."""
        labelled, epochs = self.labelled(recording), self.config.epochs
        if not self.config.policy.false_per_hour:
            return labelled
        times = [
            time
            for rest in unlabelled(recording, labelled.intentions)
            for time in np.arange(rest.start + spacing_s / 2, rest.end - epochs.reach_s, spacing_s)
        ]
        at_rest = set(recording.times().searchsorted(times).tolist())
        added = [Event(sample, next(iter(epochs.markers))) for sample in at_rest]
        cued = self.labelled(replace(recording, events=tuple(sorted([*recording.events, *added]))))
        intentions = [one.as_rest() if cued.cues[one.rows[0]].sample in at_rest else one for one in cued.intentions]
        return replace(cued, intentions=intentions)
