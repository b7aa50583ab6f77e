"""What spellers and coded lights share: an attempt is a selection, in which the user watches one item."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

from streamguard.arrays import Array
from streamguard.paradigms.intentions import Intention, Labelled
from streamguard.paradigms.paradigm import Paradigm, Stimulus
from streamguard.preprocessing.epoching.cues import cues_among, texts_of
from streamguard.recordings import Event, Recording
from streamguard.recordings.markers import parts_of
from streamguard.rules.borders import Borders


class Selections(Paradigm, Stimulus):
    attempts_name = "selections"
    rest_name = "rest, in which the items flash and the user watches none"
    least_attempts = 3
    classes_are_commands = False

    def selections(self, recording: Recording, cues: Sequence[Event]) -> list[range]:
        """The places among the cues of each selection, as a running guard tells them apart."""
        config, clock = self.config, recording.times()
        said = [(sample, parts_of(text, config.epochs.marker_pattern)[0]) for sample, text in recording.markers()]
        starts = deque(clock[sample] for sample, marker in said if marker in config.commands.start_markers)
        borders = Borders(config)
        owners = []
        for cue in cues:
            time = float(clock[cue.sample])
            while starts and starts[0] <= time + config.epochs.cue_gap_s:
                borders.start(starts.popleft())
            owners.append(borders.place(time, cue.code or ""))
        firsts = [row for row in range(len(cues)) if row == 0 or owners[row] is not owners[row - 1]]
        return [range(first, stop) for first, stop in pairwise([*firsts, len(cues)])]

    def intention(self, cue_times: Array, rows: range, label: str, is_idle: bool) -> Intention:
        return super().intention(cue_times, rows, label, is_idle).model_copy(update={"flashes": len(rows)})

    def heard_cues(self, recording: Recording) -> list[Event]:
        """Each with its own text as the marker."""
        return cues_among(set(filter(self.is_cue, texts_of(self.config, recording))), self.config, recording)

    def rounds(self, recording: Recording) -> Iterator[list[str]]:
        cues, size = self.cues(recording), self.round_size
        for intention in self.intentions(recording, cues):
            for first in intention.rows[: len(intention.rows) - size + 1 : size]:
                yield [cue.code or "" for cue in cues[first : first + size]]

    def for_check(self, recording: Recording, spacing_s: float) -> Labelled:
        """A selection with no label is rest."""
        if not self.config.policy.false_per_hour:
            return self.labelled(recording)
        cues = self.cues(recording)
        return Labelled(recording, cues, self.intentions(recording, cues))

    def stimulus(self) -> Stimulus:
        return self

    def targets(self, owned: Sequence[Array], intentions: Sequence[Intention]) -> list[Array]:
        return list(owned)
