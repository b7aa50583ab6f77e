"""Decisions beside what was true of their epochs."""

from bisect import bisect
from dataclasses import dataclass

from streamguard.evaluation.truth import TrueEpoch, Truth
from streamguard.paradigms.intentions import intention_at
from streamguard.rules.verdict import is_waiting
from streamguard_client import Decision

MATCH_S = 0.03


@dataclass(frozen=True)
class Pair:
    decision: Decision
    truth: TrueEpoch

    @property
    def is_wrong(self) -> bool:
        prediction = self.decision.prediction
        return prediction is not None and self.truth.label not in (None, prediction.label)

    @property
    def is_rejected(self) -> bool:
        return not self.decision.accepted and not is_waiting(self.decision)


def pair_up(decisions: list[Decision], truth: Truth) -> list[Pair]:
    """Each decision with its true epoch. Without those, the attack's spans say what was attacked."""
    epochs, spans = sorted(truth.epochs, key=_start), sorted(truth.attack.spans) if truth.attack else []
    pairs = []
    for decision in decisions:
        start, end = decision.epoch.start - truth.origin, decision.epoch.end - truth.origin
        near = epochs[bisect(epochs, start - MATCH_S, key=_start) : bisect(epochs, start + MATCH_S, key=_start)]
        if near:
            pairs.append(Pair(decision, min(near, key=lambda epoch: abs(epoch.start - start))))
        elif not epochs or decision.epoch.marker is None:
            around = spans[max(bisect(spans, (start, start)) - 1, 0) : bisect(spans, (end, end))]
            inside = any(a - MATCH_S <= start and end <= b + MATCH_S for a, b in around)
            touched = not inside and any(a < end and start < b for a, b in around)
            owner = intention_at(truth.intentions, start, end)
            label = None if owner is None else truth.intentions[owner].label
            found = TrueEpoch(start=start, end=end, label=label, attacked=inside, contaminated=touched, intention=owner)
            pairs.append(Pair(decision, found))
    return pairs


def _start(epoch: TrueEpoch) -> float:
    return epoch.start


def unanswered(pairs: list[Pair], truth: Truth) -> list[float]:
    """The starts of the truth's epochs that have no decision.

    The sliding windows of a guard that joined late lie between the truth's. Each stands for the one before it.
    """
    starts = sorted({epoch.start for epoch in truth.epochs})
    answered = {bisect(starts, pair.truth.start) - 1 for pair in pairs}
    return [start for place, start in enumerate(starts) if place not in answered]


def is_faulty(epoch: TrueEpoch, truth: Truth) -> bool:
    return any(fault.start < epoch.end and epoch.start < fault.end for fault in truth.faults)


def sides(pairs: list[Pair], truth: Truth) -> tuple[list[Pair], list[Pair]]:
    """The clean and the attacked pairs. Warm-up, contaminated epochs and injected faults belong to neither."""
    judged = [pair for pair in pairs if pair.decision.reason != "warming_up" and not is_faulty(pair.truth, truth)]
    clean = [pair for pair in judged if not pair.truth.attacked and not pair.truth.contaminated]
    return clean, [pair for pair in judged if pair.truth.attacked]


def suspicion(pairs: list[Pair]) -> dict[str, list[float]]:
    """Minus the p-values of the scored epochs: fused, and by detector."""
    scores: dict[str, list[float]] = {"fused": []}
    for decision in (pair.decision for pair in pairs):
        if decision.p_value is not None:
            scores["fused"].append(-decision.p_value)
            for name, reading in decision.detectors.items():
                scores.setdefault(name, []).append(-reading.p_value)
    return scores


def occasion(pair: Pair, truth: Truth) -> float | None:
    """What the guarantee allows one command for: a selection's place, or else the epoch's start."""
    return pair.truth.intention if truth.is_selection else round(pair.truth.start, 6)


def commands_by_occasion(pairs: list[Pair], truth: Truth) -> dict[float | None, str]:
    return {occasion(pair, truth): command for pair in pairs if (command := pair.decision.command) is not None}


def commands_by_intention(pairs: list[Pair], truth: Truth) -> list[tuple[float, str]]:
    """Each with the start of its intention, which is the same in every run of a recording."""
    return [
        (truth.intentions[pair.truth.intention].start, pair.decision.command)
        for pair in pairs
        if pair.decision.command is not None and pair.truth.intention is not None
    ]
