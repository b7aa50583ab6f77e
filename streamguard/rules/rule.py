"""What a command rule is, and the default: each accepted epoch is a command.

A rule is the last stage of a running guard. It also answers what fitting, checking, attacks and reports need to know
about its kind of BCI, so that none of them asks which rule it is.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.leads import Leads, leads_of
from streamguard.bundle.odds import Odds
from streamguard.config import Config, StreamGuardError
from streamguard.guard.scoring import Demands, Judgement
from streamguard.markers.reader import Marker
from streamguard.preprocessing.epoching.cues import is_cue, labelled_cues
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.recordings import Event, Recording
from streamguard.rules.verdict import Verdict
from streamguard.witness.registry import DECODERS
from streamguard.witness.witness import Prover, Witness
from streamguard_client.decision import Leading, needed_radius

NEARLY = 0.99
"""The nearness of a command that lacks only its proof, or an epoch to carry it."""


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    """Its reason is `ok` only if there is a command."""
    command: str | None = None
    leading: Leading | None = None


@dataclass(frozen=True)
class Attempt:
    """One cue or one selection of a recording."""

    rows: range
    """Its places among the recording's cues."""
    wanted: str | None
    """The item or class that the user wanted, if the recording says."""
    is_idle: bool = False


@dataclass(frozen=True)
class Pace:
    apart: int
    """The fewest windows from one command to the next."""
    before: int
    """How many windows before its own a command rests on."""


class Rule:
    selects: ClassVar[bool] = False
    """Whether a command is a choice among items, made of many cues. Its classifier then scores cues, not commands."""
    witness_kinds: ClassVar[tuple[str, ...]] = tuple(DECODERS)

    def __init__(self, config: Config, odds: Odds | None = None, least_lead: float | None = None) -> None:
        """`least_lead` is the threshold of a stated rate."""
        self.config = config
        self._least_lead = least_lead
        self._odds = odds or Odds()
        self._prover: Prover | None = None

    @classmethod
    def is_asked_for(cls, config: Config) -> bool:
        return True

    # In a running guard.

    @property
    def demands(self) -> Demands:
        return Demands(least_lead=self._least_lead)

    def switch_to(self, prover: Prover | None) -> None:
        """A source begins, whose samples count from zero."""
        self.check_witness(prover.witness if prover else None)
        self._prover = prover

    def take_up(self, config: Config, least_lead: float | None) -> None:
        """A new check has come, with its rates and its threshold."""
        self.config = config
        self._least_lead = least_lead

    def mark(self, heard: Marker) -> str | None:
        """Every marker passes here. For a cue, returns the name that its epochs will be due under."""
        return heard.text if is_cue(self.config, heard.text) else None

    def published(self, cue: str | None) -> str | None:
        """What a decision may say of its cue."""
        return cue

    def remember(self, digests: Iterable[int]) -> None:
        """The rounds of the stimulus that the guard was fitted on."""

    @property
    def problem(self) -> str | None:
        """What is wrong with the stimulus."""
        return None

    def __call__(self, judgement: Judgement, due: Due) -> Ruling:
        """Each due epoch passes here once, after the policy. A rule can give no command on one that is rejected."""
        return Ruling(judgement.verdict, accepted_label(judgement.verdict))

    # For everything else.

    def check_witness(self, witness: Witness | None) -> None:
        if witness and witness.decoder.name not in self.witness_kinds:
            kind = self.witness_kinds[0]
            raise StreamGuardError(
                f"a selection needs a {kind} witness, and this guard's is {witness.decoder.name}; "
                f'fit it with witness.kind = "{kind}"'
            )

    def cues(self, recording: Recording) -> list[Event]:
        """The cues that a running guard would hear, each with its class as the marker."""
        return labelled_cues(self.config, recording)

    def training_cues(self, recording: Recording) -> list[Event]:
        """The same for training, for which a recording may do that a guard could not run on."""
        return labelled_cues(self.config, recording)

    def attempts(self, recording: Recording, cues: Sequence[Event]) -> list[Attempt]:
        """`cues` are some of `self.cues(recording)`, in order."""
        idle = self.config.commands.idle
        return [Attempt(range(row, row + 1), cue.marker, cue.marker in idle) for row, cue in enumerate(cues)]

    def lit(self, cues: Sequence[Event]) -> Array | None:
        """(cues, items): 1 where a cue lights an item. None if the cues are the commands themselves."""
        return None

    @property
    def round_size(self) -> int:
        """How many cues of a selection are drawn together."""
        return 1

    def response(self, text: str, item: str) -> Array:
        """How a user who looks at the item answers each symbol of this cue. A flash is one symbol."""
        raise NotImplementedError

    def guess(self, random: np.random.Generator) -> list[str]:
        """The markers of a round that might be shown."""
        raise NotImplementedError

    # For a check of a stated rate: docs/risk.md.

    @property
    def outcomes(self) -> tuple[str, ...]:
        """What has a lead: the commands, and any idle classes."""
        return self.config.epochs.labels

    def leads(self, judgements: Sequence[Judgement], markers: Sequence[str | None], guarantee: float) -> Leads:
        """Of consecutive epochs; in a selection, of all its flashes. Only `sendable` heeds rejects."""
        leads = Leads.unscored(len(judgements), len(self.outcomes))
        for row, judgement in enumerate(judgements):
            window = judgement.window
            if judgement.logits:
                leads.own[row] = leads_of(np.array(judgement.logits))
            if label := accepted_label(judgement.verdict):
                leads.sendable[row, self.outcomes.index(label)] = judgement.lead
            if self._prover and window:
                # A perturbation might also mend what made the epoch unsound.
                output = judgement.witnessed or self._prover.read(window.filtered)
                sizes = guarantee, needed_radius(guarantee)
                leads.witness[row] = leads_of(output.logits)
                leads.set_reach(row, *self._prover.reach(output, window.index, window.clearance_sd, sizes))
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


def accepted_label(verdict: Verdict) -> str | None:
    return verdict.prediction.label if verdict.prediction and verdict.reason == "ok" else None


def held(verdict: Verdict, cause: str, detail: str) -> Verdict:
    """The verdict on an epoch that gives no command. An earlier reject keeps its own cause."""
    return verdict.overruled("low_confidence", cause, detail) if verdict.reason == "ok" else verdict
