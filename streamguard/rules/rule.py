"""What a command rule is, and the plainest one: each accepted epoch is a command."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.leads import Leads, leads_of
from streamguard.bundle.odds import Odds
from streamguard.config import Config
from streamguard.markers.reader import Marker
from streamguard.preprocessing.epoching.cues import CueName
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.rules.verdict import Demands, Verdict
from streamguard.witness.witness import Prover
from streamguard_client.decision import Prediction, needed_radius

NEARLY = 0.99
"""The nearness of a command that lacks only its proof, or an epoch to carry it."""


@dataclass(frozen=True)
class Pace:
    apart: int
    """The fewest windows from one command to the next."""
    before: int
    """How many windows before its own a command rests on."""


@dataclass(eq=False)
class Rule:
    config: Config
    odds: Odds = field(default_factory=Odds)
    least_lead: float | None = None
    """The threshold of a stated rate."""
    known_rounds: Sequence[int] = ()
    """Digests of the stimulus that the guard was fitted on."""
    prover: Prover | None = None

    # In a running guard.

    @property
    def demands(self) -> Demands:
        return Demands(least_lead=self.least_lead)

    @property
    def has_repeated(self) -> bool:
        """Whether a secret stimulus has shown the same again."""
        return False

    @property
    def problems(self) -> dict[str, str]:
        """What is wrong with the stimulus or the user's response to it, by its name in a status."""
        return {}

    def switch_to(self, prover: Prover | None) -> None:
        """A source begins, whose samples count from zero."""
        self.prover = prover

    def mark(self, marker: Marker, is_cue: bool) -> CueName | None:
        """Every marker passes here. For a cue, returns the name that its epochs will be due under."""
        return marker.text if is_cue else None

    def __call__(self, verdict: Verdict, due: Due) -> Verdict:
        """Each due epoch passes here once, after the policy. A rule can give no command on one that is rejected."""
        return replace(verdict, command=verdict.accepted_label)

    def attempt_of(self, due: Due) -> Hashable | None:
        """What the epoch that was just ruled on shares with the others of its cue or selection."""
        return due.cue_time

    # For the threshold of a stated rate: docs/risk.md.

    @property
    def outcomes(self) -> tuple[str, ...]:
        """What has a lead: the commands, and any idle classes."""
        return self.config.epochs.labels

    def leads(self, verdicts: Sequence[Verdict], markers: Sequence[str | None], guarantee: float) -> Leads:
        """Of one attempt's epochs. Only `sendable` heeds rejects."""
        leads = Leads.unscored(len(verdicts), len(self.outcomes))
        for row, verdict in enumerate(verdicts):
            window, outputs = verdict.window, verdict.outputs
            if outputs.logits:
                leads.own[row] = leads_of(np.array(outputs.logits))
            if label := verdict.accepted_label:
                leads.sendable[row, self.outcomes.index(label)] = outputs.lead
            if self.prover and window:
                # A perturbation might also mend what made the epoch unsound.
                witnessed = outputs.witness or self.prover.read(window.filtered)
                sizes = guarantee, needed_radius(guarantee)
                leads.witness[row] = leads_of(witnessed.logits)
                leads.set_reach(row, *self.prover.reach(witnessed, window.index, window.clearance_sd, sizes))
        return leads

    def completing(self, leads: Array, starts: Array) -> Array:
        """(epochs, outcomes) to the same: the threshold under which a command could be given at each epoch.

        It must hold whatever the rule's state, and whichever other epochs are rejected.
        """
        return leads

    @property
    def pace(self) -> Pace:
        """On sliding windows."""
        return Pace(apart=1, before=0)


class ItemRule(Rule):
    """A command is one of several items, chosen from many cues."""

    _attempt: Hashable | None = None

    def attempt_of(self, due: Due) -> Hashable | None:
        return self._attempt

    @property
    def demands(self) -> Demands:
        """One cue is seldom clear, and need not be: its probability says how little it counts."""
        return Demands(must_be_clear=False, doubt_is_suspicious=False)

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.config.commands.selectable

    def flash_log_odds(self, prediction: Prediction) -> float:
        """Of a flash being a target, against one that says nothing."""
        labels = self.config.epochs.labels
        target = labels.index(self.config.commands.target)
        lit = prediction.probabilities[labels[target]] + 1e-300
        unlit = prediction.probabilities[labels[1 - target]] + 1e-300
        return float(np.log(lit / unlit)) - self.odds.neutral(target, 1 - target)
