"""The rule that a guard's settings ask for."""

from streamguard.guard.bundle import Bundle
from streamguard.guard.commands.rule import Rule
from streamguard.guard.commands.selection import Selecting
from streamguard.guard.commands.self_paced import SelfPaced
from streamguard.witness.witness import Prover


def rule_for(bundle: Bundle, prover: Prover | None) -> Rule:
    if bundle.config.commands.flashes:
        return Selecting(bundle.config, bundle.odds, prover)
    return SelfPaced(bundle.config) if bundle.config.commands.is_self_paced else Rule()
