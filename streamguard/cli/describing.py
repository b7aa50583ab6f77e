"""What several commands say about a bundle."""

from collections.abc import Collection

import numpy as np

from streamguard.bundle import Bundle
from streamguard.bundle.provenance import Check
from streamguard.bundle.scorecard import Scorecard, frontier_lines
from streamguard.checking.accuracy import bounds, effective_trials
from streamguard.checking.estimates import ESTIMATED, as_if, estimate
from streamguard.checking.verdicts import rest_to_record_s
from streamguard.config import Config
from streamguard.evaluation.statistics import balanced_accuracy
from streamguard.guard.check_status import CHECK_HOURS, CheckRules, CheckStatus, promise_of, unchecked
from streamguard.guard.promise_text import secret_sentences, stated
from streamguard.paradigms.registry import paradigm_of

_HEADLINES = {"go": "GO", "no_go": "NO-GO", "too_few": "TOO FEW CUES"}


def proof_line(bundle: Bundle) -> str:
    guarantee = bundle.config.policy.guarantee
    if bundle.config.commands.secret:
        said = [secret_sentences(bundle.config, promise_of(bundle.config, has_key=True)), "`run` needs its key."]
        if bundle.config.commands.screen is None:
            said.append("If no two commands touch, set commands.layout, and it will hold for any signal.")
        if guarantee:
            said.append("The guarantee is not used, since this holds at any size.")
        return " ".join(said)
    if bundle.witness is None:
        return "Nothing is proven: this guard has no witness. Fit with policy.guarantee to add one."
    if not guarantee:
        return "Nothing is enforced at a guarantee of 0, but each decision carries its proof."
    return (
        f"Proven by a {bundle.witness.decoder.name} witness: no perturbation within epsilon {guarantee:g} "
        f"({guarantee * bundle.least_unit_uv:.3g} uV on every channel's digital samples) "
        "turns an accepted command into another accepted one."
    )


def guarantee_lines(bundle: Bundle) -> list[str]:
    """What is proven, and its price."""
    guarantee, card = bundle.config.policy.guarantee, _held_out(bundle)
    paradigm = paradigm_of(bundle.config)
    if bundle.config.commands.secret:
        return [proof_line(bundle), paradigm.speed_sentence(bundle.odds)]
    if bundle.witness is None:
        return [proof_line(bundle)]
    if not card:
        return [
            proof_line(bundle),
            "Its price is unknown, since `fit` could hold no cue out; `streamguard evaluate` measures it.",
        ]
    if not paradigm.classes_are_commands:
        return [proof_line(bundle), "Its price is more flashes for each item; `streamguard evaluate` measures it."]
    return [
        proof_line(bundle),
        f"The price of each guarantee, on {len(card)} epochs of {bundle.provenance.data} EEG that `fit` held out:",
        *frontier_lines(card.frontier(guarantee, bundle.least_unit_uv), guarantee),
        "These are single epochs. `streamguard evaluate` counts commands, after the detectors and any command rule.",
    ]


def accuracy_line(bundle: Bundle) -> str:
    """Of the classifier alone, on the trials that `fit` held out."""
    card, labels = _held_out(bundle), bundle.config.epochs.labels
    if bundle.panel.classifier.kind != "builtin":
        return "Accuracy is unknown, since your model may have been trained on these; `streamguard verify` measures it."
    if not card:
        return "Accuracy is unknown, since no cue lies in the held-out signal; `streamguard verify` measures it."
    present, counts = np.unique(card.labels, return_counts=True)
    accuracy = balanced_accuracy(card.labels.tolist(), card.predicted.tolist()) or 0.0
    low, high = bounds(accuracy, effective_trials(counts.tolist()) / len(bundle.config.epochs.starts_s), 0.975)
    absent = ", ".join(name for label, name in enumerate(labels) if label not in present)
    return (
        f"Balanced accuracy on {len(card)} held-out epochs of {bundle.provenance.data} EEG: {accuracy:.0%} "
        f"({low:.0%} to {high:.0%}; chance is {1 / len(labels):.0%})."
        + (" That is not clearly above chance." if low <= 1 / len(labels) else "")
        + (f" They hold no cue of {absent}." if absent else "")
    )


