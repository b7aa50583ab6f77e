"""Measuring a baseline on recordings, from only those stretches that come from a living head."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamguard.arrays import Array
from streamguard.causes import Cause
from streamguard.config import Config, StreamGuardError, revised
from streamguard.preprocessing.baseline import Baseline
from streamguard.preprocessing.path.repair import Repair
from streamguard.preprocessing.path.standardiser import robust_sd
from streamguard.preprocessing.recorded.prepared import Prepared, prepare
from streamguard.preprocessing.soundness.head import Gauge, Shape
from streamguard.preprocessing.soundness.quality import Problem
from streamguard.preprocessing.soundness.structure import telling_span_s
from streamguard.recordings import Recording

_LIFELESS = ("loop", "repeat", "common", "noise", "bridged")
_SHORTEST_STRETCH_S = 3.0
_MOST_DISTANCES = 20_000_000
_TYPICAL_FREEDOM = 0.3
"""Heads lie between 0.15 and 0.7. It stands in until a recording's own is known."""
_NULL = 1e-6
_BEST_PART = 0.85
"""A fault only lowers linkage and distances, so this quantile is a head's even if most of a recording is not."""


@dataclass(frozen=True)
class Stretch:
    """Windows in a row that hold no living EEG."""

    start: int
    stop: int
    """At the classifier's rate."""
    problem: Problem


@dataclass(frozen=True, eq=False)
class Surveyed:
    prepared: Prepared
    """With the recording's own baseline."""
    stretches: list[Stretch]

    @property
    def living(self) -> Array:
        """For each sample at the classifier's rate, whether it lies outside the stretches."""
        living = np.ones(self.prepared.history.produced, bool)
        for stretch in self.stretches:
            living[stretch.start : stretch.stop] = False
        return living

    @property
    def living_signal(self) -> Array:
        """Filtered (channels, n), or all of it if nothing lives."""
        living = self.living
        return self.prepared.filtered[:, living] if living.any() else self.prepared.filtered

    def notes(self) -> Iterator[str]:
        rate_hz = self.prepared.config.signal.rate_hz
        for one in self.stretches:
            yield f"{one.start / rate_hz:.0f} to {one.stop / rate_hz:.0f} s ({one.problem.detail})"


def own_amplitude(recording: Recording, config: Config, repair: Repair | None = None) -> Array:
    """Of the whole recording, whatever it holds."""
    unscreened = Baseline(np.full(len(config.signal.channels), np.inf), repair=repair)
    filtered = prepare(recording, revised(config, quality={"loop_s": 0}), unscreened).filtered
    if not filtered.any():
        raise StreamGuardError(f"{recording.name}: it has no usable samples")
    amplitude = _amplitude(filtered)
    if (dead := amplitude <= 1e-6 * np.median(amplitude)).any():
        names = ", ".join(np.array(config.signal.channels)[dead])
        raise StreamGuardError(
            f"{recording.name}: {names} is flat; take it out of signal.channels, use another recording, or `calibrate "
            "--without` it"
        )
    return amplitude


def prepare_alone(recording: Recording, config: Config, repair: Repair | None = None) -> Prepared:
    """With its own amplitudes, and no check of the head."""
    return prepare(recording, config, Baseline(own_amplitude(recording, config, repair), repair=repair))


def survey(
    recordings: Sequence[Recording], config: Config, earlier: Baseline | None = None, repair: Repair | None = None
) -> list[Surveyed]:
    """`earlier` shows how linked this montage's channels are, in case the recordings hold nothing but noise."""
    windows = [_Windows(prepare_alone(recording, config, repair)) for recording in recordings]
    linkages = [shape.linkage for one in windows for shape in one.plausible()]
    linkage = max(
        float(np.quantile(linkages or [0], _BEST_PART)), earlier.head.linkage if earlier and earlier.head else 0
    )
    surveyed = []
    for one in windows:
        first = one.surveyed(linkage)
        if first.stretches and first.living.sum() > config.epoch_shape[1]:
            amplitude = _amplitude(first.prepared.filtered[:, first.living])
            first = _Windows(prepare(first.prepared.recording, config, Baseline(amplitude, repair=repair))).surveyed(
                linkage
            )
        surveyed.append(first)
    return surveyed


