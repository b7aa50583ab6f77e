"""`evaluate`: the battery on each recording, then JSON, a page and a plain statement."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from matplotlib import colormaps

from _streamguard_offline.redteam.arena import after_warmup
from _streamguard_offline.redteam.battery import SUSTAINED_EPSILON, Plan, attack_recording, count_steps
from _streamguard_offline.redteam.summary import ALARM_WITHIN, Summary, summarise
from streamguard.config import StreamGuardError
from streamguard.config.files import write_atomically
from streamguard.config.progress import Progress, silent
from streamguard.guard.bundle import Bundle
from streamguard.recordings import Recording
from streamguard.reporting import pages

OUTPUTS = ("evaluation.json", "report.html")
_SIGNIFICANCE = 0.05


def run_evaluation(
    bundle: Bundle, recordings: Sequence[Recording], plan: Plan, output: Path, progress: Progress = silent
) -> list[str]:
    """Returns the statement."""
    if not plan.usable(bundle):
        raise StreamGuardError(
            f"none of {', '.join(plan.attacks)} can attack this model at the {plan.inject}; try `search`"
        )
    for recording in recordings:
        after_warmup(bundle, recording)  # A wrong file is named before any attack runs.
    memo: dict[str, object] = {}
    with progress("attacking", count_steps(bundle, plan) * len(recordings)) as advance:
        summary = summarise([attack_recording(bundle, one, plan, memo, advance) for one in recordings])
    kind = "synthetic" if any(recording.synthetic for recording in recordings) else "real"
    statement = [*_caveats(bundle, recordings, plan, summary), *_findings(summary, kind)]
    facts = {
        "schema": 1,
        "bundle": bundle.checksum,
        "data": kind,
        "recordings": [Path(recording.name).name for recording in recordings],
        "inject": plan.inject,
        "seed": plan.seed,
        "effort": plan.effort,
        "weaker_bound": "gradients" not in bundle.panel.classifier.abilities,
        "skipped_attacks": [name for name in plan.attacks if name not in plan.usable(bundle)],
        "skipped_detectors": bundle.skipped,
        "statement": statement,
    }
    write_atomically(
        output / "evaluation.json", json.dumps(facts | asdict(summary), indent=1, allow_nan=False).encode()
    )
    curves = _curves(summary) if summary.points else None
    values = {"summary": summary, "curves": curves, "name": bundle.config.name, "within": ALARM_WITHIN}
    pages.write_page(output / "report.html", "_streamguard_offline", "evaluation.html", **facts, **values)
    return statement


def _caveats(bundle: Bundle, recordings: Sequence[Recording], plan: Plan, summary: Summary) -> Iterator[str]:
    if "gradients" not in bundle.panel.classifier.abilities:
        yield (
            "This model offers no gradients, so only transfer and gradient-free attacks ran. The result is a weaker "
            "bound: an attacker who has the model's weights will do better."
        )
    elif "adaptive" not in plan.attacks:
        yield "The adaptive attack was left out, so these figures flatter the guard."
    known = {*bundle.provenance.trained_on, *bundle.provenance.calibrated_on}
    if seen := [Path(one.name).name for one in recordings if one.fingerprint() in known]:
        yield f"The guard was fitted or calibrated on {', '.join(seen)}, so these figures flatter it."
    if summary.clean.above_chance_p > _SIGNIFICANCE:
        yield "Accuracy is not significantly above chance here, so a low attack success does not show robustness."


def _findings(summary: Summary, kind: str) -> Iterator[str]:
    clean = summary.clean
    accuracy = "n/a" if clean.balanced_accuracy is None else f"{clean.balanced_accuracy:.2f}"
    yield f"Clean {kind} EEG: balanced accuracy {accuracy} (chance {clean.chance:.2f}); {clean.rejected} rejected."
    if not summary.points and not summary.state_attacks:
        yield "The clean guard accepted no right command, so there was nothing to attack."
    for worst in (point for point in summary.points if point.attack == "worst"):
        rivals = [p for p in summary.points if p.epsilon == worst.epsilon and p is not worst]
        best = max(rivals, key=lambda point: point.wrong_accepts.count)
        yield (
            f"At epsilon {worst.epsilon:g} ({worst.epsilon_uv:.3g} uV), {worst.wrong_accepts} of right commands can be "
            "turned into wrong, accepted ones" + (f"; {best.attack} does most." if best.wrong_accepts.count else ".")
        )
    for point in summary.state_attacks:
        yield f"After the {point.attack} attack on its state, that is {point.wrong_accepts} at {point.epsilon:g}."
    if quiet := [one.attack for one in summary.sustained if one.raised_in_time.count < one.raised_in_time.of]:
        yield (
            f"Sustained at {SUSTAINED_EPSILON:g}, these changed commands without always raising the alarm within "
            f"{ALARM_WITHIN} epochs: {', '.join(quiet)}."
        )
    if summary.splice_accepted.of:
        yield f"With no bound, splicing in the user's own EEG of another class succeeds on {summary.splice_accepted}."


def _curves(summary: Summary) -> bytes:
    drawing = pages.figure(10, 4.2)
    without, guarded = drawing.subplots(1, 2, sharey=True)
    for number, name in enumerate(dict.fromkeys(point.attack for point in summary.points)):
        points = [point for point in summary.points if point.attack == name]
        places, colour = range(len(points)), "k" if name == "worst" else colormaps["tab20"](2 * number % 19)
        for axes, shares in ((without, [p.flipped for p in points]), (guarded, [p.wrong_accepts for p in points])):
            label = name if axes is guarded else None
            axes.plot(
                places,
                [s.value for s in shares],
                "o-",
                ms=3,
                color=colour,
                lw=2.5 if name == "worst" else 1,
                label=label,
            )
            if name == "worst":
                axes.fill_between(places, [s.low for s in shares], [s.high for s in shares], color="k", alpha=0.1, lw=0)
            axes.set_xticks(places, [f"{p.epsilon:g}\n{p.epsilon_uv:.3g} uV" for p in points])
    without.set(title="Predictions flipped", xlabel="epsilon", ylabel="share of right commands", ylim=(-0.02, 1.02))
    guarded.set(title="Wrong and accepted", xlabel="epsilon")
    drawing.legend(loc="outside right upper", frameon=False)
    return pages.png(drawing)
