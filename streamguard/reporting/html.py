"""A scored log as one HTML file."""

from pathlib import Path

import numpy as np
from sklearn import metrics

from streamguard.messages import Decision
from streamguard.reporting import pages
from streamguard.reporting.log import Log
from streamguard.reporting.pairs import pair_up, sides, suspicion
from streamguard.reporting.report import Report
from streamguard.simulator.truth import Truth


def write_report(path: Path, name: str, log: Log, truth: Truth | None, report: Report) -> None:
    pages.write_page(
        path,
        "streamguard.reporting",
        "report.html",
        name=name,
        report=report,
        timeline=_timeline(log.decisions, truth) if log.decisions else None,
        roc=_roc(log.decisions, truth, report) if truth and report.auc.get("fused") is not None else None,
        rejects=[decision for decision in log.decisions if not decision.accepted],
    )


def _timeline(decisions: list[Decision], truth: Truth | None) -> bytes:
    drawing, origin = pages.figure(9, 3.2), truth.origin if truth else decisions[0].epoch.start
    axes = drawing.subplots()
    for number, (start, end) in enumerate(truth.attack.spans if truth and truth.attack else []):
        axes.axvspan(start, end, color="#fee2e2", label=None if number else "under attack")
    for reason in dict.fromkeys(decision.reason for decision in decisions):
        own = [decision for decision in decisions if decision.reason == reason]
        heights = [np.log10(decision.p_value) if decision.p_value else 0.3 for decision in own]
        colour = pages.COLOURS.get(reason, pages.OTHER_COLOUR)
        marker = "o" if reason == "ok" else "x"
        axes.scatter([d.epoch.end - origin for d in own], heights, 18, colour, marker=marker, label=reason)
    axes.set_yticks([0.3, 0, -1, -2, -3], ["unscored", "1", "0.1", "0.01", "0.001"])
    axes.set(xlabel="seconds", ylabel="fused p-value")
    drawing.legend(loc="outside right upper", frameon=False)
    return pages.png(drawing)


def _roc(decisions: list[Decision], truth: Truth, report: Report) -> bytes:
    clean, attacked = map(suspicion, sides(pair_up(decisions, truth), truth))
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
