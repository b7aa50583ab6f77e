"""A log, scored against what the simulator really did."""

import json
from bisect import bisect
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from streamguard.config import StreamGuardError
from streamguard.messages import Decision
from streamguard.reporting.statistics import Share, auc, balanced_accuracy
from streamguard.simulator.truth import TrueEpoch, Truth

_MATCH_S = 0.03
_OPENING = '{"schema": 1,'
_NOTHING = Share.among([])


@dataclass(frozen=True)
class Log:
    decisions: list[Decision]
    torn_lines: list[int]

    @classmethod
    def read(cls, path: Path) -> "Log":
        """A kill while writing leaves a torn line, and a power cut one of NUL bytes. Both are passed over."""
        decisions, torn = [], []
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, written in enumerate(file, 1):
                line = written.replace("\0", " ").strip()
                try:
                    decisions += [Decision.from_json(line)] if line else []
                except ValueError as error:
                    is_cut = line.startswith(_OPENING) or _OPENING.startswith(line) or written.startswith("\0" * 8)
                    if not is_cut or _is_json(line):
                        raise StreamGuardError(f"{path}, line {number}, is not a decision of schema 1") from error
                    torn.append(number)
                else:
                    torn += [number] if "\0" in written and not line else []
        return cls(decisions, torn)


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


@dataclass(frozen=True)
class Pair:
    decision: Decision
    truth: TrueEpoch

    @property
    def is_wrong(self) -> bool:
        prediction = self.decision.prediction
        return prediction is not None and self.truth.label not in (None, prediction.label)


