"""The message that the guard publishes for each epoch."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter, with_config

from streamguard_client.promise import Promise

Reason = Literal["ok", "attack", "alarm", "low_confidence", "bad_signal", "warming_up", "stream_gap", "late", "error"]
Mode = Literal["enforce", "shadow"]
REPLAY_PREFIX = "replay-"
"""Begins the `run` of a decision that no live guard made."""
STRICT = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)


@dataclass(frozen=True)
class Prediction:
    label: str
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Reading:
    """One detector's result."""

    score: float
    p_value: float


def guarantee_met(radius: float) -> float:
    """The guarantee that needs just this radius, in the radius's own unit."""
    return radius / needed_radius(1.0)


def needed_radius(guarantee: float) -> float:
    """Two streams within the guarantee have a midpoint within half of it, which cannot have both their labels."""
    return guarantee / 2


@dataclass(frozen=True)
class Proof:
    """No perturbation of the stream smaller than the radius could make the witness name another label."""

    radius: float
    """In epsilon: each channel's amplitude in calibration."""
    radius_uv: float
    """The same in microvolts, on the channel where that is least."""
    label: str

    def guarantees(self, label: str, guarantee: float) -> bool:
        return not guarantee or (self.label == label and self.radius > needed_radius(guarantee))


@dataclass(frozen=True)
class Leading:
    """The command that is building up. It is for feedback to the user, and must never move the device."""

    label: str
    nearness: float
    """From 0 to 1. It is 1 only on the accept."""


@dataclass(frozen=True)
class EpochSpan:
    """Times are in the stream's clock."""

    start: float
    end: float
    marker: str | None


@with_config(STRICT)
@dataclass(frozen=True, kw_only=True)
class Decision:
    """Accept or reject for one epoch. Treat an expired or missing decision as a reject."""

    schema: Literal[1] = 1
    guard: str
    run: str
    """Changes each time that a guard starts."""
    seq: int
    """Counts the run's decisions from 0."""
    mode: Mode
    decision: Literal["accept", "reject"]
    reason: Reason
    cause: str | None = None
    """On a reject, one word for what rejected it: a detector's name, `flat`, `loop` and so on. The list is open."""
    channel: str | None = None
    """The one channel that is to blame for a `bad_signal`, if there is one."""
    alarm: bool = False
    """Whether the alarm stands after this epoch."""
    detail: str
    command: str | None
    """The class or the selected item on accept, null on reject."""
    leading: Leading | None = None
    """Null if no command is building up, and where each accepted epoch is a command."""
    prediction: Prediction | None
    p_value: float | None
    """The share of clean calibration windows that looked at least as suspicious."""
    detectors: dict[str, Reading]
    proof: Proof | None = None
    """Null without a witness, or if the epoch could not be scored. In a selection it is of all its flashes so far."""
    promise: Promise = field(default_factory=Promise)
    """What the guard enforces. A release that does not say is taken to promise nothing."""
    stimulus_repeats: bool = False
    """Whether a secret stimulus has shown the same again in this run. Nothing is then promised against an attacker."""
    undelivered: bool = False
    """True only in a log, for a command that the broker had not passed on when it expired."""
    epoch: EpochSpan
    bridged_s: float = 0.0
    """How much of the epoch was lost on the way, and has been filled in."""
    issued_at: float
    """Unix time."""
    expires_at: float
    """Unix time."""
    latency_ms: float
    bundle: str

    @property
    def accepted(self) -> bool:
        return self.decision == "accept"

    @property
    def own_proof(self) -> Proof | None:
        """The proof, if the witness names the command, or else the label that leads or was predicted."""
        named = self.leading or self.prediction
        label = self.command or (named.label if named else None)
        return self.proof if self.proof and self.proof.label == label else None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self, default=vars, allow_nan=False)

    @staticmethod
    def from_json(text: str | bytes) -> "Decision":
        """Unknown fields are ignored. Raises ValueError if the text is no decision."""
        return DECISION.validate_json(text)


DECISION = TypeAdapter(Decision)
