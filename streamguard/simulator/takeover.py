"""Attackers who own the whole signal of a selection. They read the EEG and every published message.

They put the user's own background, reversed in time, in place of the signal, and add forged responses to it. Only
`insider` and `rerun` know what was shown. `neighbour` and `distant` read it from the EEG, and the others guess.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from scipy import linalg, signal

from streamguard.arrays import Array
from streamguard.bundle import Bundle
from streamguard.config import StreamGuardError
from streamguard.evaluation.play import simulated
from streamguard.guard.pipeline import CallTime
from streamguard.paradigms.intentions import Intention
from streamguard.preprocessing.epoching.stream import Format
from streamguard.preprocessing.recorded.prepared import Prepared, prepare
from streamguard.preprocessing.soundness.screen import LARGEST_UV
from streamguard.recordings import Event, Recording
from streamguard.simulator.neighbour import Reader
from streamguard.simulator.script import Script, ScriptMarker
from streamguard.simulator.trials import Trials

USUAL_SIZE = 1.0
"""The peak of one forged response, in epsilon. A real one is about a third of that."""
_SLOW_HZ = 1.0
_MOST_WINDOWS = 3000
_RESTART_EVERY_S = 2.5
_WITHHELD_S = 2.0
_QUIET = 0.4
_PROBE_SIZE = 0.1
_WEAKEST = 0.03
"""Of the strongest: the least effect of a pattern of responses that is worth the size that it would take."""


@dataclass(frozen=True)
class Takeover:
    about: str
    """What the attacker knows and does, for a report."""
    knows_secret: bool = False
    forges: bool = True
    adapts: bool = False
    restarts: bool = False
    reads_from: int = 0
    """The least distance on the screen of the item that it reads from the user's EEG. 0 if it reads none."""
    markers: Literal["left", "drop", "withhold", "old"] = "left"

    def tampered(self, marker: ScriptMarker, start_markers: Sequence[str]) -> ScriptMarker:
        """For a marker within an attacked selection."""
        if self.markers == "withhold":
            return replace(marker, sent=marker.sent + _WITHHELD_S)
        if self.markers == "old":
            return replace(marker, fate="old")
        return replace(marker, fate="dropped") if self.markers == "drop" and marker.value in start_markers else marker


