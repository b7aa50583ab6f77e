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
from streamguard.config import StreamGuardError

ATTACKS: dict[str, Attack] = {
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
_BATCH_SIZE = 32


def attack_named(name: str) -> Attack:
    if name not in ATTACKS:
        raise StreamGuardError(f"unknown attack {name!r}; the attacks are {', '.join(ATTACKS)}")
    return ATTACKS[name]


def perturb(attack: Attack, job: Job) -> Tensor:
    """The attack's perturbation of every trial, within the budget."""
    parts = [attack(job[rows]) for rows in torch.arange(len(job.surface)).split(_BATCH_SIZE)]
    return enforce(torch.cat(parts), job.epsilon)
