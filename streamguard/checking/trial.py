"""A guard on cued signal, where each cue's class is known."""

from collections.abc import Iterable, Sequence

from streamguard.bundle import Bundle
from streamguard.causes import Cause
from streamguard.checking.accuracy import Answer
from streamguard.config import StreamGuardError
from streamguard.guard.pipeline import Pipeline, Step
from streamguard.preprocessing.epoching.stream import Format
from streamguard.recordings import Recording


def cue_pipeline(bundle: Bundle, source: Format) -> Pipeline:
    """The real guard, but with one decision of its own for each cue, however it is run otherwise."""
    if not bundle.config.epochs.markers:
        raise StreamGuardError("a check must know the right commands, but this guard has no epochs.markers")
    return Pipeline(bundle.without_rates().on_cues(), source, 0, simulated=True)


def counted(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if step.decision.reason != "warming_up" and step.decision.cause != Cause.CLASH]


def steps_on(bundle: Bundle, recordings: Sequence[Recording]) -> list[Step]:
    return counted(
        step for one in recordings for step in cue_pipeline(bundle, Format(one.channels, one.sfreq)).play(one)
    )


def answer_of(step: Step, bundle: Bundle) -> Answer:
    decision = step.decision
    label = bundle.config.epochs.markers[decision.epoch.marker or ""]
    return Answer(label, decision.prediction.label if decision.prediction else None, decision.accepted)
