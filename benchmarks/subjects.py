"""The real data sets by subject, and guards that never saw the recordings they are scored on."""

import argparse
import os
import warnings
from functools import cache
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")

import streamguard
from streamguard.config.settings import SourceSettings
from streamguard.evaluation.play import play

DATASETS = ("ssvep-exo", "eegmmidb", "bci-iv-2b", "bnci2015-003")


def command_line(description, name, parts=DATASETS):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds a folder for each data set")
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"some of {', '.join(parts)}")
    parser.add_argument("-o", "--output", type=Path, default=Path("results") / name, help="keeps the fitted guards")
    warnings.simplefilter("ignore")
    return parser.parse_args()


@cache
def subjects(data, dataset):
    """Each subject's recordings in order of time, by the subject's number."""
    if dataset == "bnci2015-003":
        runs = [SourceSettings(stream=run) for run in ("train", "test")]
        files = sorted((data / dataset).glob("s*.mat"), key=lambda path: int(path.stem[1:]))
        return {int(path.stem[1:]): [streamguard.read_recording(path, run) for run in runs] for path in files}
    return {
        int("".join(filter(str.isdigit, folder.name))): [
            streamguard.read_recording(path) for path in sorted(folder.iterdir()) if not path.stem.endswith("eve")
        ]
        for folder in sorted((data / dataset).iterdir())
    }


def kept(path, make):
    """Delete the output folder after changing the code or a preset."""
    if not path.exists():
        make().save(path)
    return streamguard.Bundle.load(path)


def pooled_guard(data, output, dataset, subject, config=None, title=None):
    """Fitted on other subjects: for an even subject on all but half of the even ones, and likewise for an odd one."""
    everyone = subjects(data, dataset)
    others = [one for number, own in everyone.items() if number % 4 != subject % 4 for one in own]
    return kept(output / f"{title or dataset}.{subject % 4}.sg", lambda: streamguard.fit(config or dataset, others))


def guard_for(data, output, dataset, subject, config=None, title=None):
    """A guard and the later recordings to score it on.

    For ssvep-exo and eegmmidb it is fitted on other subjects and calibrated on this one's first recording. For
    bci-iv-2b it is fitted on this subject's days 1 to 3, and for bnci2015-003 on the `train` run.
    """
    own, path = subjects(data, dataset)[subject], output / f"{title or dataset}.own{subject}.sg"
    if dataset in ("bci-iv-2b", "bnci2015-003"):
        count = 3 if dataset == "bci-iv-2b" else 1
        return kept(path, lambda: streamguard.fit(config or dataset, own[:count])), own[count:]
    shared = pooled_guard(data, output, dataset, subject, config, title)
    return kept(path, lambda: streamguard.calibrate(shared, own[:1])), own[1:]


def decisions(bundle, recording, after_s=None):
    """On the epochs that start after warm-up, or after `after_s`."""
    steps = play(bundle, recording).steps
    after_s = bundle.config.policy.warmup_s if after_s is None else after_s
    return [step.decision for step in steps if step.decision.epoch.start >= after_s]