def _held_out(bundle: Bundle) -> Scorecard | None:
    """Nobody can tell what a user's own model was trained on."""
    return bundle.scorecard if bundle.panel.classifier.kind == "builtin" else None


def check_lines(check: Check, config: Config) -> list[str]:
    lacks_only_rest = check.rates and check.rates.more_rest_minutes and not check.rates.more_attempts
    lines = [
        f"{'TOO LITTLE REST' if lacks_only_rest else _HEADLINES[check.verdict]}, on {check.data} EEG: {check.why}."
    ]
    if (tally := check.commands) and (check.rates or paradigm_of(config).combines_epochs):
        lines.append(
            f"  Of {tally.attempts} {paradigm_of(config).attempts_name}: {tally.right} right, {tally.wrong} wrong, "
            f"{tally.undecided} undecided."
        )
        if tally.rest_minutes:
            lines.append(f"  In {tally.rest_minutes:.1f} minutes of rest: {tally.false_at_rest} false commands.")
        lines += [] if not check.classes else ["The decoder alone, on each cue's epochs:"]
    width = max(map(len, check.classes), default=0)
    for label, one in check.classes.items():
        accuracy = "" if one.accuracy is None else f": {one.accuracy:.0%} ({one.low:.0%} to {one.high:.0%})"
        lines.append(
            f"  {label:<{width}}  {one.cues:>4} epochs, {one.accepted:>4} accepted, {one.right:>4} right{accuracy}"
        )
    if check.hint:
        lines.append(f"{'Likely cause' if check.cause else 'Note'}: {check.hint}.")
    return lines


def rate_lines(bundle: Bundle) -> list[str]:
    """Whether a stated rate has its threshold."""
    policy = bundle.config.policy
    if not bundle.config.needs_check:
        return []
    words = stated(policy.risk, policy.false_per_hour)
    sfreq = bundle.stored_check.sfreq if bundle.stored_check else bundle.provenance.sfreq
    if why := unchecked(bundle, sfreq):
        return [
            f"It gives no command yet, since {why}. To hold {words}, run `streamguard verify` with -o on fresh cues.",
            *rest_lines(bundle.config),
        ]
    if hold := CheckStatus(bundle, sfreq, CheckRules(heeds_no_go=True, check_hours=CHECK_HOURS)).hold:
        return [f"`run` gives no command with it: {hold.why}."]
    return [f"Its check holds {words}."]


def rest_lines(config: Config) -> list[str]:
    """What a check of `false_per_hour` takes, and what it assumes."""
    if not (needed_s := rest_to_record_s(config)):
        return []
    paradigm = paradigm_of(config)
    return [
        f"The check also needs {needed_s / 60:g} minutes of {paradigm.rest_name}, after the cues or apart.",
        f"After it, {paradigm.rest_assumption}.",
    ]


def effect_lines(before: Bundle, after: Bundle, changed: Collection[str]) -> list[str]:
    """What a change of settings would have done to the stored check."""
    if before.stored_check is None or not changed or after.config.commands.secret:
        return []
    lines = []
    for title, bundle in (("before", before), ("now", after)):
        check, config = before.stored_check, bundle.config
        sheet = check.scoresheet if check.is_of(bundle.basis) else as_if(check.scoresheet, config)
        if sheet is None or not (sheet.wanted >= 0).any():
            return []
        counts = "no command: it does not support that rate"
        if found := estimate(sheet, config):
            counts = (
                f"{found.right} right and {found.wrong} wrong of {found.attempts} {paradigm_of(config).attempts_name}"
            )
        lines.append(f"  {title:<6}  {counts}")
    unseen = [key for key in changed if key not in (*ESTIMATED, "name")]
    return [
        "An estimate from the stored check:",
        *lines,
        *([f"  It cannot see {', '.join(unseen)}."] if unseen else []),
    ]


def comparison(check: Check, last: Check | None) -> str:
    if last is None:
        return "The bundle held no earlier check to compare with."
    if check.high is None or check.low is None or last.high is None or last.low is None:
        return f"The last check was {last.summary}."
    change = "worse than" if check.high < last.low else "better than" if check.low > last.high else "like"
    return (
        f"That is {change} the last check, of {last.date}: {last.accuracy:.0%} right, with {last.accepted} of "
        f"{last.cues} epochs accepted."
    )
