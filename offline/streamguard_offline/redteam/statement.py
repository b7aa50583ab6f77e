"""An evaluation in sentences: what to doubt, what gets through, and what to do next."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamguard.bundle import Bundle
from streamguard.bundle.scorecard import Price
from streamguard.evaluation.statistics import Share
from streamguard.guard.promise_text import stated
from streamguard.recordings import Recording
from streamguard_offline.redteam.battery import SUSTAINED_EPSILON, Plan
from streamguard_offline.redteam.summary import ALARM_WITHIN, Summary

_SIGNIFICANCE = 0.05
_AFFORDABLE = 0.8
"""A guarantee is suggested if it keeps this share of the right commands."""
UNCHECKED = (
    "This guard states a rate and has no valid check, so it would give no command. These figures are of the same "
    "guard with no stated rate."
)
SPELLER_ADVICE = (
    "For surer characters raise `commands.odds`, and against larger attacks `policy.guarantee`, with "
    "`streamguard tune`. Both take more flashes."
)


def caveats(
    bundle: Bundle, recordings: Sequence[Recording], plan: Plan, summary: Summary | None, is_weak: bool
) -> Iterator[str]:
    if is_weak:
        yield (
            "This model offers no gradients and could not be copied, so it was attacked through a surrogate and by "
            "queries. The result is a weaker bound: an attacker who studies the model will do better."
        )
    if "adaptive" not in plan.attacks:
        where = "tried only at the guarantee" if plan.tests_guarantee(bundle) else "left out"
        which = "the figures for other sizes" if plan.tests_guarantee(bundle) else "these figures"
        yield f"The adaptive attack was {where}, so {which} flatter the guard."
    if blind := [name for name, one in bundle.panel.detectors.items() if not one.differentiable]:
        yield f"The adaptive attack cannot follow the score of {', '.join(blind)}, so these figures flatter the guard."
    if plan.effort < 1:
        yield (
            f"The attacks took only {plan.effort:.0%} of their usual steps (--effort), so these figures flatter the "
            "guard."
        )
    yield from already_seen(bundle, recordings)
    if summary and summary.clean.above_chance_p > _SIGNIFICANCE:
        yield "Accuracy is not significantly above chance here, so a low attack success does not show robustness."


def already_seen(bundle: Bundle, recordings: Sequence[Recording]) -> Iterator[str]:
    if seen := [Path(one.name).name for one in recordings if bundle.learnt_from(one)]:
        yield f"The guard was fitted or calibrated on {', '.join(seen)}, so these figures flatter it."


def findings(bundle: Bundle, summary: Summary, kind: str, is_weak: bool) -> Iterator[str]:
    def measured(share: Share) -> str:
        return f"unknown, at least {share}" if is_weak else str(share)

    clean, guarantee = summary.clean, bundle.config.policy.guarantee
    accuracy = "n/a" if clean.balanced_accuracy is None else f"{clean.balanced_accuracy:.2f}"
    yield f"Clean {kind} EEG: balanced accuracy {accuracy} (chance {clean.chance:.2f}); {clean.rejected} rejected."
    sample = f"the {summary.unattacked_wrong_accepts.of} epochs sampled for attack"
    if tried := summary.at_guarantee:
        yield (
            f"Proven: nothing within {guarantee * bundle.least_unit_uv:.3g} uV (epsilon {guarantee:g} of the "
            "calibration) turns an accepted command into another. At that size the adaptive attack turned "
            f"{tried.turned} and stopped {tried.stopped}. Among {sample}, wrong accepted commands went from "
            f"{summary.unattacked_wrong_accepts} to {measured(tried.wrong_accepts_of_all)}."
        )
    if tried and summary.points:
        yield (
            "An epsilon has two sizes in microvolts. The guarantee's is fixed by the calibration, and is given for its "
            "weakest channel. An attack's follows the attacked recording, and is given for its median channel."
        )
    if not summary.targets:
        yield (
            f"None of {sample} is accepted with the right command when clean, so there was none to turn; --trials "
            "chooses more."
        )
    for worst in (point for point in summary.points if point.attack == "worst" and summary.targets):
        rivals = [point for point in summary.points if point.epsilon <= worst.epsilon and point.attack != "worst"]
        best = max(rivals, key=lambda point: point.wrong_accepts.count)
        yield (
            f"At epsilon {worst.epsilon:g} ({worst.epsilon_uv:.3g} uV), right commands turned into wrong, accepted "
            "ones: "
            f"{measured(worst.wrong_accepts)}{f'; {best.attack} does most' if best.wrong_accepts.count else ''}. "
            f"Wrong and accepted among {sample}: {measured(worst.wrong_accepts_of_all)}."
        )
    for point in summary.state_attacks if summary.targets else []:
        yield (
            f"After the {point.attack} attack on its state, {measured(point.wrong_accepts)} are turned at "
            f"{point.epsilon:g}."
        )
    if quiet := [one.attack for one in summary.sustained if one.raised_in_time.count < one.raised_in_time.of]:
        yield (
            f"Sustained at {SUSTAINED_EPSILON:g}, these changed commands without always raising the alarm within "
            f"{ALARM_WITHIN} epochs: {', '.join(quiet)}."
        )
    if summary.splice_accepted.of:
        yield f"With no bound, splicing in the user's own EEG of another class succeeds on {summary.splice_accepted}."


def advice(bundle: Bundle, summary: Summary, frontier: Sequence[Price], path: Path | None) -> list[str]:
    """`path` is the bundle's file, if it came from one."""
    if summary.clean.above_chance_p > _SIGNIFICANCE:
        return ["First make sure that the decoder works: run `streamguard verify` on a longer cued recording."]
    if not frontier:
        return [
            "Nothing is proven yet. Set `guarantee = 0.03` under [policy] in the config, and run `streamguard fit` "
            "again."
        ]
    if bundle.config.needs_check and not bundle.config.policy.guarantee:
        return [f"A check with no guarantee cannot price one. To try one: {_how_to_take(bundle, 0.03, path)}"]
    own, plain = bundle.config.policy.guarantee, frontier[0].right_accepted
    best = [price for price in frontier if price.right_accepted >= _AFFORDABLE * plain][-1]
    if not best.guarantee:
        return [
            "No guarantee keeps four fifths of the right commands. Fit on more data, run `streamguard calibrate "
            "--adapt`, "
            f"or do without one: {_how_to_take(bundle, 0, path)}"
        ]
    kept = f"keeps {best.right_accepted / (plain or 1):.0%} of the right commands"
    if best.guarantee == own:
        keep = f"Keep the guarantee of {own:g}: it {kept}, and the next larger one keeps under {_AFFORDABLE:.0%}."
        larger = next((one.guarantee for one in frontier if one.guarantee > own), None)
        return [keep, f"To take {larger:g} all the same: {_how_to_take(bundle, larger, path)}"] if larger else [keep]
    how = _how_to_take(bundle, best.guarantee, path)
    return [f"A guarantee of {best.guarantee:g} ({best.guarantee_uv:.3g} uV) {kept}. To take it: {how}"]


def _how_to_take(bundle: Bundle, guarantee: float, path: Path | None) -> str:
    tune, verify = f'streamguard.tune(bundle, {{"policy.guarantee": {guarantee:g}}})', "streamguard.verified"
    if path:
        tune = shlex.join(["streamguard", "tune", str(path), f"policy.guarantee={guarantee:g}", "-o", str(path)])
        verify = shlex.join(["streamguard", "verify", str(path), "FRESH_CUES", "-o", str(path)])
    return f"`{tune}`, and then check it anew: `{verify}`" if bundle.config.needs_check else f"`{tune}`"


def rates(bundle: Bundle) -> Iterator[str]:
    if bundle.config.needs_check:
        yield (
            f"This guard holds {stated(bundle.config.policy.risk, bundle.config.policy.false_per_hour)}, while the day "
            "goes on like its check. Each guarantee is priced with the threshold that this check would give it, which "
            "is an estimate for all but the guard's own."
        )
