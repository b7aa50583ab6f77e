"""Figures of docs/results.md: python benchmarks/risk.py DATA [holds] [serves] [breaks]"""

from subjects import command_line, guard_for, subjects  # isort: skip

from collections import Counter
from dataclasses import replace

import numpy as np

import streamguard
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import play
from streamguard.paradigms.registry import paradigm_of
from streamguard.simulator.injection import AttackPlan, inject

CASES = {
    "bci-iv-2b": ("bci-iv-2b", 0.1, 60),
    "ssvep-exo": ("ssvep-exo", 0.1, 16),
    "eegmmidb": ("eegmmidb", 0.2, 15),
    "bnci2015-003": ("p300-speller", 0.25, 3),
}
"""Each set's preset, the least round risk that its recordings can check, and the attempts that the check takes."""


def cut(bundle, recording, count):
    """Its first attempts, and the rest."""
    border = round((paradigm_of(bundle.config).labelled(recording).intentions[count].start - 1) * recording.sfreq)
    return recording.crop(0, border), recording.crop(border, len(recording.samples))


def splits(data, output, dataset):
    """A guard, the cues that check it, and other cues that score it."""
    preset, _, count = CASES[dataset]
    for number in subjects(data, dataset):
        bundle, later = guard_for(data, output, dataset, number, preset, preset)
        if dataset == "eegmmidb":
            yield bundle, *later
        else:
            yield from ((bundle, *cut(bundle, recording, count)) for recording in later)


def checked(bundle, cues, risk, **policy):
    settings = {f"policy.{name}": value for name, value in {"risk": risk, **policy}.items()}
    return streamguard.verified(streamguard.tune(bundle, settings), [cues])


def is_go(guard):
    return guard.last_check.verdict == "go"


def counts(bundle, recording):
    """What a device would get, which is nothing after a no-go."""
    tally = AttemptTable.of([play(bundle, recording)]).tally
    if bundle.last_check.verdict == "no_go":
        return Counter(attempts=tally.attempts)
    return Counter(attempts=tally.attempts, right=tally.right, wrong=tally.wrong, false_at_rest=tally.false_at_rest)


def show(title, total):
    shares = (f"{name} {total[name]} ({total[name] / total['attempts']:.1%})" for name in ("right", "wrong"))
    wrong = total["wrong"] + total["false_at_rest"]
    sent = f"{wrong} of {wrong + total['right']} sent are wrong ({wrong / max(wrong + total['right'], 1):.1%})"
    print(
        f"{title:<48} of {total['attempts']}: {', '.join(shares)}; {total['false_at_rest']} at rest; {sent}", flush=True
    )


def holds(data, output):
    """The attacker has the guarantee's own microvolts, and the alarm holds nothing back."""
    for dataset, (_, risk, _) in CASES.items():
        clean, attacked = Counter(), Counter()
        for bundle, earlier, later in splits(data, output, dataset):
            guard = checked(bundle, earlier, risk, alarm_hold=False)
            policy = guard.config.policy
            plan = AttackPlan("adaptive", policy.guarantee, from_s=policy.warmup_s, unit_uv=guard.baseline.unit_uv)
            clean.update(counts(guard, later))
            attacked.update(counts(guard, inject(later, guard, plan).recording if policy.guarantee else later))
        show(f"{dataset}, risk {risk}, clean", clean)
        show(f"{dataset}, risk {risk}, adaptive", attacked)


def accuracy(bundle, *recordings):
    hits = [
        pair.decision.prediction.label == attempt.intention.label
        for attempt in AttemptTable.of(play(bundle, one) for one in recordings).rows
        for pair in attempt.pairs
        if pair.decision.prediction
    ]
    return np.mean(hits)


def serves(data, output):
    days = [(accuracy(*split) >= 0.8, *split) for split in splits(data, output, "bci-iv-2b")]
    for risk, guarantee in ((0.2, 0), (0.1, 0), (0.1, 0.03), (0.05, 0)):
        groups = {"good days": [], "other days": [], "days with a go": []}
        for is_good, bundle, earlier, later in days:
            guard = checked(bundle, earlier, risk, guarantee=guarantee)
            groups["good days" if is_good else "other days"].append(own := counts(guard, later))
            if is_go(guard):
                groups["days with a go"].append(own)
        for title, each in groups.items():
            if each:
                show(f"risk {risk}, guarantee {guarantee}, {len(each)} {title}", sum(each, Counter()))


def shifted(recording, share):
    """Each electrode blended with the next."""
    return replace(recording, samples=(1 - share) * recording.samples + share * np.roll(recording.samples, 1, axis=1))


def breaks(data, output):
    """Day 5's later cues, at a risk of 0.1."""
    every = list(splits(data, output, "bci-iv-2b"))
    for guarantee in (0.03, 0):
        totals = {}
        for (bundle, yesterday, _), (_, today, later) in zip(every[::2], every[1::2], strict=True):
            fresh, stale = (checked(bundle, cues, 0.1, guarantee=guarantee) for cues in (today, yesterday))
            for title, guard, recording in (
                ("today's check", fresh, later),
                ("the earlier day's check", stale, later),
                ("a cap shifted by 30%", fresh, shifted(later, 0.3)),
                ("left and right swapped", fresh, replace(later, samples=later.samples[:, ::-1])),
            ):
                totals.setdefault(title, []).append(counts(guard, recording))
        for title, each in totals.items():
            worst = max(one["wrong"] / one["attempts"] for one in each)
            show(f"guarantee {guarantee}, {title} (worst user {worst:.0%})", sum(each, Counter()))


if __name__ == "__main__":
    arguments = command_line(__doc__, "guards", ("holds", "serves", "breaks"))
    for part in arguments.parts:
        globals()[part](arguments.data, arguments.output)
