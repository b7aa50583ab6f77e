"""Figures of docs/results.md: python benchmarks/daily.py DATA [verify] [adapt] [without] [days]"""

import time
from collections import Counter
from dataclasses import replace

from subjects import command_line, decisions, guard_for, pooled_guard, subjects  # isort: skip

import numpy as np

import streamguard
from streamguard.evaluation.statistics import Share, balanced_accuracy
from streamguard.preprocessing.path.channels import match_channels


def shifted(recording, names):
    """Each electrode blended 30% with the next."""
    samples, picks = recording.samples.copy(), match_channels(names, recording.channels)
    samples[:, picks] = 0.7 * samples[:, picks] + 0.3 * samples[:, np.roll(picks, -1)]
    return replace(recording, samples=samples)


def shuffled(recording):
    markers = np.random.default_rng(len(recording.name)).permutation([event.marker for event in recording.events])
    return replace(
        recording, events=tuple(replace(e, marker=str(m)) for e, m in zip(recording.events, markers, strict=True))
    )


def scored(bundle, recordings):
    markers = bundle.config.epochs.markers
    return [(markers[one.epoch.marker], one) for recording in recordings for one in decisions(bundle, recording)]


def accuracy(found):
    return balanced_accuracy(
        *zip(*[(label, one.prediction.label) for label, one in found if one.prediction], strict=True)
    )


def verify(data, output):
    """Runs of 60 cues, 30 apart, on days 4 and 5. A run's true accuracy is that of its whole day's accepted
    commands."""
    verdicts = {name: Counter() for name in ("true accuracy >= 0.8", "< 0.8", "mirrored", "shuffled", "shifted cap")}
    for number in subjects(data, "bci-iv-2b"):
        bundle, later = guard_for(data, output, "bci-iv-2b", number)
        for day in later:
            is_good = accuracy([pair for pair in scored(bundle, [day]) if pair[1].accepted]) >= 0.8
            for first in (0, 30, 60):
                run = day.crop(1000 * first, 1000 * (first + 60))
                for name, sent in {
                    "true accuracy >= 0.8" if is_good else "< 0.8": run,
                    "mirrored": replace(run, samples=run.samples[:, ::-1]),
                    "shuffled": shuffled(run),
                    "shifted cap": shifted(run, run.channels),
                }.items():
                    verdicts[name][streamguard.verify(bundle, [sent]).verdict] += 1
    for name, counts in verdicts.items():
        print(name, dict(counts), flush=True)


def days(data, output):
    guards = [guard_for(data, output, "bci-iv-2b", number) for number in subjects(data, "bci-iv-2b")]
    for day in (0, 1):
        found = [scored(bundle, [later[day]]) for bundle, later in guards]
        pooled = [pair for own in found for pair in own]
        flagged = [np.mean([not one.accepted and one.cause != "unproven" for _, one in own]) for own in found]
        print(
            f"day {4 + day}: accuracy {accuracy(pooled):.2f}, by subject {[round(accuracy(own), 2) for own in found]};",
            f"rejected {np.mean(flagged):.1%} (at most {max(flagged):.1%}),",
            f"unproven {np.mean([one.cause == 'unproven' for _, one in pooled]):.1%}",
            flush=True,
        )


def adapt(data, output):
    """On each subject's first recording that the guard was not fitted on, scored on those after it."""
    for dataset in ("ssvep-exo", "eegmmidb", "bci-iv-2b", "bnci2015-003"):
        pairs, seconds, kept = {}, [], 0
        for number, own in subjects(data, dataset).items():
            if dataset == "bci-iv-2b":
                bundle, own = guard_for(data, output, dataset, number)
            else:
                bundle = pooled_guard(data, output, dataset, number)
            start = time.monotonic()
            adapted = streamguard.calibrate(bundle, own[:1], adapt=True)
            seconds.append(time.monotonic() - start)
            plain, kept = streamguard.calibrate(bundle, own[:1]), kept + adapted.provenance.adapted
            pairs[number] = [accuracy(scored(one, own[1:])) for one in (plain, adapted)]
        even = np.mean([pair for number, pair in pairs.items() if number % 2 == 0], axis=0).round(3)
        every = np.mean(list(pairs.values()), axis=0).round(3)
        print(
            f"{dataset}: even subjects {even}, all {every}; kept for {kept} of {len(pairs)}, {max(seconds):.1f} s at "
            "most",
            flush=True,
        )


def without(data, output):
    """Each of the 22 channels is replaced by large noise in two of the even subjects, calibration included."""
    right, everyone = {True: [], False: []}, subjects(data, "eegmmidb")
    even = [number for number in everyone if number % 2 == 0]
    for place, number in enumerate(even):
        bundle, later = guard_for(data, output, "eegmmidb", number)
        whole = [one.command == label for label, one in scored(bundle, later)]
        for name in bundle.config.signal.channels[place % 3 :: 3]:
            (column,), broken = match_channels([name], later[0].channels), []
            for recording in everyone[number]:
                samples = recording.samples.copy()
                samples[:, column] = np.random.default_rng(0).normal(0, 2000, len(samples))
                broken.append(replace(recording, samples=samples))
            mended = streamguard.calibrate(bundle, broken[:1], without=[name])
            right[True] += [one.command == label for label, one in scored(mended, broken[1:])]
            right[False] += whole
    before, after = Share.among(right[False]), Share.among(right[True])
    print(f"right and accepted: {before} whole, {after} without one; {after.value / before.value:.1%} remain")


if __name__ == "__main__":
    arguments = command_line(__doc__, "guards", ("verify", "days", "adapt", "without"))
    for part in arguments.parts:
        globals()[part](arguments.data, arguments.output)
