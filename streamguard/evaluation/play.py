"""The one way in which a recording is played through a guard, with no network and no waiting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from streamguard.bundle import Bundle
from streamguard.causes import Cause
from streamguard.config import Config, revised
from streamguard.evaluation.pairs import Pair, pair_up
from streamguard.evaluation.truth import Truth
from streamguard.guard.pipeline import Pipeline, Step
from streamguard.preprocessing.epoching.history import Window
from streamguard.preprocessing.epoching.stream import Format
from streamguard.recordings import Recording


@dataclass(frozen=True)
class Played:
    recording: Recording
    truth: Truth
    steps: Sequence[Step]

    @cached_property
    def pairs(self) -> list[Pair]:
        return pair_up([step.decision for step in self.steps], self.truth)

    @cached_property
    def owners(self) -> list[int | None]:
        """For each step, its place among the truth's intentions."""
        by_seq = {pair.decision.seq: pair.truth.intention for pair in self.pairs}
        return [by_seq.get(step.decision.seq) for step in self.steps]


def simulated(bundle: Bundle, source: Format, seed: int = 0, config: Config | None = None) -> Pipeline:
    """`config` asks what the same guard would do under other settings."""
    return Pipeline(bundle.under(config or bundle.config), source, seed, simulated=True)


def play(
    bundle: Bundle,
    recording: Recording,
    truth: Truth | None = None,
    *,
    seed: int = 0,
    config: Config | None = None,
    transform: Callable[[Window], Window] | None = None,
) -> Played:
    """By default the truth is what the recording's own labels say. A cue that clashed with another is left out."""
    pipeline = simulated(bundle, Format(recording.channels, recording.sfreq), seed, config)
    pipeline.transform = transform
    steps = [step for step in pipeline.play(recording) if step.decision.cause != Cause.CLASH]
    return Played(recording, truth or Truth.of(pipeline.paradigm.labelled(recording), pipeline.bundle.config), steps)


def without_rates(config: Config) -> Config:
    """With no threshold, and no need of a check."""
    return revised(config, policy={"risk": None, "false_per_hour": None}) if config.needs_check else config


def without_alarm(config: Config) -> Config:
    """The alarm holds nothing back, as for an attacker who tries once and not at every chance."""
    return revised(config, policy={"alarm_hold": False})
