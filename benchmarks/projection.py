"""The paper's protocol at the size of its 2a set, projected from one timed unit for each network.

The epochs are generated. All nine folds have the same sizes, so the whole is nine times the three units' time.
"""

import argparse
import time
from dataclasses import replace

import subjects  # noqa: F401  # isort: skip

from generated import generated
from streamguard import load_config
from streamguard.attacks import blackbox
from streamguard.networks.training import train
from streamguard_offline.paper.estimate import estimate_s
from streamguard_offline.paper.folds import Subject, leave_one_out, paper_config
from streamguard_offline.paper.measurements import measure
from streamguard_offline.paper.profiles import PROFILES
from streamguard_offline.paper.unit import MODELS, Unit, run_unit

SUBJECTS, TRIALS, CORES = 9, 576, 8


def timed(unit, most_steps):
    """The seconds measured, and those that the substitutes' remaining batches would take at the same pace."""
    rest_s = []

    def shortened(network, batches, labels, recipe):
        start, steps = time.process_time(), min(recipe.steps, most_steps)
        train(network, batches, labels, replace(recipe, steps=steps))
        rest_s.append((time.process_time() - start) * (recipe.steps / steps - 1))

    blackbox.train, start = shortened, time.process_time()
    list(measure(unit, run_unit(unit)))
    return time.process_time() - start, sum(rest_s)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10**9, help="time only so many batches of a substitute's round")
    most_steps = parser.parse_args().steps
    everyone = [Subject(str(n), *(one.numpy() for one in generated(n, TRIALS)), {}, True) for n in range(SUBJECTS)]
    config, total_s = paper_config(load_config("bci-iv-2a")), 0
    for model in MODELS:
        unit = Unit(config, PROFILES["paper"], leave_one_out(everyone)[0], model, 0)
        measured_s, rest_s = timed(unit, most_steps)
        total_s += SUBJECTS * (measured_s + rest_s)
        print(f"{model}: {measured_s:.0f} s and {rest_s:.0f} s more; estimated {estimate_s([unit]):.0f} s", flush=True)
    print(f"{total_s / 3600:.1f} core-hours: {total_s / 3600 / CORES:.1f} hours on {CORES} cores")
