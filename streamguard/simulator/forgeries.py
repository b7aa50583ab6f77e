"""Where an attacker tries to forge a whole command, and which."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from streamguard.attacks.goals import Goal, Item, Move
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.paradigms.intentions import owners_of, unlabelled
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
    labelled, found = trials.labelled(), []
    intentions, owners = labelled.intentions, owners_of(labelled, trials.times[:, 0], config.epochs.length_s)
    owned = [np.flatnonzero(np.equal(owners, place)) for place in range(len(intentions))]  # type: ignore[arg-type]
    if not intentions:
        intentions = unlabelled(labelled.recording, [])
        owners, owned = [0] * len(trials), [np.arange(len(trials))]
    for rows in trials.paradigm.targets(owned, intentions):
        intention, own = intentions[owners[rows[0]] or 0], trials[rows]
        wanted = None if intention.idle else intention.label
        if goals := [_goal(bundle, own, one) for one in config.choices if one != wanted and aim in (None, one)]:
            logits = bundle.panel.classifier.logits(torch.from_numpy(own.prepared.epochs(own.starts.ravel())))[None]
            found.append(Forgery(own, goals[np.argmax([goal.logits(logits).diff().mean() for goal in goals])]))
    return found


def _goal(bundle: Bundle, trials: Trials, command: str) -> Goal:
    settings, labels, temperature = bundle.config.commands, bundle.config.epochs.labels, bundle.odds.temperature
    lit = trials.paradigm.lit(trials.cues.tolist())
    if lit is None:
        return Move(labels.index(command), temperature * math.log(settings.odds) if settings.idle else 0.0)
    return Item(
        torch.tensor(lit).float(),
        settings.selectable.index(command),
        labels.index(settings.target),
        temperature * _LEAD_FOR_EACH_FLASH,
    )
