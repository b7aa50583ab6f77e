"""What a command rule is, and the default: each accepted epoch is a command."""

from dataclasses import dataclass, replace

from streamguard.guard.alarm import CLEAN_SURPRISE
from streamguard.guard.verdict import Verdict
from streamguard.preprocessing.epoching.epocher import Due
from streamguard.preprocessing.epoching.history import Window
from streamguard.witness.witness import Prover
from streamguard_client.decision import Leading

NEARLY = 0.99
"""The nearness of a command that lacks only its proof, or an epoch to carry it."""


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    """Its reason is `ok` only if there is a command."""
    command: str | None = None
    leading: Leading | None = None


class Rule:
    def mark(self, marker: str, time: float) -> None:
        """Every marker passes here."""

    def switch_to(self, prover: Prover | None) -> None:
        """Another source begins, whose samples count from zero."""

    def before_policy(self, verdict: Verdict) -> Verdict:
        """The judge's verdict, as the alarm and the clock should take it."""
        return verdict

    def __call__(self, verdict: Verdict, due: Due, window: Window | None) -> Ruling:
        """Each due epoch passes here once, after the policy."""
        return Ruling(verdict, accepted_label(verdict))


def accepted_label(verdict: Verdict) -> str | None:
    return verdict.prediction.label if verdict.prediction and verdict.reason == "ok" else None


def unalarming(verdict: Verdict) -> Verdict:
    """The same, but no evidence of an attack."""
    return verdict if verdict.surprise is None else replace(verdict, surprise=min(verdict.surprise, CLEAN_SURPRISE))
