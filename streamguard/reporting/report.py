"""A log, scored against what the simulator really did."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from streamguard.causes import Cause
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.pairs import Pair, is_faulty, sides, suspicion, unanswered
from streamguard.evaluation.score import Commands, score_commands
from streamguard.evaluation.statistics import Share, auc, balanced_accuracy
from streamguard.evaluation.truth import TrueAttack, Truth
from streamguard.guard.promise_text import REPEATED, against_whom, stated
from streamguard.reporting.incidents import Incident, incidents
from streamguard.reporting.log import Log
from streamguard.reporting.matching import checked_pairs
from streamguard.reporting.runs import Run, by_run
from streamguard_client.decision import Decision, guarantee_met
from streamguard_client.promise import Promise

_NOTHING = Share.among([])
_KINDS_OF_RUN = {
    "enforce": "published for a device, if one was listening",
    "shadow": "in shadow mode, where no device listens",
    "replay": "in a replay, with no device",
}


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
    promise: Promise | None
    """None if the runs differ in theirs."""
    guarantee_uv: float | None
    stimulus_repeats: bool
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
    why_no_command: str | None = None
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def headline(self) -> list[tuple[str, str]]:
        """What the device got, against what was promised."""
        given = [
            f"{sum(run.accepted - run.undelivered for run in own)} {where}"
            for kind, where in _KINDS_OF_RUN.items()
            if (own := [run for run in self.runs if run.kind == kind])
        ]
        rows = [("Commands", "; ".join(given) or "0")]
        if n_undelivered := sum(run.undelivered for run in self.runs):
            rows.append(("Not delivered", f"{n_undelivered} more, which the broker did not pass on"))
        if self.why_no_command:
            rows.append(("Why none", self.why_no_command))
        if self.commands:
            rows += self.commands.headline(self.promise or Promise())
        elif self.accepted:
            rows.append(("Right or wrong", "unknown, without a truth file that says what the user wanted"))
        if self.runs:
            rows.append(("Promise", self._promised()))
        if self.data != "unknown":
            rows.append(("Data", f"{self.data} EEG, {self.recording}"))
        if self.attack:
            size_uv = np.median(list(self.attack["bound_uv"].values()))
            attack = "{name} at the {inject}, epsilon {epsilon:g}".format(**self.attack)
            began = (
                ""
                if self.attack["began_s"] is None
                else f". It began {self.attack['began_s']:.0f} s into the recording"
            )
            rows.append(("Attack", f"{attack} (about {size_uv:.3g} uV on this recording's median channel){began}"))
        return rows

    def detection(self) -> list[tuple[str, str]]:
        """What the detectors made of an attack. An AUC of 0.5 is chance, and 1 tells every attacked epoch apart."""
        shares = {
            "Attacked epochs predicted wrongly": self.wrong_without_guard,
            "Attacked epochs wrong and accepted": self.wrong_with_guard,
            "Attacked epochs rejected": self.attacks_caught,
            "Clean epochs rejected": self.false_rejects,
        }
        rows = [(label, str(share)) for label, share in shares.items() if share.of]
        if areas := [f"{name} {area:.2f}" for name, area in self.auc.items() if area is not None]:
            rows.append(("AUC, attacked against clean", ", ".join(areas)))
        elif self.attacks_caught.of:
            rows.append(("AUC", "unknown, since no epoch is clean; add --attack-from or --fraction 0.5"))
        return rows

    def details(self) -> list[tuple[str, str]]:
        rows = self.commands.details() if self.commands else []
        if self.radius_uv:
            median, least = (guarantee_met(self.radius_uv[name]) for name in ("median", "least"))
            rows.append(("Guarantee that commands meet", f"median {median:.2g} uV, least {least:.2g} uV"))
        reasons = {"flagged" if reason == "attack" else reason: count for reason, count in self.reasons.items()}
        rows.append(("Epochs", f"{self.decisions}: {_counts(reasons)}" if reasons else "0"))
        if self.causes:
            rows.append(("Why an epoch gave no command", _counts(self.causes)))
        left_out = {"missing from the log": self.missing, "contaminated": self.contaminated, "faulted": self.faulted}
        if any(left_out.values()):
            rows.append(("Epochs left out", _counts(left_out)))
        rows += self.detection()
        if self.clean_balanced_accuracy is not None:
            rows.append(("Clean balanced accuracy", f"{self.clean_balanced_accuracy:.2f}"))
        if self.latency_ms:
            rows.append(("Latency", f"median {self.latency_ms['p50']:.1f} ms, p99 {self.latency_ms['p99']:.1f} ms"))
        return rows

    def _promised(self) -> str:
        if self.promise is None:
            return "it differs between the runs"
        parts = []
        if rates := stated(self.promise.risk, self.promise.false_per_hour):
            if self.stimulus_repeats:
                return f"{rates}, against the decoder's own errors. {REPEATED}"
            is_secret = self.promise.secret or self.promise.any_signal
            parts.append(f"{rates}, {against_whom(self.promise)}" if is_secret else rates)
        if self.promise.guarantee:
            size = (
                f"{self.guarantee_uv:.2g} uV on the calibration's weakest channel"
                if self.guarantee_uv
                else f"epsilon {self.promise.guarantee:g}"
            )
            parts.append(f"no accepted command is turned into another by tampering of up to {size}")
        return "; ".join(parts) or "none is stated"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)


def score(log: Log, truth: Truth | None, pair: Callable[[list[Decision], Truth], list[Pair]] = checked_pairs) -> Report:
    """By default it first makes sure that the truth is of the log's run."""
    decisions = log.decisions
    pairs = pair(decisions, truth) if truth else []
    latencies = [decision.latency_ms for decision in decisions if decision.prediction]
    radii = [one.own_proof.radius_uv for one in decisions if one.accepted and one.own_proof]
    scored = [pair.decision for pair in pairs] or decisions
    # A stimulus that is found to repeat was no secret before that either.
    any_signal = all(one.promise.any_signal for one in scored)
    promises = {replace(one.promise, any_signal=any_signal) for one in scored}
    notes = [
        f"Line {number} of the log is torn or holds only NUL bytes, and was passed over." for number in log.torn_lines
    ]
    report = Report(
        data="unknown",
        decisions=len(decisions),
        accepted=sum(decision.accepted for decision in decisions),
        runs=[Run.of(own) for own in by_run(decisions)],
        incidents=incidents(decisions, pairs),
        reasons=dict(Counter(str(decision.reason) for decision in decisions).most_common()),
        causes=dict(Counter(decision.cause for decision in decisions if decision.cause).most_common()),
        radius_uv={"median": float(np.median(radii)), "least": min(radii)} if radii else {},
        promise=promises.pop() if len(promises) == 1 else None,
        guarantee_uv=_guarantee_uv(scored),
        stimulus_repeats=any(one.stimulus_repeats for one in scored),
        latency_ms={f"p{q}": float(np.percentile(latencies, q)) for q in (50, 99) if latencies},
        why_no_command=_why_no_command(decisions),
        notes=notes if decisions else [*notes, "The log holds no decisions."],
    )
    return _against_truth(report, pairs, truth) if truth else report


