"""The attacks by name, and the one way to run them."""

import torch
from torch import Tensor

from streamguard.attacks.adaptive import Adaptive
from streamguard.attacks.blackbox import BlackBox, BlackBoxPgd
from streamguard.attacks.cw import CarliniWagner
from streamguard.attacks.job import Attack, Job, enforce
from streamguard.attacks.mixing import Mixing
from streamguard.attacks.noise import Noise
from streamguard.attacks.periodic import Pulse, Sine, Square
from streamguard.attacks.pgd import Fgsm, Pgd
from streamguard.attacks.poisoning import Ramp, WarmUp
from streamguard.attacks.search import RandomSearch
from streamguard.attacks.universal import Universal
from streamguard.config import Config, StreamGuardError
from streamguard.config.registry import Registry, settings_for

_BUILT_IN: dict[str, Attack] = {
    attack.name: attack
    for attack in (
        Fgsm(),
        Pgd(),
        CarliniWagner(),
        BlackBox(),
        BlackBoxPgd(),
        RandomSearch(),
        Adaptive(),
        Universal(),
        Pulse(),
        Square(),
        Sine(),
        Mixing(),
        Noise(),
        Ramp(),
        WarmUp(),
    )
}
ATTACKS = Registry("attack", Attack, _BUILT_IN, lambda kind: kind())
_BATCH_SIZE = 32


def attack_named(name: str, config: Config | None = None) -> Attack:
    """With the settings that the config has for it."""
    if name not in ATTACKS:
        raise StreamGuardError(f"unknown attack {name!r}; the attacks are {', '.join(ATTACKS)}")
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    attack = type(ATTACKS[name])()
    attack.settings = settings_for(attack, name, config)
    return attack


def perturb(attack: Attack, job: Job) -> Tensor:
    """The attack's perturbation of every trial, within the budget."""
    parts = [attack(job[rows]) for rows in torch.arange(len(job.surface)).split(_BATCH_SIZE)]
    return enforce(torch.cat(parts), job.epsilon)
