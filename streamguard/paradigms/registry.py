"""The rule that a guard's settings ask for."""

from streamguard.bundle.odds import Odds
from streamguard.config import Config
from streamguard.rules.dwell import Dwell
from streamguard.rules.rule import Rule
from streamguard.rules.secret.grid import SecretGrid
from streamguard.rules.secret.lights import CodedLights
from streamguard.rules.selection import Selecting

_RULES = (CodedLights, SecretGrid, Selecting, Dwell, Rule)
"""The first that is asked for applies."""


def rule_for(config: Config, odds: Odds | None = None, least_lead: float | None = None) -> Rule:
    return next(kind for kind in _RULES if kind.is_asked_for(config))(config, odds, least_lead)
