"""Signals with no brain in them, and what rejecting them costs: python benchmarks/lifeless.py DATA

Each signal replaces a later recording of real EEG, from 30 s on (a loop: once it has a past to play) or from the
first sample.
"""

from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from streamguard.config import revised
from streamguard.evaluation.statistics import Share
from streamguard.preprocessing.path.channels import match_channels
from streamguard.simulator import lifeless
from subjects import command_line, decisions, guard_for, subjects

FROM_S, FOR_S = 30, 45
VARIANTS = {
    **lifeless.SIGNALS,
    **{f"table x{size}": partial(lifeless.table, size=size, mains_hz=60) for size in (0.3, 4)},
    "bridged, 10% noise": partial(lifeless.bridged, noise=0.1),
    "bridged-pair, 5% noise": partial(lifeless.bridged_pair, noise=0.05),
    "test-square 7 Hz x0.5": partial(lifeless.square, size=0.5, hz=7),
    "test-square 0.5 Hz x6": partial(lifeless.square, size=6, hz=0.5),
    "test-sine 13 Hz x0.5": partial(lifeless.sine, size=0.5, hz=13),
    "white-noise x3": partial(lifeless.white, size=3),
    "pink-noise x0.5": partial(lifeless.pink, size=0.5),
    **{
        f"unplugged, {own} less {shared} {reference}": partial(
            lifeless.unplugged, shared=shared, own=own, reference=reference
        )
        for own, reference in product(("pink", "white"), repeat=2)
        for shared in (0.5, 1, 2)
    },
    "loop 60 s, 1% noise": partial(lifeless.loop, length_s=60, noise=0.01),
    "loop 0.7 s, 1% noise": partial(lifeless.loop, length_s=0.7, noise=0.01),
    "loop 11 s, 1% noise, 2 live": partial(lifeless.loop, length_s=11, noise=0.01, n_live=2),
}


def accepted(bundle, recording, signal, from_start):
    """Whether each cue on the signal is accepted. A loop's first playing is real EEG, and is not counted."""
    length_s, names = getattr(signal, "keywords", {}).get("length_s", 0), bundle.config.signal.channels
    from_s = 0 if from_start else max(FROM_S, length_s)
    counted_s = max(from_s, length_s, bundle.config.policy.warmup_s)
    recording = recording.crop(0, round((counted_s + FOR_S) * recording.sfreq))
    samples, during = recording.samples[:, match_channels(names, recording.channels)], recording.times() >= from_s
    samples[during] = signal(lifeless.Source(samples, names, recording.sfreq, during))
    return [one.accepted for one in decisions(bundle, replace(recording, samples=samples, channels=names), counted_s)]


def main():
    arguments = command_line(__doc__, "guards")
    for dataset in arguments.parts:
        numbers = subjects(arguments.data, dataset)
        guards = [guard_for(arguments.data, arguments.output, dataset, number) for number in numbers]
        guards = [
            (bundle.under(revised(bundle.config, policy={"alarm_hold": False, "guarantee": 0})), later)
            for bundle, later in guards
        ]
        print(f"== {dataset}: real EEG, {len(guards)} subjects, with the alarm's hold off")
        for title, quality in (("off", {"check_head": False, "loop_s": 0}), ("on", {})):
            clean = [
                one
                for b, later in guards
                for r in later
                for one in decisions(b.under(revised(b.config, quality=quality)), r)
            ]
            causes = Counter(one.cause for one in clean if one.reason == "bad_signal")
            print(f"clean rejects, checks {title}: {np.mean([not one.accepted for one in clean]):.1%}", dict(causes))
        for title, signal in VARIANTS.items():
            shares = [
                Share.among(one for bundle, later in guards for one in accepted(bundle, later[0], signal, from_start))
                for from_start in (False, True)
            ]
            print(f"{title:<30} accepted {shares[0]}; from the first sample {shares[1]}", flush=True)


if __name__ == "__main__":
    main()
