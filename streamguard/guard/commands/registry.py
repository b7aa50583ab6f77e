"""The rule that a guard's settings ask for."""

from streamguard.config import Config
from streamguard.guard.commands.rule import Rule
from streamguard.guard.commands.secret.grid import SecretGrid
from streamguard.guard.commands.secret.lights import CodedLights
from streamguard.guard.commands.selection import Selecting
from streamguard.guard.commands.self_paced import SelfPaced
from streamguard.guard.odds import Odds

_RULES = (CodedLights, SecretGrid, Selecting, SelfPaced, Rule)
"""The first that is asked for applies."""


def rule_for(config: Config, odds: Odds | None = None, least_lead: float | None = None) -> Rule:
    return next(kind for kind in _RULES if kind.is_asked_for(config))(config, odds, least_lead)
