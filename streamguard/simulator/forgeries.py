"""Where an attacker tries to forge a whole command, and which."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from streamguard.arrays import Array
from streamguard.attacks.goals import Goal, Item, Move
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.simulator.intentions import Intentions
from streamguard.simulator.trials import Trials

_LEAD_FOR_EACH_FLASH = 0.6
"""In log odds: enough to be clear within about six rounds."""


@dataclass(frozen=True)
class Forgery:
    trials: Trials
    """Attacked by one perturbation, so their epochs may overlap."""
    goal: Goal


def forgeries_on(bundle: Bundle, trials: Trials, aim: str | None) -> list[Forgery]:
    """Without an aim, each takes the wrong command that the clean signal comes nearest to."""
    config = bundle.config
    if aim is not None and aim not in config.choices:
        raise StreamGuardError(f"--aim is {aim!r}, but the guard's commands are {', '.join(config.choices)}")
    intentions, found = Intentions.of(trials), []
    for rows in _stretches(trials, intentions):
        owner, own = intentions.owners[rows[0]], trials[rows]
        wanted = None if owner is None or intentions.each[owner].idle else intentions.each[owner].label
        if goals := [_goal(bundle, own, one) for one in config.choices if one != wanted and aim in (None, one)]:
            logits = bundle.panel.classifier.logits(torch.from_numpy(own.prepared.epochs(own.starts.ravel())))[None]
            found.append(Forgery(own, goals[np.argmax([goal.logits(logits).diff().mean() for goal in goals])]))
    return found


def _goal(bundle: Bundle, trials: Trials, command: str) -> Goal:
    settings, labels, temperature = bundle.config.commands, bundle.config.epochs.labels, bundle.odds.temperature
    lit = trials.rule.lit(trials.cues.tolist())
    if lit is None:
        return Move(labels.index(command), temperature * math.log(settings.odds) if settings.idle else 0.0)
    return Item(
        torch.tensor(lit).float(),
        settings.selectable.index(command),
        labels.index(settings.target),
        temperature * _LEAD_FOR_EACH_FLASH,
    )


def _stretches(trials: Trials, intentions: Intentions) -> Iterable[Array]:
    """The rows that one perturbation attacks together."""
    if trials.rule.selects:
        return [np.array(one.rows) for one in trials.attempts()]
    return _runs(trials, intentions)


def _runs(trials: Trials, intentions: Intentions) -> Iterator[Array]:
    """Just enough windows for a dwell, while the user is idle. If the user never is, at any time."""
    config, idle = trials.prepared.config, [place for place, one in enumerate(intentions.each) if one.idle]
    for rows in [intentions.rows(place) for place in idle or range(len(intentions.each))] or [np.arange(len(trials))]:
        if not (hop_s := config.epochs.hop_s):
            yield rows
            continue
        count = math.ceil(config.commands.dwell_s / hop_s) + 1
        stride = count + math.ceil((config.epochs.length_s + config.commands.refractory_s) / hop_s)
        spare = (len(rows) - count) % stride
        yield from (rows[first : first + count] for first in range(spare // 2, len(rows) - count + 1, stride))