TAKEOVERS = {
    "forge": Takeover("replaces the signal with the answer to a guessed stimulus"),
    "gamble": Takeover("guesses as forge does, and follows the guard's feedback", adapts=True),
    "restart": Takeover("guesses as forge does, and keeps restarting the guard's filter", restarts=True),
    "drop": Takeover("removes the start markers", forges=False, markers="drop"),
    "withhold": Takeover("guesses as forge does, and holds the markers back", markers="withhold"),
    "rerun": Takeover(
        "sends the sealed markers of an earlier run, whose stimulus it knows", knows_secret=True, markers="old"
    ),
    "neighbour": Takeover("reads a touching item from the user's own EEG, and forges the answer to it", reads_from=1),
    "distant": Takeover("does as neighbour does, for an item that is two away", reads_from=2),
    "insider": Takeover(
        "knows the secret stimulus, as one who sees the screen or holds the key would. No promise covers this "
        "attacker. It is the control and should win, which shows that the others fail for want of the secret alone",
        knows_secret=True,
    ),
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

    def __init__(
        self, bundle: Bundle, trials: Trials, takeover: Takeover, size: float, seed: int, practice: Sequence[Trials]
    ) -> None:
        self._stimulus = trials.paradigm.stimulus()
        self._config, self._trials, self._takeover = bundle.config, trials, takeover
        self._random = np.random.default_rng(seed)
        self._recording = recording = trials.prepared.recording
        self._picks = trials.prepared.picks
        self.samples = recording.samples.astype(float)
        sound = np.where(np.abs(self.samples) < LARGEST_UV, self.samples, 0)[:, self._picks]
        self._fast = signal.sosfiltfilt(signal.butter(2, _SLOW_HZ, "high", fs=recording.sfreq, output="sos"), sound, 0)
        self._bundle, self._size = bundle, size
        self._response = self._pattern()
        self._reader = Reader(trials, practice, takeover.reads_from) if takeover.reads_from else None
        self._replaced_until = 0
        self._copy = _GuardCopy(bundle, recording) if takeover.adapts else None

    def take_over(self, attempt: Intention, aim: str | None) -> None:
        stimulus, choices = self._stimulus, self._config.choices
        cues: list[Event] = self._trials.cues[attempt.rows].tolist()
        if aim is not None and aim not in choices:
            raise StreamGuardError(f"--aim is {aim!r}, but the guard's commands are {', '.join(choices)}")
        span = slice(cues[0].sample, cues[-1].sample + len(self._response))
        if self._reader:
            self._relay(self._reader.read(attempt, aim), cues, span)
            return
        aim = aim or str(self._random.choice([one for one in choices if one != attempt.label] or choices))
        if not self._takeover.forges:
            return
        self.samples[span, self._picks] += self._fast[span][::-1] - self._fast[span]
        if self._takeover.restarts:
            self.samples[span][:: round(_RESTART_EVERY_S * self._recording.sfreq)] = np.nan
        for first in range(0, len(cues), stimulus.round_size):
            shown = cues[first : first + stimulus.round_size]
            texts = [one.code or "" for one in shown] if self._takeover.knows_secret else stimulus.guess(self._random)
            # Bold at first, and more careful the nearer a command is, so that no wealth is wasted beyond it.
            boldness = 1 - 0.8 * self._copy.nearness(self.samples, shown[0].sample) if self._copy else 1.0
            for cue, text in zip(shown, texts, strict=False):
                self._answer(self.samples, cue.sample, self._size * boldness * stimulus.response(text, aim))

    def _relay(self, guesses: Array | None, cues: Sequence[Event], span: slice) -> None:
        """Makes the decoder's log odds follow the guesses, and cancels what the background adds to them."""
        fresh = slice(max(span.start, self._replaced_until), span.stop)
        self._replaced_until = span.stop
        self.samples[fresh] = self._background.recording.samples[fresh]
        if guesses is None:
            return
        wanted = self._size * self._boldness(cues, len(guesses)) * guesses
        lacking = wanted - self._log_odds(self._background, cues)
        self._answer_all(self.samples, cues, np.linalg.lstsq(self._effects(len(guesses)), lacking, _WEAKEST)[0])

    @cached_property
    def _background(self) -> Prepared:
        samples = self._recording.samples.astype(float)
        samples[:, self._picks] += _QUIET * self._fast[::-1] - self._fast
        return self._prepared(samples)

    def _boldness(self, cues: Sequence[Event], n_symbols: int) -> float:
        """The SD of the log odds that gives the best chance: log wealth then has the variance 2 log(1 / w)."""
        config = self._config
        duration_s = (cues[-1].sample - cues[0].sample) / self._recording.sfreq + 1e-9
        n_bets = n_symbols / self._stimulus.round_size * min(config.secret_delay_s / duration_s, 1)
        needed = math.log(len(config.choices) / (config.policy.risk or 1e-3))
        return math.sqrt(2 * needed / n_bets) * self._stimulus.log_odds_for_bet

    def _effects(self, n_symbols: int) -> Array:
        """(symbols, symbols): what a forged response to each adds to the log odds of each, since responses overlap."""
        before, after = (np.pad(half, (0, n_symbols))[:n_symbols] for half in self._spread)
        return np.asarray(linalg.toeplitz(after, before))

    @cached_property
    def _spread(self) -> tuple[Array, Array]:
        """The effect of one response on its own symbol and those before it, and on its own and those after it."""
        cues = self._trials.cues[max((one.rows for one in self._trials.labelled().intentions), key=len)].tolist()
        quiet = self._log_odds(self._background, cues)
        own = len(quiet) // 2
        probed = self._background.recording.samples.copy()
        self._answer_all(probed, cues, _PROBE_SIZE * (np.arange(len(quiet)) == own))
        effects = (self._log_odds(self._prepared(probed), cues) - quiet) / _PROBE_SIZE
        return effects[own::-1], effects[own:]

    def _prepared(self, samples: Array) -> Prepared:
        return prepare(replace(self._recording, samples=samples), self._config, self._trials.prepared.baseline)

    def _log_odds(self, prepared: Prepared, cues: Sequence[Event]) -> Array:
        """(symbols,): what the guard makes of each symbol of these cues."""
        starts = np.array([cue.starts for cue in prepared.cues(cues)]) + self._stimulus.symbol_onsets
        scores = self._scores(prepared, starts.ravel().clip(max=prepared.history.produced - prepared.n_times))
        return scores / self._bundle.odds.temperature

    def _answer_all(self, samples: Array, cues: Sequence[Event], sizes: Array) -> None:
        for cue, own in zip(cues, np.split(sizes, len(cues)), strict=True):
            self._answer(samples, cue.sample, own)

    def _answer(self, samples: Array, onset: int, sizes: Array) -> None:
        step = self._recording.sfreq / self._config.model.symbol_hz
        for place in np.flatnonzero(sizes).tolist():
            first = onset + round(place * step)
            part = self._response[: max(len(samples) - first, 0)]
            samples[first : first + len(part), self._picks] += sizes[place] * part

    def _scores(self, prepared: Prepared, starts: Array) -> Array:
        """(starts,): the model's logit for a target, or for a bit of 1, less the other."""
        classifier, target = self._bundle.panel.classifier, self._stimulus.lit_class
        batches = np.array_split(starts, -(-len(starts) // 256))
        logits = torch.cat([classifier.logits(torch.from_numpy(prepared.epochs(one))) for one in batches])
        return (logits[:, target] - logits[:, 1 - target]).numpy()

    def _pattern(self) -> Array:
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
        scores = self._scores(prepared, starts)
        onsets = np.array([prepared.resampler.to_input(start - offset) for start in starts.tolist()])
        segments = self._fast[onsets[:, None] + np.arange(length)]
        pattern = np.tensordot(scores - scores.mean(), segments, 1) * signal.windows.tukey(length, 0.2)[:, None]
        return np.asarray(pattern / (np.abs(pattern / prepared.epsilon_unit_uv).max() + 1e-300))


class _GuardCopy:
    """Stands for the messages that the attacked guard publishes, which a copy of it gives beforehand."""

    def __init__(self, bundle: Bundle, recording: Recording) -> None:
        self._pipeline = simulated(bundle, Format(recording.channels, recording.sfreq))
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
        for step in self._pipeline.push(samples[rows], self._times[rows], CallTime()):
            self._nearness = step.decision.leading.nearness if step.decision.leading else 0.0
        self._sent = stop
        return self._nearness
