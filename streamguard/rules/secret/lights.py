"""Bets on coded lights (c-VEP): each light shows a fair bit for each symbol, and the decoder bets on the bit seen."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from streamguard.arrays import Array
from streamguard.markers.blocks import LEAST_BLOCKS, pace_problem, signs_of
from streamguard.markers.reader import Marker
from streamguard.rules.secret.betting import Betting
from streamguard.rules.verdict import Verdict


class SecretLights(Betting):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._blocks: deque[Marker] = deque(maxlen=2 * LEAST_BLOCKS)

    @property
    def problems(self) -> dict[str, str]:
        times = [block.said_at for block in self._blocks]
        problem = pace_problem(times, self._blocks[-1].text, self.config.model) if times else None
        return super().problems | ({"blocks": problem} if problem else {})

    def mark(self, marker: Marker, is_cue: bool) -> int | None:
        if (number := super().mark(marker, is_cue)) is not None:
            self._blocks.append(marker)
        return number

    @property
    def round_size(self) -> int:
        return 1

    @property
    def axes(self) -> Sequence[int]:
        return (len(self.outcomes),)

    def _round_nats(self, snr: float) -> float:
        return self.config.model.symbols * snr / 2

    def _score(self, verdict: Verdict) -> Array:
        """(symbols,): the bets b = 2 p - 1, which grow wealth fastest if p is the true chance of a 1."""
        assert verdict.outputs.features is not None
        boldest = self.config.constants.boldest_bet
        return np.asarray(np.tanh(verdict.outputs.features / self.odds.temperature / 2).clip(-boldest, boldest))

    def _factors(self, texts: Sequence[str], scores: Sequence[Array | None]) -> Array | None:
        """The product of 1 + b s over the symbols. A rejected block has b = 0."""
        (text,), (bets,) = texts, scores
        signs = signs_of(text, self.outcomes, self.config.model.symbols)
        return np.asarray((1 + signs * (0 if bets is None else bets)).prod(axis=1))

    def _item(self, places: Sequence[int]) -> str | None:
        return self.outcomes[places[0]]
