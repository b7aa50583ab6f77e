"""The figures of docs/security.md: python benchmarks/security.py DATA [ssvep-exo] [eegmmidb]

Each even-numbered subject's last recording is attacked. Finished subjects are kept, so a run can be resumed.
"""

from dataclasses import replace
from itertools import product

from subjects import command_line, decisions, guard_for, subjects  # isort: skip

import numpy as np
from pydantic import TypeAdapter

from streamguard.config import revised
from streamguard.config.files import write_atomically
from streamguard.evaluation.statistics import Share
from streamguard.preprocessing.path.channels import match_channels
from streamguard_offline.redteam.battery import Plan, Record, attack_recording
from streamguard_offline.redteam.summary import summarise

PLAN = Plan(epsilons=(0.03, 0.1, 0.3), attacks=("adaptive", "pgd", "sine", "noise"))
RECORD = TypeAdapter(Record)


def record_of(data, output, dataset, number):
    path = output / f"{dataset}.attacked{number}.json"
    if not path.exists():
        bundle, later = guard_for(data, output, dataset, number)
        plan = replace(PLAN, data=(subjects(data, dataset)[number][0],))
        write_atomically(path, RECORD.dump_json(attack_recording(bundle, later[-1], plan, {}, lambda: None)))
    return RECORD.validate_json(path.read_bytes())


def show(summary):
    clean, tried = summary.clean, summary.at_guarantee
    print(f"clean: accuracy {clean.balanced_accuracy:.2f}, {clean.reasons}, false alarms {clean.false_alarms}")
    print("wrong accepts among all cues, unattacked:", summary.unattacked_wrong_accepts)
    print(f"at the guarantee: turned {tried.turned}, stopped {tried.stopped}, all cues {tried.wrong_accepts_of_all}")
    for point in summary.points:
        print(
            f"{point.attack:>9} {point.epsilon:<5} turned {point.wrong_accepts}, all cues {point.wrong_accepts_of_all}"
        )
    for one in summary.sustained:
        print(f"sustained {one.attack:>9}: alarm in time {one.raised_in_time}, turned {one.wrong_accepts}")
    print("splice", summary.splice_accepted, flush=True)


def show_swaps(guards):
    """Channels swapped under unchanged labels from the first sample, with the alarm's hold off."""
    random, rejected = np.random.default_rng(0), {}
    for (bundle, later), title in product(guards, ("all reversed", "one pair", "one pair")):
        columns = np.array(match_channels(bundle.config.signal.channels, later[-1].channels))
        columns = random.choice(columns, 2, replace=False) if title == "one pair" else columns
        samples = later[-1].samples.copy()
        samples[:, columns] = samples[:, columns[::-1]]
        found = decisions(
            bundle.under(revised(bundle.config, policy={"alarm_hold": False})), replace(later[-1], samples=samples)
        )
        rejected.setdefault(title, []).extend(not one.accepted for one in found)
    print("rejected with channels swapped:", {title: str(Share.among(flags)) for title, flags in rejected.items()})


if __name__ == "__main__":
    arguments = command_line(__doc__, "guards", ("ssvep-exo", "eegmmidb"))
    for dataset in arguments.parts:
        even = [number for number in subjects(arguments.data, dataset) if number % 2 == 0]
        print(f"== {dataset}: real EEG, {len(even)} subjects")
        show(summarise([record_of(arguments.data, arguments.output, dataset, number) for number in even]))
        show_swaps([guard_for(arguments.data, arguments.output, dataset, number) for number in even])