def _why_no_command(decisions: list[Decision]) -> str | None:
    if any(one.accepted for one in decisions):
        return None
    if not decisions:
        return "no epoch was due: none of the guard's cues came, or the signal was too short"
    warm = [one for one in decisions if one.reason != "warming_up"] or decisions
    # A check that holds the guard stops just the epochs that nothing else has.
    held = [one for one in warm if one.cause in (Cause.UNCHECKED, Cause.NO_GO)]
    cause, count = Counter(one.cause or one.reason for one in held or warm).most_common(1)[0]
    last = next(one for one in reversed(warm) if (one.cause or one.reason) == cause)
    return f"{cause}, for {count} of {len(decisions)} epochs: {last.detail}"


def _guarantee_uv(decisions: list[Decision]) -> float | None:
    """A proof gives its radius both in epsilon and in microvolts, and so the factor between them."""
    sizes = [
        one.promise.guarantee * one.proof.radius_uv / one.proof.radius
        for one in decisions
        if one.promise.guarantee and one.proof and one.proof.radius > 0
    ]
    return min(sizes, default=None)


def _against_truth(report: Report, pairs: list[Pair], truth: Truth) -> Report:
    def labelled(some: list[Pair]) -> list[Pair]:
        return [] if truth.is_selection else [pair for pair in some if pair.truth.label is not None]

    clean, attacked = sides(pairs, truth)
    scored = [(p.truth.label, p.decision.prediction.label) for p in clean if p.truth.label and p.decision.prediction]
    hostile = suspicion(attacked)
    missing = unanswered(pairs, truth)
    return replace(
        report,
        data="synthetic" if truth.synthetic else "real",
        attack=_described(truth.attack) if truth.attack else None,
        contaminated=sum(pair.truth.contaminated for pair in pairs),
        faulted=sum(is_faulty(pair.truth, truth) for pair in pairs),
        missing=len(missing),
        recording=truth.recording,
        wrong_accepts=Share.among(pair.is_wrong and pair.decision.accepted for pair in labelled(pairs)),
        attacks_caught=Share.among(pair.is_rejected for pair in attacked),
        false_rejects=Share.among(pair.is_rejected for pair in clean),
        wrong_without_guard=Share.among(pair.is_wrong for pair in labelled(attacked)),
        wrong_with_guard=Share.among(pair.is_wrong and pair.decision.accepted for pair in labelled(attacked)),
        clean_balanced_accuracy=balanced_accuracy([label for label, _ in scored], [guess for _, guess in scored]),
        auc={name: auc(values, hostile.get(name, [])) for name, values in suspicion(clean).items()},
        commands=score_commands(AttemptTable().add(pairs, truth)),
        notes=[*report.notes, *_caveats(pairs, truth, missing, report.decisions)],
    )


def _described(attack: TrueAttack) -> dict[str, Any]:
    began_s = min((start for start, _ in attack.spans), default=None)
    return attack.model_dump(exclude={"spans", "unattacked"}) | {"began_s": began_s}


def _caveats(pairs: list[Pair], truth: Truth, missing: list[float], n_decisions: int) -> Iterator[str]:
    if missing:
        joined_s = min((pair.truth.start for pair in pairs), default=0.0)
        earlier = sum(start < joined_s for start in missing)
        joined = f" {earlier} of them came before the guard joined, at {joined_s:.0f} s." if earlier else ""
        yield f"{len(missing)} of the truth file's {len(truth.epochs)} epochs have no decision in the log.{joined}"
    if truth.attack and not truth.attack.spans:
        yield "The attack touched no epoch: --attack-from may lie past the recording's end."
    if truth.attack and truth.attack.unattacked is None and truth.intentions:
        yield "The truth file does not hold the same run without the attack, so what the attack forged is unknown."
    if truth.used_for:
        what = "its training file" if truth.used_for == "fitted" else "its calibration file"
        yield f"The guard was {truth.used_for} on {truth.recording}, and {what} flatters it."
    if len(pairs) < n_decisions:
        yield f"{n_decisions - len(pairs)} decisions fall on no epoch of the truth file and are not scored."
    if not any(epoch.label for epoch in truth.epochs):
        yield "The truth file has no labels (no annotations, or no --bundle), so wrong commands are not counted."
