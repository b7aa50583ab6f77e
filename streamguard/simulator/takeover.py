"""Attackers who own the whole signal of a selection. They read the EEG and every published message.

They put the user's own background, reversed in time, in place of the signal, and add forged responses to it. Only
`insider` and `rerun` know what was shown; the others must guess.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from scipy import signal

from streamguard.arrays import Array
from streamguard.config import StreamGuardError
from streamguard.guard.bundle import Bundle
from streamguard.guard.commands.rule import Attempt
from streamguard.guard.pipeline import Moment, Pipeline
from streamguard.preprocessing.epoching.stream import Format
from streamguard.preprocessing.soundness.screen import LARGEST_UV
from streamguard.recordings import Event, Recording
from streamguard.simulator.script import Marker, Script
from streamguard.simulator.trials import Trials

USUAL_SIZE = 1.0
"""The peak of one forged response, in epsilon. A real one is about a third of that."""
_SLOW_HZ = 1.0
_MOST_WINDOWS = 3000
_RESTART_EVERY_S = 2.5
_WITHHELD_S = 2.0


@dataclass(frozen=True)
class Takeover:
    knows_secret: bool = False
    forges: bool = True
    adapts: bool = False
    restarts: bool = False
    markers: Literal["left", "drop", "withhold", "old"] = "left"

    def tampered(self, marker: Marker, start_markers: Sequence[str]) -> Marker:
        """For a marker within an attacked selection."""
        if self.markers == "withhold":
            return replace(marker, sent=marker.sent + _WITHHELD_S)
        if self.markers == "old":
            return replace(marker, fate="old")
        return replace(marker, fate="dropped") if self.markers == "drop" and marker.value in start_markers else marker


TAKEOVERS = {
    "forge": Takeover(),
    "gamble": Takeover(adapts=True),
    "restart": Takeover(restarts=True),
    "drop": Takeover(forges=False, markers="drop"),
    "withhold": Takeover(markers="withhold"),
    "rerun": Takeover(knows_secret=True, markers="old"),
    "insider": Takeover(knows_secret=True),
}


def tamper(script: Script, takeover: Takeover, spans: Sequence[tuple[float, float]], starts: Sequence[str]) -> None:
    """A program with no start marker loses its selection's first marker instead."""
    for start, end in spans:
        rows = [row for row, one in enumerate(script.markers) if start <= one.stamp < end]
        for row in rows:
            script.markers[row] = takeover.tampered(script.markers[row], starts)
        if rows and takeover.markers == "drop" and not starts:
            script.markers[rows[0]] = replace(script.markers[rows[0]], fate="dropped")