def pooled(surveyed: Sequence[Surveyed]) -> Baseline:
    """The median of the recordings' baselines. A pair that is close in any of them may be as close later."""
    surveyed = [one for one in surveyed if one.living.any()] or surveyed
    baselines = [one.prepared.baseline for one in surveyed]
    heads = [one.head for one in baselines if one.head]
    head = replace(Shape.median(heads), distances=np.min([h.distances for h in heads], axis=0)) if heads else None
    unit_uv = np.median([one.unit_uv for one in baselines if one.unit_uv is not None], axis=0)
    covariances = np.array([one.covariance for one in baselines])
    sizes = covariances.trace(axis1=1, axis2=2)
    covariance = np.median(sizes) * (covariances / sizes[:, None, None]).mean(axis=0)
    signals = [(one.living_signal, one.prepared.recording.sfreq) for one in surveyed]
    return Baseline(
        amplitude_uv=np.median([one.amplitude_uv for one in baselines], axis=0),
        head=head,
        unit_uv=unit_uv,
        covariance=covariance,
        repair=baselines[0].repair,
        head_span_s=telling_span_s(surveyed[0].prepared.config, signals) if head else 0.0,
        roughness_uv=np.median([_amplitude(np.diff(filtered)) for filtered, _ in signals], axis=0),
    )


def covariance_of(filtered: Array) -> Array:
    """Of (channels, n), without the tenth of the samples that are largest: a few artefacts would be most of it."""
    centred = filtered - np.median(filtered, axis=1, keepdims=True).astype(float)
    sizes = np.square(centred).sum(axis=0)
    usual = centred[:, sizes <= np.quantile(sizes, 0.9)]
    usual -= usual.mean(axis=1, keepdims=True)
    return np.asarray(usual @ usual.T / usual.shape[1])


def rank_of(covariance: Array) -> int:
    return int(np.linalg.matrix_rank(covariance, hermitian=True, rtol=_NULL))


def _amplitude(filtered: Array) -> Array:
    return robust_sd(filtered[:, filtered.any(axis=0)].T.astype(float))


class _Windows:
    """Half-overlapping windows of a recording, with their shapes."""

    def __init__(self, prepared: Prepared) -> None:
        config, (n_channels, n_times) = prepared.config, prepared.config.epoch_shape
        self._prepared, self._gauge = prepared, None if Gauge.obstacle(config) else Gauge(config)
        last = prepared.history.produced - n_times
        hop = max(min(n_times // 2, round(config.signal.rate_hz)), last * n_channels**2 // _MOST_DISTANCES)
        self._problems: dict[int, Problem | None] = {}
        self._shapes: dict[int, Shape] = {}
        for start in sorted({*range(0, last, hop), last}) if last >= 0 else []:
            window = prepared.window(start)
            self._problems[start] = window.problem
            # An amplitude is out of bounds only by a baseline that lifeless stretches may still distort.
            if self._gauge and (window.problem is None or window.problem.cause == Cause.AMPLITUDE):
                self._shapes[start] = self._gauge.shape(window.filtered, prepared.amplitude_uv)
        no_pairs = np.zeros(n_channels * (n_channels - 1) // 2)
        self._any_head = Shape(_TYPICAL_FREEDOM, 0.0, 0.0, no_pairs, 0.0)

    def plausible(self) -> list[Shape]:
        gauge = self._gauge
        return [shape for shape in self._shapes.values() if gauge and not gauge.common(shape, self._any_head)]

    def surveyed(self, linkage: float) -> Surveyed:
        head, problems = None, dict(self._problems)
        if gauge := self._gauge:
            head = replace(self._any_head, linkage=linkage)
            if shapes := [shape for shape in self.plausible() if not gauge.unlinked(shape, head)]:
                distances = np.quantile([shape.distances for shape in shapes], _BEST_PART, axis=0)
                best = replace(Shape.median(shapes), distances=distances)
                head = Shape.median([shape for shape in shapes if not gauge.bridged(shape, best)] or shapes)
            problems |= {start: gauge.problem(shape, head) for start, shape in self._shapes.items()}
        prepared, stretches = self._prepared, list(self._stretches(problems))
        living = np.ones(len(prepared.recording.samples), bool)
        for stretch in stretches:
            living[prepared.resampler.to_input(stretch.start) : prepared.resampler.needed(stretch.stop)] = False
        unit_uv = robust_sd(prepared.attack_band[living | ~living.any()])
        outside = Surveyed(prepared, stretches).living
        covariance = covariance_of(prepared.filtered[:, outside | ~outside.any()])
        return Surveyed(prepared.measured(head, unit_uv, covariance), stretches)

    def _stretches(self, problems: dict[int, Problem | None]) -> Iterator[Stretch]:
        n_times, rate_hz = self._prepared.n_times, self._prepared.config.signal.rate_hz
        runs: list[Stretch] = []
        for start, problem in problems.items():
            if problem and problem.cause in _LIFELESS:
                if runs and start <= runs[-1].stop:
                    runs[-1] = replace(runs[-1], stop=start + n_times)
                else:
                    runs.append(Stretch(start, start + n_times, problem))
        for run in runs:
            if run.stop - run.start >= n_times + _SHORTEST_STRETCH_S * rate_hz:
                # The first windows are never judged, since the filter settles in them.
                is_first = all(problems[start] for start in problems if start < run.start)
                yield replace(run, start=0) if is_first else run
