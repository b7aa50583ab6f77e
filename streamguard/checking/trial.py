"""The decoder alone: a guard with one decision of its own for each epoch of a cue, however it is run otherwise."""

from collections.abc import Iterable, Sequence

from streamguard.bundle import Bundle
from streamguard.causes import Cause
from streamguard.checking.accuracy import Answer
from streamguard.config import Config, StreamGuardError
from streamguard.evaluation.play import play, without_rates
from streamguard.guard.pipeline import Step
from streamguard.paradigms.registry import paradigm_of
from streamguard.recordings import Recording


def cue_config(config: Config) -> Config:
    if not config.epochs.markers:
        raise StreamGuardError("a check must know the right commands, but this guard has no epochs.markers")
    return without_rates(paradigm_of(config).by_epochs())


def counted(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if step.decision.reason != "warming_up" and step.decision.cause != Cause.CLASH]


def steps_on(bundle: Bundle, recordings: Sequence[Recording]) -> list[Step]:
    """On the cues that name a class."""
    config = cue_config(bundle.config)
    steps = counted(step for one in recordings for step in play(bundle, one, config=config).steps)
    return [step for step in steps if step.decision.epoch.marker in config.epochs.markers]


def answer_of(step: Step, bundle: Bundle) -> Answer:
    decision = step.decision
    label = bundle.config.epochs.markers[decision.epoch.marker or ""]
    return Answer(label, decision.prediction.label if decision.prediction else None, decision.accepted)
