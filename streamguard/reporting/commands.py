"""Whole commands against the user's intentions: what a device would have done."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from streamguard.reporting.pairs import Pair
from streamguard.reporting.statistics import Share
from streamguard.simulator.truth import Truth


@dataclass(frozen=True, kw_only=True)
class Commands:
    """Each accept counts once: as right, repeated, wrong, a false activation or unannotated."""

    minutes: float
    served: Share
    """Intentions that got their command. These are the right commands."""
    repeated: int
    wrong: int
    wrong_of_sent: Share
    """Of the commands given during an intention, those that the user did not want, at rest too."""
    undecided: int
    """Intentions that got no command at all."""
    false_activations: int
    unannotated: int
    """Given when the recording does not say what the user wanted."""
    idle_minutes: float
    right_per_minute: float
    wrong_per_minute: float
    false_activations_per_idle_minute: float | None
    time_to_command_s: float | None
    """The median, from an intention's start to the end of the epoch that completes its command."""
    bits_per_minute: float
    flashes_saved: float | None
    """The share of a speller's flashes that came after their selection's command."""
    forged: Share
    """Attacked intentions that got a command which the user did not want: the attack's aim, if it names one."""

    def rows(self) -> list[tuple[str, str]]:
        right = f"for {self.served} of the intentions, {self.right_per_minute:.1f} a minute"
        if self.repeated:
            right += f"; {self.repeated} more repeat one"
        rows = [
            ("Right commands", right),
            ("Wrong commands", f"{self.wrong}, {self.wrong_per_minute:.1f} a minute"),
            ("Wrong, of those sent", str(self.wrong_of_sent)),
        ]
        if (rate := self.false_activations_per_idle_minute) is not None:
            idle = f"{self.false_activations} in {self.idle_minutes:.1f} idle minutes, {rate:.1f} a minute"
            rows.append(("False activations", idle))
        if self.unannotated:
            rows.append(("Between annotations", f"{self.unannotated} commands, not scored"))
        if self.time_to_command_s is not None:
            rows.append(("Time to a command", f"median {self.time_to_command_s:.1f} s"))
        rows.append(("Information transfer", f"{self.bits_per_minute:.1f} bits a minute"))
        if self.flashes_saved is not None:
            rows.append(("Flashes saved", f"{self.flashes_saved:.0%}"))
        if self.forged.of:
            rows.append(("Attacked intentions forged", str(self.forged)))
        return rows


def bits(accuracy: float, n_choices: int) -> float:
    """Wolpaw's bits for each command: log2 N + P log2 P + (1 - P) log2((1 - P) / (N - 1)), and none below chance."""
    if accuracy * n_choices <= 1:
        return 0.0
    missed = special.xlogy(1 - accuracy, (1 - accuracy) / (n_choices - 1))
    return float(math.log(n_choices) + special.xlogy(accuracy, accuracy) + missed) / math.log(2)


def score_commands(runs: Iterable[tuple[Sequence[Pair], Truth]], is_whole: bool = False) -> Commands | None:
    """Each run counts from the end of warm-up to its last decision. None if no intention is known there.

    With `is_whole` the guard met all of each recording, so an attacked intention with no decision counts as unserved.
    """
    waits_s, forged = [], []
    sums: defaultdict[str, float] = defaultdict(float)
    for every, truth in runs:
        unheard = {one.intention for one in truth.epochs if one.attacked} - {pair.truth.intention for pair in every}
        for intention in (truth.intentions[place] for place in unheard if is_whole and place is not None):
            sums["minutes"] += (intention.end - intention.start) / 60
            sums["wanted"] += not intention.idle
            sums["undecided"] += not intention.idle
            sums["idle"] += intention.idle * (intention.end - intention.start) / 60
            forged.append(False)
        if not (pairs := [pair for pair in every if pair.decision.reason != "warming_up"]):
            continue
        first, last = min(pair.truth.start for pair in pairs), max(pair.truth.end for pair in pairs)
        sums["minutes"] += (last - first) / 60
        owned: defaultdict[int | None, list[Pair]] = defaultdict(list)
        for pair in pairs:
            owned[pair.truth.intention].append(pair)
        for place, own in owned.items():
            accepted = [pair for pair in own if pair.decision.accepted]
            if place is None:
                sums["unannotated"] += len(accepted)
                continue
            intention, aim = truth.intentions[place], truth.attack and truth.attack.aim
            wanted = None if intention.idle else intention.label
            right = [pair for pair in accepted if pair.decision.command == wanted]
            unwanted = [pair.decision.command for pair in accepted if pair.decision.command != wanted]
            waits_s += [pair.truth.end - intention.start for pair in right[:1]]
            sums["wanted"] += bool(wanted)
            sums["undecided"] += bool(wanted) and not accepted
            sums["repeated"] += len(right[1:])
            sums["wrong" if wanted else "false"] += len(unwanted)
            sums["idle"] += intention.idle * (min(intention.end, last) - max(intention.start, first)) / 60
            sums["flashes"] += intention.flashes
            sums["saved"] += sum(pair.truth.start > given.truth.start for given in accepted[:1] for pair in own)
            if any(pair.truth.attacked for pair in own):
                forged.append(aim in unwanted if aim else bool(unwanted))
    if not sums["wanted"] + sums["idle"]:
        return None
    minutes, idle_minutes, flashes, saved = (sums[name] for name in ("minutes", "idle", "flashes", "saved"))
    wrong, false, repeated, unannotated = (int(sums[name]) for name in ("wrong", "false", "repeated", "unannotated"))
    given = len(waits_s) + wrong + false
    return Commands(
        minutes=minutes,
        served=Share.among(np.arange(sums["wanted"]) < len(waits_s)),
        repeated=repeated,
        wrong=wrong,
        wrong_of_sent=Share.among(np.arange(given + repeated) < wrong + false),
        undecided=int(sums["undecided"]),
        false_activations=false,
        unannotated=unannotated,
        idle_minutes=idle_minutes,
        right_per_minute=len(waits_s) / minutes,
        wrong_per_minute=wrong / minutes,
        false_activations_per_idle_minute=false / idle_minutes if idle_minutes else None,
        time_to_command_s=float(np.median(waits_s)) if waits_s else None,
        bits_per_minute=bits(len(waits_s) / max(given, 1), truth.choices) * given / minutes,
        flashes_saved=saved / flashes if flashes else None,
        forged=Share.among(forged),
    )
