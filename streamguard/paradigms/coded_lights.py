"""Coded lights (c-VEP): each light shows bits of its own, and the classifier reads those of the watched one."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from streamguard.arrays import Array
from streamguard.bundle.odds import Odds
from streamguard.config import Config, StreamGuardError
from streamguard.markers.blocks import pace_problem, signs_of
from streamguard.models.frozen.symbols import symbol_samples
from streamguard.paradigms.intentions import UNLABELLED, Intention
from streamguard.paradigms.selections import Selections
from streamguard.recordings import Event, Recording
from streamguard.recordings.markers import bits_of
from streamguard.rules.rule import Rule
from streamguard.rules.secret.allowance import assumed_snr
from streamguard.rules.secret.lights import SecretLights
from streamguard_client.stimulus import block_marker

_MOST_SYMBOLS = 50_000


class CodedLights(Selections):
    delay_step_s = 0.0  # The brain answers within a few samples, so each is tried.
    why_not_adapted = "for coded lights, run `streamguard fit` on all of this user's trials"

    @classmethod
    def is_asked_for(cls, config: Config) -> bool:
        return bool(config.commands.items)

    @property
    def rule(self) -> type[Rule]:
        return SecretLights

    def is_cue(self, text: str) -> bool:
        return not bits_of(text).keys().isdisjoint(self.config.commands.items)

    @property
    def cue_names(self) -> str:
        return f"blocks such as {' '.join(f'{item}=0110' for item in self.config.commands.items[:2])}"

    def cues(self, recording: Recording) -> list[Event]:
        """Each block, with its text as the code, and the first bit of the light looked at as the class."""
        blocks, labels = self.heard_cues(recording), self.config.epochs.labels
        firsts = [
            self.response(one.marker, light or "")[0]
            for one, light in zip(blocks, self._looked_at(recording, blocks), strict=True)
        ]
        return [Event(one.sample, labels[int(sign > 0)], one.marker) for one, sign in zip(blocks, firsts, strict=True)]

    def training_cues(self, recording: Recording) -> list[Event]:
        """Each symbol of the light that is looked at."""
        blocks, labels = self.heard_cues(recording), self.config.epochs.labels
        step = recording.sfreq / self.config.model.symbol_hz
        return [
            Event(block.sample + round(place * step), labels[int(sign > 0)])
            for block, light in zip(blocks, self._looked_at(recording, blocks), strict=True)
            for place, sign in enumerate(self.response(block.marker, light or "").tolist())
            if sign
        ]

    def intentions(self, recording: Recording, cues: Sequence[Event]) -> list[Intention]:
        """To look at a light that is no command is to rest."""
        looked_at, times = self._looked_at(recording, cues), self.cue_times(recording, cues)
        intentions = []
        for selection in self.selections(recording, cues):
            for light, group in groupby(selection, key=looked_at.__getitem__):
                rows = list(group)
                is_idle = light not in self.config.commands.items
                intentions.append(self.intention(times, range(rows[0], rows[-1] + 1), light or UNLABELLED, is_idle))
        return intentions

    def check_labels(self, recording: Recording) -> None:
        if not self.training_cues(recording):
            raise StreamGuardError(
                f"{recording.name} needs {self.cue_names}, and a marker that names the light looked at"
            )
        blocks = self.heard_cues(recording)
        if problem := pace_problem(self.cue_times(recording, blocks).tolist(), blocks[-1].marker, self.config.model):
            raise StreamGuardError(f"{recording.name}: {problem}")

    def examples_for_odds(self, is_witness: bool) -> int:
        return _MOST_SYMBOLS

    def speed_sentence(self, odds: Odds) -> str:
        """The evidence that a command needs, over that which held-out symbols gave."""
        config, growth = self.config, odds.growth
        if growth is None:
            return super().speed_sentence(odds)
        symbol_hz, leak_share = config.model.symbol_hz, config.constants.leak_share
        block_s, per_hour = config.model.symbols / symbol_hz, config.policy.false_per_hour
        budget = per_hour * block_s / 3600 if per_hour else config.policy.risk or 1.0
        needed = np.log(len(config.choices) / budget)
        nats_per_s = (1 - leak_share) * (growth - leak_share * assumed_snr(growth) / 2) * symbol_hz
        if nats_per_s * config.secret_delay_s < needed:
            return "On held-out trials its bets gain too little to give a command in time. Check the markers' timing."
        seconds = needed / nats_per_s + config.epochs.length_s - block_s / 2
        return f"A command will take about {seconds:.1f} s, to judge by the trials that `fit` held out."

    def decoder_can_be_scored(self) -> bool:
        """A block holds many bits, and its class is only the first."""
        return False

    # As a stimulus.

    @property
    def round_size(self) -> int:
        return 1

    @property
    def symbol_onsets(self) -> Array:
        return symbol_samples(self.config)[:, 0]

    @property
    def lit_class(self) -> int:
        return 1

    @property
    def log_odds_for_bet(self) -> float:
        return 2.0

    def response(self, marker: str, item: str) -> Array:
        return np.asarray(signs_of(marker, [item], self.config.model.symbols)[0])

    def shows_in_eeg(self, response: Array) -> Array:
        return np.zeros(len(response), bool)

    def guess(self, random: np.random.Generator) -> list[str]:
        lights = self.config.commands.items
        bits = random.integers(2, size=(len(lights), self.config.model.symbols)).astype(str)
        return [block_marker(dict(zip(lights, map("".join, bits), strict=True)))]

    def _looked_at(self, recording: Recording, blocks: Sequence[Event]) -> list[str | None]:
        """For each block, the last light that a marker has named since the last start."""
        lights = {light for block in blocks[:1] for light in bits_of(block.code or block.marker)}
        slack = self.config.epochs.cue_gap_s / 2 * recording.sfreq
        # A start clears the label, unless the two come together.
        changes = [(one.sample - slack, one.marker) for one in recording.events if one.marker in lights]
        starts = self.config.commands.start_markers
        changes += [(one.sample - 2 * slack - 1, "") for one in recording.events if one.marker in starts]
        changes.sort()
        places = np.searchsorted([time for time, _ in changes], [one.sample for one in blocks], "right")
        return [(changes[place - 1][1] or None) if place else None for place in places]
