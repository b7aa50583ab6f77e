"""Figures of docs/results.md: python benchmarks/intentions.py DATA [speller] [wheelchair] [forged]"""

from subjects import command_line, guard_for, subjects  # isort: skip

import streamguard
from streamguard.evaluation.attempts import AttemptTable
from streamguard.evaluation.play import play
from streamguard.evaluation.score import score_commands
from streamguard_offline.redteam.battery import Plan
from streamguard_offline.redteam.whole import attack_whole


def guards(data, output, dataset, preset):
    return {n: guard_for(data, output, dataset, n, preset, preset) for n in subjects(data, dataset)}


def show(title, guards, settings):
    tuned = [(streamguard.tune(bundle, settings), later) for bundle, later in guards]
    scored = score_commands(AttemptTable.of(play(bundle, one) for bundle, later in tuned for one in later))
    print(
        title,
        *(
            f"\n  {name}: {value}"
            for name, value in scored.headline() + scored.details()
            if name not in ("Wanted", "Given")
        ),
        flush=True,
    )


def speller(data, output):
    """Each user is fitted on `train`, and spells `test`."""
    for guarantee in (0, 0.03):
        own = guards(data, output, "bnci2015-003", "p300-speller").values()
        show(f"speller, guarantee {guarantee}", own, {"policy.guarantee": guarantee})


def wheelchair(data, output):
    everyone = guards(data, output, "ssvep-exo", "ssvep-wheelchair")
    for guarantee in (0.02, 0.03):
        show(f"wheelchair, guarantee {guarantee}", everyone.values(), {"policy.guarantee": guarantee})


def forged(data, output):
    """The adaptive attack on every selection, and on every rest of the even subjects' last recordings."""
    plan = Plan(epsilons=(0.1, 0.3), attacks=("adaptive",))
    for dataset, preset, step in (("bnci2015-003", "p300-speller", 1), ("ssvep-exo", "ssvep-wheelchair", 2)):
        own = [one for n, one in guards(data, output, dataset, preset).items() if n % step == 0]
        results = [attack_whole(bundle, later[-1:], plan, {}, lambda: None).forgeries for bundle, later in own]
        for same in zip(*results, strict=True):
            shares = {"forged": [one.commands.forged for one in same], "changed": [one.changed for one in same]}
            shares["served"] = [one.commands.served for one in same]
            sums = [
                f"{name} {sum(s.count for s in some)} of {sum(s.of for s in some)}" for name, some in shares.items()
            ]
            print(f"{preset} at {same[0].epsilon:g}:", ", ".join(sums), flush=True)


if __name__ == "__main__":
    arguments = command_line(__doc__, "guards", ("speller", "wheelchair", "forged"))
    for part in arguments.parts:
        globals()[part](arguments.data, arguments.output)
