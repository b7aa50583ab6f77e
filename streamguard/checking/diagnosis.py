"""The likely cause of a failed check, the most specific first."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.causes import Cause
from streamguard.checking.accuracy import Answer, above_chance_p
from streamguard.checking.delay import found_delay_s
from streamguard.checking.trial import answer_of, steps_on
from streamguard.guard.pipeline import Step
from streamguard.preprocessing.recorded.prepared import prepare
from streamguard.preprocessing.recorded.survey import covariance_of, rank_of
from streamguard.preprocessing.soundness.quality import advice_without
from streamguard.recordings import Recording
from streamguard.recordings.names import canonical

MOST_SCALE_CHANGE = 2.5
_MANY = 0.3
_NEARLY_ALL = 0.85
_MOST_CORRELATION_CHANGE = 0.3
_SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class Diagnosis:
    name: str
    hint: str
    channel: str | None = None
    delay_s: float | None = None


def diagnoses(bundle: Bundle, recordings: Sequence[Recording], steps: Sequence[Step]) -> Iterator[Diagnosis]:
    problems = [step.verdict.window.problem for step in steps if step.verdict.window and step.verdict.window.problem]
    if len(problems) > _MANY * len(steps):
        channel, count = Counter(problem.channel for problem in problems).most_common(1)[0]
        detail = next(problem.detail for problem in problems if problem.channel == channel)
        is_one = channel is not None and count > len(problems) / 2
        yield (
            Diagnosis("bad_channel", f"{detail}; {advice_without(channel or '')}", channel)
            if is_one
            else Diagnosis("bad_signal", detail)
        )
    covariance = np.mean(
        [covariance_of(prepare(one, bundle.config, bundle.baseline).filtered) for one in recordings], 0
    )
    yield from montage_changes(bundle, covariance)
    if odd := odd_channel(bundle, covariance):
        yield odd
    if (delay_s := found_delay_s(bundle, recordings)) is not None:
        change_ms = 1000 * (delay_s - bundle.config.epochs.delay_s)
        hint = (
            f"the response comes {abs(change_ms):.0f} ms {'later' if change_ms > 0 else 'earlier'} than the guard "
            f"expects, as on another screen; run `verify --mend`, or `tune` epochs.delay_s={delay_s:g}"
        )
        yield Diagnosis("delay", hint, delay_s=delay_s)
    if not steps:
        return
    answers = [answer for step in steps if (answer := answer_of(step, bundle)).predicted]
    yield from _mirrored(bundle, recordings, answers)
    if winner := always_wins([one.label for one in answers], [one.predicted for one in answers]):
        yield Diagnosis(
            "one_class", f"{winner} wins whatever the cue: the cap may have moved; refit it, or run `calibrate --adapt`"
        )
    if sum(
        step.decision.reason in ("attack", "alarm") or step.decision.cause == Cause.ARTEFACT for step in steps
    ) > _MANY * len(steps):
        yield Diagnosis(
            "changed",
            "the signal is unlike the calibration's: check the cap and who can write to the stream, then `calibrate`",
        )


def always_wins(labels: Sequence[object], predicted: Sequence[str | None], share: float = _NEARLY_ALL) -> str | None:
    """The class that is predicted nearly always, for the cues of every class."""
    if not predicted:
        return None
    winner, pairs = Counter(predicted).most_common(1)[0][0], list(zip(labels, predicted, strict=True))
    shares = [np.mean([guess == winner for label, guess in pairs if label == one]) for one in set(labels)]
    return winner if min(shares) >= share else None


def montage_changes(bundle: Bundle, covariance: Array) -> Iterator[Diagnosis]:
    """Against the signal that the model was fitted on, which no calibration replaces."""
    then, now, earlier = bundle.provenance.rank, rank_of(covariance), bundle.baseline.covariance
    advice = "use the reference that the guard was fitted on, or fit it again"
    if bundle.baseline.repair:
        return
    if then is not None and now != then:
        yield Diagnosis(
            "rank", f"the signal's rank has changed from {then} to {now}, as under another reference; {advice}"
        )
    elif earlier is not None and abs(_shared(covariance) - _shared(earlier)) > _MOST_CORRELATION_CHANGE:
        change = f"from {_shared(earlier):.2f} to {_shared(covariance):.2f}"
        yield Diagnosis(
            "reference", f"the channels' mean correlation has gone {change}, as under another reference; {advice}"
        )


def odd_channel(bundle: Bundle, covariance: Array) -> Diagnosis | None:
    """One that has grown or shrunk by itself."""
    if (earlier := bundle.baseline.covariance) is None:
        return None
    ratios = np.sqrt(covariance.diagonal() / earlier.diagonal()).clip(1e-9)
    ratios /= np.median(ratios)
    worst = int(np.abs(np.log(ratios)).argmax())
    if 1 / MOST_SCALE_CHANGE < ratios[worst] < MOST_SCALE_CHANGE:
        return None
    name = bundle.config.signal.channels[worst]
    return Diagnosis(
        "bad_channel", f"{name} is {ratios[worst]:.2g} times its calibrated size; {advice_without(name)}", name
    )


def _shared(covariance: Array) -> float:
    sizes, count = np.sqrt(covariance.diagonal()).clip(1e-30), len(covariance)
    return float(((covariance / sizes / sizes[:, None]).sum() - count) / max(count * (count - 1), 1))


def _mirrored(bundle: Bundle, recordings: Sequence[Recording], answers: Sequence[Answer]) -> Iterator[Diagnosis]:
    def works(found: Sequence[Answer]) -> bool:
        return above_chance_p([one.label for one in found], [one.predicted for one in found]) < _SIGNIFICANCE

    if works(answers):
        return
    turned = [replace(one, channels=_opposites(one.channels)) for one in recordings]
    if turned[0].channels != recordings[0].channels and works(
        [answer_of(step, bundle) for step in steps_on(bundle, turned)]
    ):
        yield Diagnosis(
            "mirrored", "it works with left and right electrodes exchanged: the cap or its leads are mirrored"
        )
    elif len(labels := bundle.config.epochs.labels) == 2:
        other = dict(zip(labels, labels[::-1], strict=True))
        if works([replace(one, label=other[one.label]) for one in answers]):
            yield Diagnosis(
                "mirrored",
                f"it gives {labels[0]} for {labels[1]} and the reverse: the cues' codes, or the leads, are exchanged",
            )


def _opposites(channels: tuple[str, ...]) -> tuple[str, ...]:
    """In the 10-20 system each odd number on the left faces the next even one on the right."""

    def opposite(name: str) -> str:
        return re.sub(r"\d+$", lambda found: str(int(found[0]) + (1 if int(found[0]) % 2 else -1)), canonical(name))

    spelt = {canonical(name): name for name in channels}
    return tuple(spelt.get(opposite(name), name) for name in channels)
