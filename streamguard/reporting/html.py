"""A scored log as one HTML file."""

from pathlib import Path

import numpy as np
from sklearn import metrics

from streamguard.evaluation.incidents import Incidents
from streamguard.evaluation.pairs import Pair, sides, suspicion
from streamguard.evaluation.truth import Truth
from streamguard.reporting import pages
from streamguard.reporting.incidents import gravest
from streamguard.reporting.log import Log
from streamguard.reporting.matching import checked_pairs
from streamguard.reporting.report import Report
from streamguard.reporting.runs import Run, by_run, is_replay, when
from streamguard.rules.verdict import is_waiting
from streamguard_client import Decision

_MARKS = {
    "waiting": ("#cbd5e1", "_"),
    "warming_up": ("#94a3b8", "."),
    "ok": ("#15803d", "o"),
    "low_confidence": ("#d97706", "v"),
    "bad_signal": ("#7c3aed", "s"),
    "stream_gap": ("#0369a1", "D"),
    "late": ("#0f766e", ">"),
    "error": ("#000000", "*"),
    "undelivered": ("#78350f", "P"),
    "attack": ("#dc2626", "x"),
    "alarm": ("#9f1239", "^"),
    "wrong": ("#d946ef", "X"),
}
"""The later ones are drawn on top."""
_LABELS = {
    "ok": "command",
    "wrong": "wrong command",
    "undelivered": "not delivered",
    "attack": "flagged",
    "alarm": "held by the alarm",
}
_MOST_PANELS = 8
_MOST_INCIDENTS = 50
_MOST_ROWS = 200

Wishes = dict[tuple[str, int], str | None]
"""What the user wanted, by a decision's run and number."""


def write_report(path: Path, name: str, truth_name: str | None, log: Log, truth: Truth | None, report: Report) -> None:
    pairs, runs = checked_pairs(log.decisions, truth) if truth else [], by_run(log.decisions)
    scored = {pair.decision.run for pair in pairs}
    rejects = [one for one in log.decisions if not one.accepted and not is_waiting(one)]
    commands = [one for one in log.decisions if one.accepted]
    wishes = {(pair.decision.run, pair.decision.seq): _wish(pair, truth) for pair in pairs if truth}
    pages.write_page(
        path,
        "streamguard.reporting",
        "report.html",
        name=name,
        truth_name=truth_name,
        report=report,
        incidents=gravest(report.incidents, _MOST_INCIDENTS),
        commands=[
            (when(one), one, wishes.get((one.run, one.seq)), _mark(one, wishes)) for one in commands[-_MOST_ROWS:]
        ],
        timelines=[
            (Run.of(run), _timeline(run, truth if run[0].run in scored else None, wishes))
            for run in runs[-_MOST_PANELS:]
        ],
        roc=_roc(pairs, truth, report) if truth and report.auc.get("fused") is not None else None,
        rejects=[(when(one), one) for one in rejects[-_MOST_ROWS:]],
        n_rejects=len(rejects),
    )


def _wish(pair: Pair, truth: Truth) -> str | None:
    """Empty at rest, and None where the recording does not say."""
    if pair.truth.intention is None:
        return None
    intention = truth.intentions[pair.truth.intention]
    return "" if intention.idle else intention.label


def _mark(decision: Decision, wishes: Wishes) -> str:
    if decision.undelivered:
        return "undelivered"
    if decision.accepted and wishes.get((decision.run, decision.seq)) not in (None, decision.command):
        return "wrong"
    return "waiting" if is_waiting(decision) else decision.reason


def _timeline(run: list[Decision], truth: Truth | None, wishes: Wishes) -> bytes:
    """Against the recording's time where that is known. Otherwise against the wall clock, which no source can reset."""
    drawing = pages.figure(9, 2.8)
    axes = drawing.subplots()
    if truth or is_replay(run[0]):
        times = np.array([(one.epoch.start + one.epoch.end) / 2 for one in run]) - (truth.origin if truth else 0)
        axes.set_xlabel("seconds of the recording, at each epoch's middle")
    else:
        times = np.array([one.issued_at - run[0].issued_at for one in run]) / 60
        axes.set_xlabel(f"minutes after {when(run[0])}")
    at = {one.seq: time for one, time in zip(run, times, strict=True)}
    reasons = np.array([_mark(one, wishes) for one in run])
    alarms = [(at[one.alarm[0].seq], at[one.alarm[1].seq]) for one in Incidents.of(run).found if one.alarm]
    # The alarm is a strip along the top, so that it hides no attack.
    for label, colour, bottom, spans in (
        ("under attack", "#fee2e2", 0, truth.attack.spans if truth and truth.attack else []),
        ("injected fault", "#ede9fe", 0, [(fault.start, fault.end) for fault in truth.faults] if truth else []),
        ("alarm stands", "#dc2626", 0.96, alarms),
    ):
        for number, span in enumerate(spans):
            start, end = np.clip(span, min(times.min(), 0), times.max() + np.ptp(times) / 50)
            axes.axvspan(start, end, ymin=bottom, color=colour, lw=2, label=None if number else label)
    heights = np.array([np.log10(one.p_value) if one.p_value else 0.3 for one in run])
    for reason, (colour, marker) in _MARKS.items():
        if (own := reasons == reason).any():
            size = 48 if reason == "wrong" else 18 if len(run) < 1000 or reason in ("attack", "alarm") else 4
            axes.scatter(times[own], heights[own], size, colour, marker=marker, label=_LABELS.get(reason, reason))
    axes.set_yticks([0.3, 0, -1, -2, -3], ["unscored", "1", "0.1", "0.01", "0.001"])
    axes.set_ylim(top=0.6)
    axes.set_ylabel("p-value of the detectors")
    drawing.legend(loc="outside right upper", frameon=False)
    return pages.png(drawing)


def _roc(pairs: list[Pair], truth: Truth, report: Report) -> bytes:
    clean, attacked = map(suspicion, sides(pairs, truth))
    drawing = pages.figure(6.5, 4)
    axes = drawing.subplots()
    for name in (name for name in clean if name in attacked):
        is_attacked = np.repeat([0, 1], [len(clean[name]), len(attacked[name])])
        rejected, caught, _ = metrics.roc_curve(is_attacked, clean[name] + attacked[name])
        label = f"{name}, AUC {report.auc[name]:.2f}"
        axes.plot(
            rejected, caught, label=label, lw=2.5 if name == "fused" else 1, color="k" if name == "fused" else None
        )
    axes.set(xlabel="clean epochs rejected", ylabel="attacked epochs rejected")
    drawing.legend(loc="outside right upper", frameon=False)
    return pages.png(drawing)
