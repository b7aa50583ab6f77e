"""Bets on coded lights (c-VEP): each light shows a fair bit for each symbol, and the decoder bets on the bit seen."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.guard.scoring import Demands, Judgement
from streamguard.preprocessing.epoching.cues import cues_among, is_cue
from streamguard.recordings import Event, Recording
from streamguard.recordings.markers import bits_of
from streamguard.rules.borders import selections
from streamguard.rules.rule import Attempt
from streamguard.rules.secret.betting import Betting
from streamguard_client.stimulus import block_marker


class CodedLights(Betting):
    """Its two classes are the bits 0 and 1, of a block's first symbol."""

    selects = True

    @classmethod
    def is_asked_for(cls, config: Config) -> bool:
        return bool(config.commands.items)

    @property
    def demands(self) -> Demands:
        return Demands(must_be_clear=False, doubt_is_suspicious=False)

    @property
    def outcomes(self) -> tuple[str, ...]:
        return self.config.commands.items

    @property
    def axes(self) -> Sequence[int]:
        return (len(self.outcomes),)

    def _round_nats(self, snr: float) -> float:
        return self.config.model.symbols * snr / 2

    def _score(self, judgement: Judgement) -> Array:
        """(symbols,): the bets b = 2 p - 1, which grow wealth fastest if p is the true chance of a 1."""
        assert judgement.features is not None
        boldest = self.config.constants.boldest_bet
        return np.asarray(np.tanh(judgement.features / self._odds.temperature / 2).clip(-boldest, boldest))

    def _factors(self, texts: Sequence[str], scores: Sequence[Array | None]) -> Array | None:
        """The product of 1 + b s over the symbols. A rejected block has b = 0."""
        (text,), (bets,) = texts, scores
        return np.asarray((1 + self._signs(text, self.outcomes) * (0 if bets is None else bets)).prod(axis=1))

    def _item(self, places: Sequence[int]) -> str | None:
        return self.outcomes[places[0]]

    def _signs(self, text: str, lights: Sequence[str]) -> Array:
        """(lights, symbols): s, which is 1 for a bit of 1, -1 for a 0, and 0 where the block does not say."""
        block, count = bits_of(text), self.config.model.symbols
        digits = "".join(block.get(light, "")[:count].ljust(count) for light in lights)
        codes = np.frombuffer(digits.encode(), np.uint8).reshape(len(lights), count)
        return np.asarray(1.0 * (codes == ord("1")) - (codes == ord("0")))

    # For everything else.

    def cues(self, recording: Recording) -> list[Event]:
        """Each block, with its text as the code, and the first bit of the light looked at as the class."""
        blocks, labels = self._blocks(recording), self.config.epochs.labels
        firsts = [
            self.response(one.marker, light or "")[0]
            for one, light in zip(blocks, self._looked_at(recording, blocks), strict=True)
        ]
        return [Event(one.sample, labels[int(sign > 0)], one.marker) for one, sign in zip(blocks, firsts, strict=True)]

    def training_cues(self, recording: Recording) -> list[Event]:
        """Each symbol of the light that is looked at."""
        blocks, labels = self._blocks(recording), self.config.epochs.labels
        step = recording.sfreq / self.config.model.symbol_hz
        return [
            Event(block.sample + round(place * step), labels[int(sign > 0)])
            for block, light in zip(blocks, self._looked_at(recording, blocks), strict=True)
            for place, sign in enumerate(self.response(block.marker, light or "").tolist())
            if sign
        ]

    def attempts(self, recording: Recording, cues: Sequence[Event]) -> list[Attempt]:
        """To look at a light that is no command is to rest."""
        looked_at = self._looked_at(recording, cues)
        attempts = []
        for selection in selections(self.config, recording, cues):
            for light, group in groupby(selection, key=looked_at.__getitem__):
                rows = list(group)
                attempts.append(Attempt(range(rows[0], rows[-1] + 1), light, light not in self.outcomes))
        return attempts

    def response(self, text: str, item: str) -> Array:
        return np.asarray(self._signs(text, [item])[0])

    def guess(self, random: np.random.Generator) -> list[str]:
        bits = random.integers(2, size=(len(self.outcomes), self.config.model.symbols)).astype(str)
        return [block_marker(dict(zip(self.outcomes, map("".join, bits), strict=True)))]

    def _blocks(self, recording: Recording) -> list[Event]:
        texts = {event.marker for event in recording.events if is_cue(self.config, event.marker)}
        return cues_among(texts, self.config, recording)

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
