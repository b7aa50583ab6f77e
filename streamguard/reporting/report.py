"""A log, scored against what the simulator really did."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from streamguard.config import StreamGuardError
from streamguard.reporting.commands import Commands, score_commands
from streamguard.reporting.log import Log
from streamguard.reporting.pairs import pair_up, sides, suspicion
from streamguard.reporting.statistics import Share, auc, balanced_accuracy
from streamguard.simulator.truth import Truth

_NOTHING = Share.among([])


@dataclass(frozen=True, kw_only=True)
class Report:
    schema: int = 1
    data: str
    """`real`, `synthetic`, or `unknown` without a truth file."""
    decisions: int
    accepted: int
    reasons: dict[str, int]
    causes: dict[str, int]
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
    commands: Commands | None = None
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def rows(self) -> list[tuple[str, str]]:
        reasons = ", ".join(f"{count} {reason}" for reason, count in self.reasons.items())
        rows = [("Decisions", f"{self.decisions}: {reasons}" if reasons else "0")]
        if self.causes:
            rows.append(("Causes of rejects", ", ".join(f"{count} {cause}" for cause, count in self.causes.items())))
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
            ]
        if self.wrong_with_guard.of:
            rows += [
                ("Wrong commands, no guard", str(self.wrong_without_guard)),
                ("Wrong commands, guarded", str(self.wrong_with_guard)),
            ]
        rows += self.commands.rows() if self.commands else []
        if self.latency_ms:
            rows.append(("Latency", f"median {self.latency_ms['p50']:.1f} ms, p99 {self.latency_ms['p99']:.1f} ms"))
        return rows


def score(log: Log, truth: Truth | None) -> Report:
    decisions = log.decisions
    latencies = [decision.latency_ms for decision in decisions if decision.prediction]
    report = Report(
        data="unknown",
        decisions=len(decisions),
        accepted=sum(decision.accepted for decision in decisions),
        reasons=dict(Counter(str(decision.reason) for decision in decisions).most_common()),
        causes=dict(Counter(decision.cause for decision in decisions if decision.cause).most_common()),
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
            "The truth file has no labels (no annotations, or no --bundle), so wrong commands are not counted."
        )
    clean, attacked = sides(pairs, truth)
    # A flash is no command.
    labelled = [pair for pair in attacked if pair.truth.label is not None and not truth.is_selection]
    scored = [(p.truth.label, p.decision.prediction.label) for p in clean if p.truth.label and p.decision.prediction]
    benign, hostile = suspicion(clean), suspicion(attacked)
    return replace(
        report,
        data="synthetic" if truth.synthetic else "real",
        attack=truth.attack.model_dump(exclude={"spans"}) if truth.attack else None,
        contaminated=sum(pair.truth.contaminated for pair in pairs),
        missing=len({epoch.start for epoch in truth.epochs} - {pair.truth.start for pair in pairs}),
        attacks_caught=Share.among(pair.is_rejected for pair in attacked),
        false_rejects=Share.among(pair.is_rejected for pair in clean),
        wrong_without_guard=Share.among(pair.is_wrong for pair in labelled),
        wrong_with_guard=Share.among(pair.is_wrong and pair.decision.accepted for pair in labelled),
        clean_balanced_accuracy=balanced_accuracy([label for label, _ in scored], [guess for _, guess in scored]),
        auc={name: auc(values, hostile.get(name, [])) for name, values in benign.items()},
        commands=score_commands([(pairs, truth)]),
        notes=notes,
    )
