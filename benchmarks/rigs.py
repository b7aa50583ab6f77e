"""Lost samples and a slow screen, put into real EEG: python benchmarks/rigs.py DATA [losses] [delay]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from subjects import command_line, guard_for, subjects  # isort: skip

import streamguard
from rig import delayed, lossy
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import play

CASES = {"ssvep-exo": "ssvep-exo", "bnci2015-003": "p300-speller"}


def guards(data, output, dataset):
    for number in subjects(data, dataset):
        bundle, (recording,) = guard_for(data, output, dataset, number, CASES[dataset], CASES[dataset])
        yield bundle, recording


def accepts(bundle, recording):
    return sum(step.decision.accepted for step in play(bundle, recording).steps)


def right(bundle, recording):
    return AttemptTable.of([play(bundle, recording)]).tally.right


def losses(data, output):
    for dataset, count in zip(CASES, (accepts, right), strict=True):
        rows = []
        for bundle, whole in guards(data, output, dataset):
            bridging = streamguard.tune(bundle, {"quality.bridge_s": 0.03})
            rows.append((count(bundle, whole), count(bundle, lossy(whole)), count(bridging, lossy(whole))))
        print(f"{dataset}, {count.__name__}: whole, lossy, bridged", [sum(one) for one in zip(*rows, strict=True)])


def delay(data, output):
    """It is found on `test`'s own flashes, so the letters that come back are not held out."""
    for bundle, whole in guards(data, output, "bnci2015-003"):
        slow = delayed(whole, 0.1)
        found_s = streamguard.verify(bundle, [slow]).delay_s
        mended = streamguard.tune(bundle, {"epochs.delay_s": found_s or 0})
        print(
            f"found {found_s}; letters {right(bundle, whole)}, {right(bundle, slow)}, {right(mended, slow)}", flush=True
        )


if __name__ == "__main__":
    arguments = command_line(__doc__, "guards", ("losses", "delay"))
    for part in arguments.parts:
        globals()[part](arguments.data, arguments.output)