@dataclass(frozen=True, kw_only=True)
class Report:
    schema: int = 1
    data: str
    """`real`, `synthetic`, or `unknown` without a truth file."""
    decisions: int
    accepted: int
    reasons: dict[str, int]
    latency_ms: dict[str, float]
    attack: dict[str, Any] | None = None
    contaminated: int = 0
    missing: int = 0
    """Epochs of the truth file that have no decision."""
    attacks_caught: Share = _NOTHING
    false_rejects: Share = _NOTHING
    wrong_without_guard: Share = _NOTHING
    wrong_with_guard: Share = _NOTHING
    clean_balanced_accuracy: float | None = None
    auc: dict[str, float | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def rows(self) -> list[tuple[str, str]]:
        reasons = ", ".join(f"{count} {reason}" for reason, count in self.reasons.items())
        rows = [("Decisions", f"{self.decisions}: {reasons}" if reasons else "0")]
        if self.data != "unknown":
            rows += [("Data", f"{self.data} EEG"), ("Clean epochs rejected", str(self.false_rejects))]
        if self.clean_balanced_accuracy is not None:
            rows.append(("Clean balanced accuracy", f"{self.clean_balanced_accuracy:.2f}"))
        if self.attack:
            bound = f"about {np.median(list(self.attack['bound_uv'].values())):.3g} uV"
            rows += [
                (
                    "Attack",
                    f"{'{name} at the {inject}, epsilon {epsilon:g}'.format(**self.attack)} ({bound})",
                ),
                ("Attacked epochs rejected", str(self.attacks_caught)),
                ("Wrong commands, no guard", str(self.wrong_without_guard)),
                ("Wrong commands, guarded", str(self.wrong_with_guard)),
            ]
        if self.latency_ms:
            rows.append(("Latency", f"median {self.latency_ms['p50']:.1f} ms, p99 {self.latency_ms['p99']:.1f} ms"))
        return rows


def pair_up(decisions: list[Decision], truth: Truth) -> list[Pair]:
    """Each decision with its true epoch. Without those, the attack's spans say what was attacked."""
    epochs, spans = sorted(truth.epochs, key=_start), sorted(truth.attack.spans) if truth.attack else []
    pairs = []
    for decision in decisions:
        start, end = decision.epoch.start - truth.origin, decision.epoch.end - truth.origin
        near = epochs[bisect(epochs, start - _MATCH_S, key=_start) : bisect(epochs, start + _MATCH_S, key=_start)]
        if near:
            pairs.append(Pair(decision, min(near, key=lambda epoch: abs(epoch.start - start))))
        elif not epochs or decision.epoch.marker is None:
            around = spans[max(bisect(spans, (start, start)) - 1, 0) : bisect(spans, (end, end))]
            inside = any(a - _MATCH_S <= start and end <= b + _MATCH_S for a, b in around)
            touched = not inside and any(a < end and start < b for a, b in around)
            pairs.append(
                Pair(decision, TrueEpoch(start=start, end=end, label=None, attacked=inside, contaminated=touched))
            )
    return pairs


def _start(epoch: TrueEpoch) -> float:
    return epoch.start


def sides(pairs: list[Pair], truth: Truth) -> tuple[list[Pair], list[Pair]]:
    """The clean and the attacked pairs. Warm-up, contaminated epochs and injected faults belong to neither."""

    def is_faulty(epoch: TrueEpoch) -> bool:
        return any(fault.start < epoch.end and epoch.start < fault.end for fault in truth.faults)

    judged = [pair for pair in pairs if pair.decision.reason != "warming_up" and not is_faulty(pair.truth)]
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


def score(log: Log, truth: Truth | None) -> Report:
    decisions = log.decisions
    latencies = [decision.latency_ms for decision in decisions if decision.prediction]
    report = Report(
        data="unknown",
        decisions=len(decisions),
        accepted=sum(decision.accepted for decision in decisions),
        reasons=dict(Counter(str(decision.reason) for decision in decisions).most_common()),
        latency_ms={f"p{q}": float(np.percentile(latencies, q)) for q in (50, 99) if latencies},
        notes=[
            f"Line {number} of the log is torn or holds only NUL bytes, and was passed over."
            for number in log.torn_lines
        ],
    )
    if truth is None:
        return report
    pairs, notes = pair_up(decisions, truth), list(report.notes)
    if decisions and not pairs:
        raise StreamGuardError("no decision falls on an epoch of the truth file; are both from the same run?")
    if truth.used_for:
        what = "its training file" if truth.used_for == "fitted" else "its calibration file"
        notes.append(f"The guard was {truth.used_for} on {truth.recording}, and {what} flatters it.")
    if len(pairs) < len(decisions):
        notes.append(f"{len(decisions) - len(pairs)} decisions fall on no epoch of the truth file and are not scored.")
    if not any(pair.truth.label for pair in pairs):
        notes.append(
            "The truth file has no labels (sliding windows, or no --bundle), so wrong commands are not counted."
        )
    clean, attacked = sides(pairs, truth)
    labelled = [pair for pair in attacked if pair.truth.label is not None]
    scored = [(p.truth.label, p.decision.prediction.label) for p in clean if p.truth.label and p.decision.prediction]
    benign, hostile = suspicion(clean), suspicion(attacked)
    return replace(
        report,
        data="synthetic" if truth.synthetic else "real",
        attack=truth.attack.model_dump(exclude={"spans"}) if truth.attack else None,
        contaminated=sum(pair.truth.contaminated for pair in pairs),
        missing=len({epoch.start for epoch in truth.epochs} - {pair.truth.start for pair in pairs}),
        attacks_caught=Share.among(not pair.decision.accepted for pair in attacked),
        false_rejects=Share.among(not pair.decision.accepted for pair in clean),
        wrong_without_guard=Share.among(pair.is_wrong for pair in labelled),
        wrong_with_guard=Share.among(pair.is_wrong and pair.decision.accepted for pair in labelled),
        clean_balanced_accuracy=balanced_accuracy([label for label, _ in scored], [guess for _, guess in scored]),
        auc={name: auc(values, hostile.get(name, [])) for name, values in benign.items()},
        notes=notes,
    )
