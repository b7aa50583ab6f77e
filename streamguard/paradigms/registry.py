"""The paradigm that a guard's settings ask for."""

from streamguard.config import Config
from streamguard.paradigms.coded_lights import CodedLights
from streamguard.paradigms.cued import Cued
from streamguard.paradigms.paradigm import Paradigm
from streamguard.paradigms.self_paced import SelfPaced
from streamguard.paradigms.speller import Speller

PARADIGMS: list[type[Paradigm]] = [CodedLights, Speller, SelfPaced, Cued]
"""The first that is asked for applies."""


def paradigm_of(config: Config) -> Paradigm:
    return next(kind for kind in PARADIGMS if kind.is_asked_for(config))(config)
