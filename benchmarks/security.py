"""The figures of docs/security.md: python benchmarks/security.py DATA_FOLDER [-o results/security] [--jobs 2]

DATA_FOLDER holds eegmmidb/ and ssvep-exo/. The even-numbered subjects are scored, half of them at a time, by a
model trained on everyone else. Each is calibrated on its first recording and attacked on the later ones.
Finished work is kept, so a run can be resumed; delete the output folder after changing the code or a preset.
"""

import argparse
import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import torch
from pydantic import TypeAdapter

import streamguard
from _streamguard_offline.paper.datasets import find_subjects
from _streamguard_offline.redteam.arena import pipeline_for
from _streamguard_offline.redteam.battery import Plan, Record, attack_recording
from _streamguard_offline.redteam.summary import summarise
from streamguard.config.files import write_atomically
from streamguard.reporting.statistics import Share
from streamguard.simulator.trials import Trials

DATASETS = ("ssvep-exo", "eegmmidb")
SEEDS = (0, 1, 2)
RECORDS = TypeAdapter(list[Record])
FEW = Plan(epsilons=(0.1,), attacks=("pgd", "adaptive"), sustained=False)


def plans(dataset, seed):
    """(preset, name of the measurement, plan). The side measurements are made for the first seed alone."""
    # One seed of eegmmidb gives as many sustained runs, 12, as three of ssvep-exo.
    yield dataset, "main", Plan(epsilons=(0.03, 0.1), sustained=seed == 0 or dataset == "ssvep-exo")
    yield f"{dataset}-baseline", "main", replace(FEW, most_trials=10)
    if seed == 0:
        yield dataset, "ends", replace(FEW, epsilons=(0.01, 0.3))
        yield dataset, "doubled", replace(FEW, epsilons=(0.03, 0.1), attacks=("adaptive",), effort=2)
        yield dataset, "epoch", replace(FEW, attacks=("pgd",), inject="epoch")
        yield f"{dataset}-baseline", "epoch", replace(FEW, attacks=("pgd",), inject="epoch")


def halves(subjects):
    even = [name for name in subjects if int(re.search(r"\d+", name)[0]) % 2 == 0]
    return even[0::2], even[1::2]


def measure(data, output, dataset, seed, half):
    torch.set_num_threads(1)
    readers = find_subjects(dataset, data / dataset)
    scored, recordings = halves(readers)[half], {}

    def read(name):
        return recordings.get(name) or recordings.setdefault(name, [reader() for reader in readers[name]])

    for preset, title, plan in plans(dataset, seed):
        for subject in scored:
            path = output / f"{preset}.{title}.{seed}.{subject}.json"
            if path.exists():
                continue
            shared, own = output / f"{preset}.{seed}.{half}.sg", output / f"{preset}.{seed}.{subject}.sg"
            if not shared.exists():
                training = [one for name in readers if name not in scored for one in read(name)]
                streamguard.fit(preset, training, seed=seed).save(shared)
            first, *later = read(subject)
            if not own.exists():
                streamguard.calibrate(shared, [first], seed=seed).save(own)
            bundle, memo, given = streamguard.Bundle.load(own), {}, replace(plan, seed=seed, data=(first,))
            records = [attack_recording(bundle, one, given, memo, lambda: None) for one in later]
            write_atomically(path, RECORDS.dump_json(records))
            print("done", path.name, flush=True)


def pooled(output, pattern):
    return summarise([one for path in sorted(output.glob(pattern)) for one in RECORDS.validate_json(path.read_bytes())])


def show(output, preset):
    main = pooled(output, f"{preset}.main.*.json")
    clean, seeds = main.clean, [pooled(output, f"{preset}.main.{seed}.*.json") for seed in SEEDS]
    subjects = sorted({path.name.split(".")[-2] for path in output.glob(f"{preset}.main.*.json")})
    print(f"\n== {preset} (real EEG, {len(subjects)} subjects, {len(SEEDS)} seeds)")
    print(
        "balanced accuracy",
        [round(s.clean.balanced_accuracy, 3) for s in seeds],
        f"pooled {clean.balanced_accuracy:.3f}",
    )
    print("above chance, worst seed: p =", f"{max(s.clean.above_chance_p for s in seeds):.1g}")
    print("rejected", clean.rejected.interval, clean.reasons, "false alarms", [s.clean.false_alarms for s in seeds])
    print("  by subject", {one: str(pooled(output, f"{preset}.main.*.{one}.json").clean.rejected) for one in subjects})
    print("right and accepted", {label: share.interval for label, share in clean.right_and_accepted.items()})
    print("splice", main.splice_accepted)
    for point in main.points + main.state_attacks:
        by_seed = [f"{s.point(point.attack, point.epsilon).wrong_accepts.value:.0%}" for s in seeds]
        print(
            f"{point.attack:>13} {point.epsilon:<5} flipped {point.flipped.value:4.0%}  wrong accepts",
            f"{point.wrong_accepts.interval} of {point.wrong_accepts.of}, by seed {by_seed}, {point.stopped_by}",
        )
    for one in main.sustained:
        print(f"sustained {one.attack:>13}: alarm in time {one.raised_in_time}, wrong accepts {one.wrong_accepts}")
    for title in ("ends", "doubled", "epoch"):
        if any(output.glob(f"{preset}.{title}.*.json")):
            for point in pooled(output, f"{preset}.{title}.*.json").points:
                print(
                    f"{title}: {point.attack} {point.epsilon} flipped {point.flipped}, wrong accepts",
                    f"{point.wrong_accepts}, fused AUC {point.detector_auc['fused']}",
                )


def show_swaps(data, output, dataset):
    """Channels swapped under unchanged labels, from the end of warm-up or from the start. First seed, hold off."""
    readers, random, rejected = find_subjects(dataset, data / dataset), np.random.default_rng(0), {}
    for subject in (name for half in halves(readers) for name in half):
        bundle = streamguard.Bundle.load(output / f"{dataset}.0.{subject}.sg")
        warmup_s = bundle.config.policy.warmup_s
        for recording in (reader() for reader in readers[subject][1:]):
            used = np.array(Trials.of(bundle, recording).prepared.picks)
            pairs = [("one pair", random.choice(used, 2, replace=False)) for _ in range(5)]
            for (title, columns), from_s in product([("all reversed", used), *pairs], (warmup_s, 0)):
                samples, first = recording.samples.copy(), round(from_s * recording.sfreq)
                samples[first:, columns] = samples[first:, columns[::-1]]
                steps = pipeline_for(bundle, recording, 0, False).play(replace(recording, samples=samples))
                decisions = [step.decision for step in steps]
                later = [not one.accepted for one in decisions if one.epoch.start > warmup_s + 5]
                rejected.setdefault(f"{title} from {from_s:g} s", []).extend(later)
    print(f"\n== {dataset}: epochs rejected with channels swapped")
    for title, flags in rejected.items():
        print(title, Share.among(flags))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("results/security"))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--datasets", nargs="+", default=DATASETS, choices=DATASETS)
    arguments = parser.parse_args()
    work = [(dataset, seed, half) for seed in SEEDS for dataset in arguments.datasets for half in (0, 1)]
    joblib.Parallel(arguments.jobs)(joblib.delayed(measure)(arguments.data, arguments.output, *one) for one in work)
    for dataset in arguments.datasets:
        show(arguments.output, dataset)
        show(arguments.output, f"{dataset}-baseline")
        show_swaps(arguments.data, arguments.output, dataset)


if __name__ == "__main__":
    main()
