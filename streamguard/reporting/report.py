"""A log, scored against what the simulator really did."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from streamguard.reporting.commands import Commands, score_commands
from streamguard.reporting.incidents import Incident, Run, by_run, incidents
from streamguard.reporting.log import Log
from streamguard.reporting.pairs import checked_pairs, is_faulty, sides, suspicion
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
    runs: list[Run]
    incidents: list[Incident]
    reasons: dict[str, int]
    causes: dict[str, int]
    latency_ms: dict[str, float]
    radius_uv: dict[str, float]
    attack: dict[str, Any] | None = None
    recording: str | None = None
    contaminated: int = 0
    faulted: int = 0
    missing: int = 0
    """Epochs of the truth file that have no decision."""
    attacks_caught: Share = _NOTHING
    false_rejects: Share = _NOTHING
    wrong_without_guard: Share = _NOTHING
    wrong_with_guard: Share = _NOTHING
    wrong_accepts: Share = _NOTHING
    """Of all labelled epochs, those left out of the other shares included."""
    clean_balanced_accuracy: float | None = None
    auc: dict[str, float | None] = field(default_factory=dict)
    commands: Commands | None = None
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def rows(self) -> list[tuple[str, str]]:
        reasons = ", ".join(f"{count} {reason}" for reason, count in self.reasons.items())
        rows = [("Decisions", f"{self.decisions}: {reasons}" if reasons else "0")]
        for mode, where in (("enforce", "Accepts sent to the device"), ("shadow", "Accepts in shadow mode")):
            if own := [run for run in self.runs if run.mode == mode]:
                rows.append((where, f"{sum(run.accepted for run in own)} of {sum(run.decisions for run in own)}"))
        if self.causes:
            rows.append(("Causes of rejects", ", ".join(f"{count} {cause}" for cause, count in self.causes.items())))
        if self.data != "unknown":
            rows += [("Data", f"{self.data} EEG, {self.recording}"), ("Clean epochs rejected", str(self.false_rejects))]
        left_out = {"missing from the log": self.missing, "contaminated": self.contaminated, "faulted": self.faulted}
        if any(left_out.values()):
            rows.append(("Epochs left out", ", ".join(f"{count} {why}" for why, count in left_out.items() if count)))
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
        if self.wrong_accepts.of:
            rows.append(("Wrong accepts, all epochs", str(self.wrong_accepts)))
        rows += self.commands.rows() if self.commands else []
        if self.radius_uv:
            rows.append(
                (
                    "Accepts' proven radius",
                    f"median {self.radius_uv['median']:.2g} uV, least {self.radius_uv['least']:.2g} uV",
                )
            )
        if self.latency_ms:
            rows.append(("Latency", f"median {self.latency_ms['p50']:.1f} ms, p99 {self.latency_ms['p99']:.1f} ms"))
        return rows


def score(log: Log, truth: Truth | None) -> Report:
    decisions = log.decisions
    latencies = [decision.latency_ms for decision in decisions if decision.prediction]
    radii = [one.own_proof.radius_uv for one in decisions if one.accepted and one.own_proof]
    report = Report(
        data="unknown",
        decisions=len(decisions),
        accepted=sum(decision.accepted for decision in decisions),
        runs=[Run.of(own) for own in by_run(decisions)],
        incidents=incidents(decisions),
        reasons=dict(Counter(str(decision.reason) for decision in decisions).most_common()),
        causes=dict(Counter(decision.cause for decision in decisions if decision.cause).most_common()),
        radius_uv={"median": float(np.median(radii)), "least": min(radii)} if radii else {},
        latency_ms={f"p{q}": float(np.percentile(latencies, q)) for q in (50, 99) if latencies},
        notes=[
            f"Line {number} of the log is torn or holds only NUL bytes, and was passed over."
            for number in log.torn_lines
        ]
        + ([] if decisions else ["The log holds no decisions."]),
    )
    if truth is None:
        return report
    pairs, notes = checked_pairs(decisions, truth), list(report.notes)
    if missing := len({epoch.start for epoch in truth.epochs} - {pair.truth.start for pair in pairs}):
        notes.append(f"{missing} of the truth file's {len(truth.epochs)} epochs have no decision in the log.")
    if truth.attack and not truth.attack.spans:
        notes.append("The attack touched no epoch: --attack-from may lie past the recording's end.")
    if truth.used_for:
        what = "its training file" if truth.used_for == "fitted" else "its calibration file"
        notes.append(f"The guard was {truth.used_for} on {truth.recording}, and {what} flatters it.")
    if len(pairs) < len(decisions):
        notes.append(f"{len(decisions) - len(pairs)} decisions fall on no epoch of the truth file and are not scored.")
    if not any(epoch.label for epoch in truth.epochs):
        notes.append(
            "The truth file has no labels (no annotations, or no --bundle), so wrong commands are not counted."
        )
    clean, attacked = sides(pairs, truth)
    # A flash is no command.
    labelled, aimed = (
        [p for p in some if p.truth.label is not None and not truth.is_selection] for some in (pairs, attacked)
    )
    scored = [(p.truth.label, p.decision.prediction.label) for p in clean if p.truth.label and p.decision.prediction]
    benign, hostile = suspicion(clean), suspicion(attacked)
    return replace(
        report,
        data="synthetic" if truth.synthetic else "real",
        attack=truth.attack.model_dump(exclude={"spans"}) if truth.attack else None,
        contaminated=sum(pair.truth.contaminated for pair in pairs),
        faulted=sum(is_faulty(pair.truth, truth) for pair in pairs),
        missing=missing,
        recording=truth.recording,
        wrong_accepts=Share.among(pair.is_wrong and pair.decision.accepted for pair in labelled),
        attacks_caught=Share.among(pair.is_rejected for pair in attacked),
        false_rejects=Share.among(pair.is_rejected for pair in clean),
        wrong_without_guard=Share.among(pair.is_wrong for pair in aimed),
        wrong_with_guard=Share.among(pair.is_wrong and pair.decision.accepted for pair in aimed),
        clean_balanced_accuracy=balanced_accuracy([label for label, _ in scored], [guess for _, guess in scored]),
        auc={name: auc(values, hostile.get(name, [])) for name, values in benign.items()},
        commands=score_commands([(pairs, truth)]),
        notes=notes,
    )