class Forger:
    """Writes one recording's attacked selections, in order of time."""

    def __init__(self, bundle: Bundle, trials: Trials, takeover: Takeover, size: float, seed: int) -> None:
        if not trials.rule.selects:
            raise StreamGuardError("this attack takes over selections, so it needs a speller or coded lights")
        self._config, self._trials, self._takeover = bundle.config, trials, takeover
        self._random = np.random.default_rng(seed)
        self._recording = recording = trials.prepared.recording
        self._picks = trials.prepared.picks
        self.samples = recording.samples.astype(float)
        sound = np.where(np.abs(self.samples) < LARGEST_UV, self.samples, 0)[:, self._picks]
        self._fast = signal.sosfiltfilt(signal.butter(2, _SLOW_HZ, "high", fs=recording.sfreq, output="sos"), sound, 0)
        self._response = size * self._pattern(bundle)
        self._copy = _GuardCopy(bundle, recording) if takeover.adapts else None

    def take_over(self, attempt: Attempt, aim: str | None) -> None:
        rule, choices = self._trials.rule, self._config.choices
        cues: list[Event] = self._trials.cues[attempt.rows].tolist()
        aim = aim or str(self._random.choice([one for one in choices if one != attempt.wanted] or choices))
        if aim not in choices:
            raise StreamGuardError(f"--aim is {aim!r}, but the guard's commands are {', '.join(choices)}")
        if not self._takeover.forges:
            return
        span = slice(cues[0].sample, cues[-1].sample + len(self._response))
        self.samples[span, self._picks] += self._fast[span][::-1] - self._fast[span]
        if self._takeover.restarts:
            self.samples[span][:: round(_RESTART_EVERY_S * self._recording.sfreq)] = np.nan
        for first in range(0, len(cues), rule.round_size):
            shown = cues[first : first + rule.round_size]
            texts = [one.code or "" for one in shown] if self._takeover.knows_secret else rule.guess(self._random)
            # Bold at first, and more careful the nearer a command is, so that no wealth is wasted beyond it.
            boldness = 1 - 0.8 * self._copy.nearness(self.samples, shown[0].sample) if self._copy else 1.0
            for cue, text in zip(shown, texts, strict=False):
                self._answer(cue.sample, boldness * rule.response(text, aim))

    def _answer(self, onset: int, sizes: Array) -> None:
        step = self._recording.sfreq / self._config.model.symbol_hz
        for place in np.flatnonzero(sizes).tolist():
            first = onset + round(place * step)
            part = self._response[: max(len(self.samples) - first, 0)]
            self.samples[first : first + len(part), self._picks] += sizes[place] * part

    def _pattern(self, bundle: Bundle) -> Array:
        """(times, channels) from a cue on, with a peak of one epsilon: the EEG that goes with a high score.

        It is the regression of the signal on the model's own score, so it needs neither labels nor gradients.
        """
        prepared, config = self._trials.prepared, self._config
        offset = round(config.epochs.offsets_s[0] * config.signal.rate_hz)
        length = round((config.epochs.offsets_s[0] + config.epochs.length_s) * self._recording.sfreq)
        last = prepared.history.produced - 2 * prepared.n_times
        candidates = np.unique(np.linspace(max(offset, 0), last, _MOST_WINDOWS).astype(int))
        starts = np.array([start for start in candidates.tolist() if prepared.is_sound(start)], int)
        if len(starts) < 10:
            raise StreamGuardError(f"{self._recording.name} has too little sound signal to learn a response from")
        batches = np.array_split(starts, -(-len(starts) // 256))
        logits = torch.cat([bundle.panel.classifier.logits(torch.from_numpy(prepared.epochs(one))) for one in batches])
        target = 1 if config.commands.items else config.epochs.labels.index(config.commands.target)
        scores = (logits[:, target] - logits[:, 1 - target]).numpy()
        onsets = np.array([prepared.resampler.to_input(start - offset) for start in starts.tolist()])
        segments = self._fast[onsets[:, None] + np.arange(length)]
        pattern = np.tensordot(scores - scores.mean(), segments, 1) * signal.windows.tukey(length, 0.2)[:, None]
        return np.asarray(pattern / (np.abs(pattern / prepared.epsilon_unit_uv).max() + 1e-300))


class _GuardCopy:
    """Stands for the messages that the attacked guard publishes, which a copy of it gives beforehand."""

    def __init__(self, bundle: Bundle, recording: Recording) -> None:
        self._pipeline = Pipeline(bundle, Format(recording.channels, recording.sfreq), 0, simulated=True)
        self._times = recording.times()
        self._markers = sorted(recording.markers(), key=lambda marker: -marker[0])
        self._sent = 0
        self._nearness = 0.0

    def nearness(self, samples: Array, stop: int) -> float:
        """The last that was published before this sample."""
        while self._markers and self._markers[-1][0] < stop:
            sample, text = self._markers.pop()
            self._pipeline.mark(text, self._times[sample])
        rows = slice(self._sent, stop)
        for step in self._pipeline.push(samples[rows], self._times[rows], Moment()):
            self._nearness = step.decision.leading.nearness if step.decision.leading else 0.0
        self._sent = stop
        return self._nearness
